"""PNG and WebP files give the pixels and the verdicts in C that they give by way of Pillow."""

import io
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from damaged_pictures import blotches, damaged, pngs, webps
from image_files import chunk, patched, png, saved
from loading import Computed, snapshot, transformed
from packs import put
from pngs import any_png, exif, png_chunks, png_of, webp_chunks, webp_of
from pyfastio._base.errors import RowError
from pyfastio._media.image import pillow_arrays, pillow_files
from pyfastio._media.image.signatures import image_format
from pyfastio._media.kinds import codec_of
from pyfastio._native import lib
from pyfastio.fields import Image, Mask

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")
needs_libraries = pytest.mark.skipif(
    not (lib.fastio_png_library_version() and lib.fastio_webp_library_version()),
    reason="this build lacks libdeflate or libwebp",
)

COLOURS = Mask(colors={0: 0, 255: 1, 85: 2, (1, 2, 3, 0): 3}, default=9)
IMAGES = [Image(), Image(channels=1), Image(channels=4), Image(exif=False)]
DEEP_IMAGES = [Image(channels=channels, dtype="uint16") for channels in (1, 3, 4)]
MASKS = [Mask(), Mask(dtype="int64"), Mask(dtype="int8"), COLOURS]
FIELDS = [*IMAGES, *DEEP_IMAGES, *MASKS]


def by_pillow(field, data):
    """The pixels that a build without libdeflate and libwebp gives, or its reason for refusing."""
    try:
        pixels = pillow_arrays.decode(image_format(data).name, data, field)
        codec = codec_of(field)
        return (
            pixels.astype(field.dtype)
            if getattr(field, "colors", None)
            else codec.from_array(pixels)
        )
    except RowError as error:
        return error.cause


def as_source(field, files):
    return fio.open(Computed(len(files), lambda i: {"x": files[i]}), fields={"x": field})


def outcome(field, data, pipeline=()):
    """The pixels of one file, or the message that refuses it."""
    try:
        if not pipeline:
            return as_source(field, [data])[0]["x"]
        return transformed([{"x": data}], pipeline, {"x": field}, threads=1)["x"][0]
    except fio.DataError as error:
        return str(error)


def assert_as_by_pillow(field, data):
    expected, found = by_pillow(field, data), outcome(field, data)
    if isinstance(expected, str):
        assert isinstance(found, str) and expected in found, (field, data)
    else:
        assert snapshot(found) == snapshot(expected), (field, data)
    return not isinstance(expected, str)


def loadable(field, files):
    """The files that Pillow's path takes, and their pixels."""
    pairs = [(data, by_pillow(field, data)) for data in files]
    return zip(*(pair for pair in pairs if not isinstance(pair[1], str)), strict=True)


def folder_of(root, field, files):
    names = [f"{i:03}.{'webp' if data[:4] == b'RIFF' else 'png'}" for i, data in enumerate(files)]
    return fio.Files(put(root, dict(zip(names, files, strict=True))), fields={"x": field})


def one_batch(source, pipeline=(), **options):
    options = {"ragged": "x", "seed": 3, "fields": ["x"], "threads": 1, **options}
    with fio.Loader(source, len(source), pipeline=pipeline, **options) as loader:
        return snapshot(loader.peek()["x"])


@pytest.fixture
def no_pillow(monkeypatch):
    """Call it to make any later decoding by Pillow fail."""
    return lambda: monkeypatch.setattr(pillow_files, "load", lambda *_, **__: pytest.fail("Pillow"))


@pytest.fixture(scope="module")
def files():
    rng = np.random.default_rng(0)
    return pngs(rng, 37, 29) + webps(rng, 53, 70)


@pytest.mark.parametrize("field", FIELDS, ids=repr)
def test_every_form_gives_pillows_pixels_or_its_refusal(field, files):
    assert sum(assert_as_by_pillow(field, data) for data in files) >= 8


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 3), (17, 1), (5, 4)])
def test_small_files_whose_passes_may_be_empty(size):
    rng = np.random.default_rng(size)
    files, pixels = loadable(Image(), pngs(rng, *size) + webps(rng, *size))
    assert len(files) == 72 and one_batch(as_source(Image(), files)) == snapshot(pixels)


