"""No format's damage is filled in, whatever a script has set in Pillow, and no file runs code."""

import subprocess

import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest

import pyfastio as fio
from image_files import AVIF, patched, png, tiff
from loading import run_python
from packs import put
from photos import encode, photo, pillow_rgb
from pyfastio import fields as F
from pyfastio._media.image.pillow_files import _MARK
from tars import write_tar

PIXELS = photo(9, 10)
KINDS = {
    **{name: (name, {}) for name in ["JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF"]},
    "TIFF with its tags last": ("TIFF", {"compression": "tiff_lzw", "tiffinfo": {317: 2}}),
    "JPEG in TIFF": ("TIFF", {"compression": "jpeg"}),
    "JPEG 2000 in tiles": ("JPEG2000", {"tile_size": (8, 8), "num_resolutions": 1}),
    **({"AVIF": ("AVIF", {})} if AVIF else {}),
}


@pytest.fixture(autouse=True)
def lenient_pillow(monkeypatch):
    """As many training scripts have it."""
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)


@pytest.mark.parametrize("kind", KINDS)
def test_every_cut_is_an_error_or_loses_no_pixel(kind):
    format, options = KINDS[kind]
    data = encode(PIXELS, format, **options)
    source = fio.open([(data[:size],) for size in range(len(data) + 1)], fields={"x": F.Image})
    loaded = []
    for size in range(len(source)):
        try:
            loaded.append(source[size]["x"])
        except fio.DataError as error:
            assert f"sample {size} " in str(error)
    # An end marker may be lost, and with a PNG's the checksums before it.
    assert 1 <= len(loaded) <= (23 if format == "PNG" else 5)
    assert all(np.array_equal(pixels, pillow_rgb(data)) for pixels in loaded)


def test_a_cut_file_is_named_in_a_folder_a_tar_and_a_pack(tmp_path):
    whole = [encode(PIXELS, format, **options) for format, options in KINDS.values()]
    files = {f"a/{place:02}.png": data[:-30] for place, data in enumerate(whole)}
    files["a/empty.png"] = b""
    root = put(tmp_path / "in", {**files, "b/intact.png": whole[0]})
    for source in (root, write_tar(tmp_path / "a.tar", files)):
        with fio.Loader(source, 1) as loader:
            batches = iter(loader)
            for name in files:
                with pytest.raises(fio.DataError, match=name):
                    next(batches)
    with pytest.warns(UserWarning, match="leaves out"):
        skipped = fio.pack(root, tmp_path / "a.fio", on_error="skip").skipped
    assert all(name in cause for name, cause in zip(files, skipped.values(), strict=True))


JPEG, GIF = encode(photo(64, 64)), encode(photo(64, 64), "GIF")
J2K = encode(PIXELS, "JPEG2000", no_jp2=True, tile_size=(8, 8), num_resolutions=1)
GREY_BMP = encode(PIXELS[:, :, 0], "BMP")
FILLED_BY_PILLOW = {
    "a PNG that lacks rows": (png(2, 3, b"\0\7\7"), "ends before"),
    "an interlaced PNG that lacks passes": (png(9, 1, b"\0\7\7", interlaced=1), "ends before"),
    "a PNG with a bad filter": (png(1, 2, b"\0\7\7\7"), "PNG image"),
    "a PNG without its palette": (png(1, 1, b"\0\7", colour=3), "no palette"),
    "a TIFF that lacks strips": (tiff({257: 2, 278: 1}, b"\7"), "do not cover"),
    "a GIF with bad codes": (patched(GIF, 800, b"\xff" * 40), "GIF image"),
    "a BMP whose rows are too short": (patched(patched(GREY_BMP, 28, b"\4"), 46, b"\20\0"), "BMP"),
    # Its tiles claim to be as large as the image, so the decoder fails only after the last pixel.
    # This case also fails if Pillow changes the internal decoder that we call for JPEG 2000.
    "a JPEG 2000 with surplus tiles": (patched(J2K, 24, (16).to_bytes(4) * 2), "data is damaged"),
    "a JPEG that is cut and ended": (JPEG[:900] + b"\xff\xd9", "premature end"),
}


@pytest.mark.parametrize("case", FILLED_BY_PILLOW)
def test_what_pillow_would_fill_in_is_an_error_for_every_field(case):
    data, cause = FILLED_BY_PILLOW[case]
    pillow_rgb(data)
    for field in (F.Image(), F.Image(channels=1), F.Image(dtype="uint16"), F.Mask()):
        with pytest.raises(fio.DataError, match=cause):
            fio.open([(data,)], fields={"x": field})[0]
    assert PIL.ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize(
    ("width", "height", "interlaced", "rows"),
    [(2, 2, 0, [2, 2]), (1, 1, 1, [1]), (2, 1, 1, [1, 1]), (1, 2, 1, [1, 1]), (1, 3, 1, [1, 1, 1])],
)
def test_a_png_is_whole_with_its_last_row_whatever_that_holds(width, height, interlaced, rows):
    def mask(value, rows):
        data = b"".join(b"\0" + bytes([value]) * length for length in rows)
        file = png(width, height, data, interlaced=interlaced)
        return fio.open([(file,)], fields={"x": F.Mask})[0]["x"].tolist()

    for value in (0, _MARK):
        assert mask(value, rows) == [[value] * width] * height
        with pytest.raises(fio.DataError):
            mask(value, rows[:-1])


def test_pillow_is_left_as_it_was():
    code = """
        import io, PIL.Image, PIL.ImageFile, pyfastio as fio
        file = io.BytesIO()
        PIL.Image.new("RGB", (2, 2)).save(file, "GIF")
        owners = PIL.Image, PIL.ImageFile, PIL.ImageFile.ImageFile
        before = [(owner, *entry) for owner in owners for entry in vars(owner).items()]
        fio.open([(file.getvalue(),)], fields={"x": fio.fields.Image})[0]
        print([name for owner, name, value in before if vars(owner)[name] is not value])
    """
    assert run_python(code) == "[]"


def test_no_file_reaches_another_plugin_or_a_program(tmp_path, monkeypatch):
    eps, calls = encode(PIXELS, "EPS"), []
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **options: calls.append(args))
    monkeypatch.setitem(PIL.Image.OPEN, "EPS", (lambda *args: calls.append(args), None))
    source = fio.ImageFolder(put(tmp_path, {"1.png": eps, "2.tif": b"\xc5\xd0\xd3\xc6" + eps}))
    for index in range(2):
        with pytest.raises(fio.DataError, match="not a known image format"):
            source[index]
    assert not calls


def test_names_stay_text_in_errors_warnings_and_reports(tmp_path):
    name = "\x1b[2J\r\n\u202e猫"
    members = {f"a/{name}.png": b"<\x1b]0;title\7", f"b/{name}.x": b"", "b/1.png": JPEG}
    members[f"b/{name}.jpg"] = encode(PIXELS)
    with pytest.warns(UserWarning) as warned:
        with fio.TarShards(write_tar(tmp_path / "a.tar", members), layout="folders") as source:
            report = fio.pack(source, tmp_path / "a.fio", on_error="skip")
            with pytest.raises(fio.DataError) as damaged:
                source[0]
    with fio.Loader(tmp_path / "a.fio", 2) as loader, pytest.raises(fio.FastioError) as unequal:
        loader.peek()
    texts = [report.skipped[0], damaged.value, unequal.value, *(w.message for w in warned)]
    assert len(texts) == 5
    for text in map(str, texts):
        assert text.isprintable() and r"\x1b[2J\r\n\u202e猫" in text