@pytest.mark.parametrize("field", [*IMAGES, Mask(), Mask(dtype="int64")], ids=repr)
def test_a_fused_crop_is_that_of_the_whole_picture(field, files, tmp_path):
    files, pixels = loadable(field, files)
    if isinstance(field, Mask):  # One file of 16 bits would have its chunk decoded whole.
        files, pixels = loadable(field, [data for data in files if data[24] < 16])
    folder = folder_of(tmp_path / "files", field, files)
    fio.pack(folder, tmp_path / "files.fio")
    pipelines = (
        [T.RandomResizedCrop(11, scale=(0.01, 1)), T.RandomHorizontalFlip()],
        [T.RandomCrop(9), T.RandomVerticalFlip()],
        [T.Resize(40), T.RandomCrop(21)],
        [T.CenterCrop(48)],
    )
    for seed, pipeline in enumerate(pipelines):
        expected = one_batch(as_source(field, pixels), pipeline, seed=seed)
        assert one_batch(folder, pipeline, seed=seed) == expected
        assert one_batch(fio.open(tmp_path / "files.fio"), pipeline, seed=seed) == expected


@pytest.mark.parametrize("quality", [5, 60])
def test_the_edges_of_a_lossy_crop_are_those_of_a_whole_decode(quality, tmp_path):
    data = saved(blotches(np.random.default_rng(1), 67, 83, 4), "WEBP", quality=quality)
    field, whole = Image(channels=4), np.asarray(PIL.Image.open(io.BytesIO(data)))
    fio.pack(as_source(field, [data] * 150), tmp_path / "copies.fio")
    for side in (1, 2, 15):
        expected = one_batch(as_source(field, [whole] * 150), [T.RandomCrop(side)])
        for source in (as_source(field, [data] * 150), fio.open(tmp_path / "copies.fio")):
            assert one_batch(source, [T.RandomCrop(side)]) == expected


@needs_libraries
@pytest.mark.parametrize("field", FIELDS, ids=repr)
def test_usual_files_never_reach_pillow(field, files, no_pillow, tmp_path):
    def is_usual(data):
        if data[24:26] in (b"\x10\2", b"\x10\4", b"\x10\6") and field in DEEP_IMAGES:
            return False
        # Pillow has its own ideas of a transparent colour at other depths.
        return b"tRNS" not in data or data[24] == 8 or data[25] == 3

    files, pixels = loadable(field, filter(is_usual, files))
    no_pillow()
    folder = folder_of(tmp_path / "files", field, files)
    fio.pack(folder, tmp_path / "files.fio")
    for source in (folder, fio.open(tmp_path / "files.fio"), as_source(field, files)):
        assert one_batch(source) == snapshot(pixels)


def unusual_files():
    """Files that Pillow reads, and that libfastio leaves to it, at once or only as it decodes."""
    rng = np.random.default_rng(2)
    plain, picture = any_png(rng, 0, 8, 20, 20), blotches(rng, 20, 20, 4)
    turned = any_png(rng, 0, 8, 20, 24, extra=chunk(b"eXIf", exif(6)))
    as_text = b"Raw profile type exif\0\nexif\n26\n" + exif(8).hex().encode()
    alphas = chunk(b"PLTE", bytes(range(9))) + chunk(b"tRNS", b"\xff\0\n")
    lossless = saved(picture, "WEBP", lossless=True)
    return [
        plain,
        patched(turned, len(turned) - 13, bytes([turned[-13] ^ 1])),  # The pixels' CRC is wrong.
        png(20, 20, bytes(21 * 20 + 7)),
        plain[:-12],
        any_png(rng, 0, 8, 20, 24, extra=chunk(b"tEXt", as_text)),
        any_png(rng, 0, 8, 20, 24, extra=chunk(b"eXIf", exif(6)[:-4])),
        png(20, 20, b"\0\1\2" * 7 * 20, colour=3, extra=alphas),
        saved(picture, "PNG", save_all=True, append_images=[picture.rotate(90)]),
        saved(picture, "WEBP", save_all=True, append_images=[picture.rotate(90)]),
        patched(lossless, 24, bytes([lossless[24] & ~0x10])),  # It disowns its alpha.
        plain,
    ]


@pytest.mark.parametrize("field", [Image(), Image(channels=4), DEEP_IMAGES[0], Mask()], ids=repr)
def test_unusual_files_load_among_usual_ones(field, tmp_path):
    files, pixels = loadable(field, unusual_files())
    assert len(files) >= 7
    pipeline = [T.RandomCrop(13), T.RandomHorizontalFlip()]
    for name, count in (("declined late", 3), ("all", None)):
        folder = folder_of(tmp_path / name, field, files[:count])
        fio.pack(folder, tmp_path / f"{name}.fio")
        for source in (folder, fio.open(tmp_path / f"{name}.fio")):
            assert one_batch(source, pipeline) == one_batch(
                as_source(field, pixels[:count]), pipeline
            )


def damaged_at_the_end():
    rng = np.random.default_rng(3)
    rows = np.pad(rng.integers(0, 256, (200, 200), np.uint8), ((0, 0), (1, 0))).tobytes()
    *head, (_, stream), end = png_chunks(png(200, 200, rows))
    files = {
        "a row short": png(200, 200, rows[:-201]),
        "an unknown filter": png(200, 200, patched(rows, len(rows) - 201, b"\5")),
        "a wrong checksum": png_of([*head, (b"IDAT", stream[:-4] + bytes(4)), end]),
    }
    for name, options in {"lossy": {"quality": 90}, "lossless": {"lossless": True}}.items():
        # The EXIF data after the picture could pass for the bytes that it lacks.
        data = saved(blotches(rng, 200, 200, 4), "WEBP", exif=exif(1) + bytes(9999), **options)
        for cut in {"lossy": (b"VP8 ", b"ALPH"), "lossless": (b"VP8L",)}[name]:
            chunks = [(n, body[:-100] if n == cut else body) for n, body in webp_chunks(data)]
            files[f"a short {cut.decode().strip()} chunk"] = webp_of(chunks)
    return files


@pytest.mark.parametrize("data", damaged_at_the_end().values(), ids=damaged_at_the_end())
def test_damage_at_the_end_is_refused_wherever_the_crop_lies(data, tmp_path):
    cause = by_pillow(Image(), data)
    source = folder_of(tmp_path, Image(), [unusual_files()[1], data])
    with fio.Loader(source, 2, pipeline=[T.CenterCrop(4)], threads=1) as loader:
        for _epoch in range(2):
            with pytest.raises(fio.DataError, match=r"sample 1 \(001\.") as caught:
                list(loader)
            assert cause in str(caught.value)


@needs_libraries
def test_a_whole_webp_is_remembered_and_then_gives_the_same_crops(own_checkpoints, tmp_path):
    files, pixels = loadable(Image(), webps(np.random.default_rng(5), 90, 40))
    pipeline, source = [T.RandomCrop(9)], folder_of(tmp_path, Image(), files)
    with fio.Loader(as_source(Image(), pixels), 12, pipeline=pipeline, seed=1) as loader:
        expected = [snapshot(batch["x"]) for _epoch in range(3) for batch in loader]
    with fio.Loader(source, 12, pipeline=pipeline, seed=1, threads=0, on_error="replace") as loader:
        assert [snapshot(batch["x"]) for _epoch in range(3) for batch in loader] == expected
        counts = loader.stats()["checkpoints"]
    assert counts["files"] == 12 and counts["hits"] >= 24


@pytest.mark.parametrize("field", [Image(), DEEP_IMAGES[0], Mask()], ids=repr)
def test_the_limit_on_pixels_comes_before_decoding(field, no_pillow, monkeypatch):
    if lib.fastio_png_library_version():
        no_pillow()
    monkeypatch.setenv("FASTIO_MAX_PIXELS", "399")
    assert "has 400 pixels, over the limit" in outcome(field, png(20, 20, bytes(420)))


def test_more_alphas_than_a_palette_can_have_are_a_data_error():
    tables = chunk(b"PLTE", bytes(6)) + chunk(b"tRNS", bytes(257))
    assert "palette index out of range" in outcome(Image(), png(1, 1, b"\0\0", 8, 3, extra=tables))


def test_random_damage_gets_pillows_verdict(monkeypatch):
    monkeypatch.setenv("FASTIO_MAX_PIXELS", "100000")  # Damage may claim any size.
    rng = np.random.default_rng(4)
    seeds = pngs(rng, 19, 11) + 4 * webps(rng, 19, 21)
    verdicts = [
        assert_as_by_pillow(FIELDS[rng.integers(len(FIELDS))], damaged(rng, data))
        for data in 12 * seeds
    ]
    assert 200 < sum(verdicts) < len(verdicts) - 200


def test_pngsuite_gives_pillows_pixels_in_every_kind_of_field():
    paths = sorted(Path(os.environ.get("FASTIO_TEST_DATA", "-"), "formats/pngsuite").glob("*.png"))
    if not paths:
        pytest.skip("needs FASTIO_TEST_DATA")
    verdicts = [assert_as_by_pillow(field, path.read_bytes()) for path in paths for field in FIELDS]
    assert sum(verdicts) > 1000
