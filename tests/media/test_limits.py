"""Limits refuse before memory is taken, can be moved, and reach workers and the command."""

import json
import struct
import sys
import tarfile

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from betons import COUNT, golden_file
from image_files import chunk, patched, png, tiff
from loading import run_python
from packs import fastio, put, write
from photos import encode, photo, pillow_rgb
from places import GOLDEN
from pyfastio import fields as F
from tars import write_tar

PIXELS = photo(20, 30)
NPY = b"\x93NUMPY\2\0" + (900 << 20).to_bytes(4, "little")


def bombs():
    """Small files that claim 60,000 x 60,000 pixels, or as many as their format can."""
    side = 60_000
    jpeg = (GOLDEN / "arithmetic.jpg").read_bytes()
    webp, jp2 = encode(PIXELS, "WEBP", exif=b"Exif\0\0II*\0"), encode(PIXELS, "JPEG2000")
    frame = chunk(b"fcTL", struct.pack(">5I2H2B", 0, side, side, 0, 0, 1, 1, 1, 0))
    gif = encode(PIXELS, "GIF", disposal=2)
    return {
        "arithmetic.jpg": patched(jpeg, jpeg.index(b"\xff\xc9") + 5, side.to_bytes(2) * 2),
        "a.png": png(side, side, bytes(99)),
        "a.apng": png(side, side, bytes(99), extra=chunk(b"acTL", b"\0\0\0\1" * 2) + frame),
        "a.webp": patched(webp, 24, (side - 1).to_bytes(3, "little") * 2),
        "a.bmp": patched(encode(PIXELS, "BMP"), 18, side.to_bytes(4, "little") * 2),
        "screen.gif": patched(gif, 6, side.to_bytes(2, "little") * 2),
        "frame.gif": gif.replace(b",\0\0\0\0\x1e\0\x14\0", b",\0\0\0\0" + b"\x60\xea" * 2),
        "a.tif": tiff({256: side, 257: side}, b"1"),
        "tile.tif": tiff({259: 8, 322: side, 323: side}, b"1"),
        "a.ppm": b"P6 60000 60000 255\n1",
        "a.jp2": patched(jp2, jp2.index(b"ihdr") + 4, side.to_bytes(4) * 2),
    }


UNDER_A_CAP = """
    import json, resource, sys
    import PIL.Image
    import pyfastio as fio

    PIL.Image.MAX_IMAGE_PIXELS = None
    folder, *others = sys.argv[1:]
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)

    def cause(action):
        try:
            action()
        except fio.DataError as error:
            return str(error)

    batches = iter(fio.Loader(folder, 1, threads=0))
    causes = [cause(lambda: next(batches)) for _ in range(len(fio.open(folder)))]
    print(json.dumps(causes + [cause(lambda: fio.open(path)[0]) for path in others]))
"""


def sparse(path, start, end=b""):
    """A gigabyte that takes no room on disk."""
    with open(path, "wb") as file:
        file.write(start)
        file.seek(1 << 30)
        file.write(end or b"\0")
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_refusals_come_before_any_allocation(tmp_path):
    files = bombs()
    folder = put(tmp_path / "bombs", files)
    sparse(folder / "video.jpg", b"")
    packed = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)]).read_bytes()
    ending = patched(packed[-48:], 16, (900 << 20).to_bytes(8, "little"))
    pax = tarfile.TarInfo("a")
    pax.type, pax.size = tarfile.XHDTYPE, 900 << 20
    others = {
        sparse(tmp_path / "schema.fio", packed[:16], ending): "schema_bytes",
        sparse(put(tmp_path, {"set": None}) / "set/fastio-set.json", b"{").parent: "schema_bytes",
        sparse(tmp_path / "pax.tar", pax.tobuf(tarfile.USTAR_FORMAT)): "header_bytes",
        sparse(tmp_path / "a.npy", NPY): "header_bytes",
        write_tar(tmp_path / "npy.tar", {"0.npy": NPY}): "header_bytes",
        sparse(
            tmp_path / "a.beton", struct.pack("<2HI2Q", 2, 65535, 1 << 21, 1, 99)
        ): "header_bytes",
    }
    causes = json.loads(run_python(UNDER_A_CAP, folder, *others))
    expected = [(name, "over the limit of 500,000,000") for name in sorted(files)]
    expected += [("video.jpg", "do not fit in memory")]
    expected += [(path.name, f"fio.limits({name}=") for path, name in others.items()]
    for (name, text), cause in zip(expected, causes, strict=True):
        assert name in cause and text in cause


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "JPEG2000"])
def test_the_pixel_limit_is_exact_and_pillows_plays_no_part(tmp_path, monkeypatch, format):
    data = encode(PIXELS, format, disposal=2)
    expected, root = pillow_rgb(data), put(tmp_path / "in", {"a.jpg": data})
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    fio.limits(pixels=600)
    fio.pack(root, tmp_path / "a.fio")
    for path in (root, tmp_path / "a.fio"):
        with fio.Loader(path, 1, threads=0) as loader:
            assert np.array_equal(loader.peek()["image"][0], expected)
    fio.limits(pixels=599)
    refusal = r"a\.jpg.* 30x20 image has 600 pixels, over the limit of 599.*FASTIO_MAX_PIXELS"
    for path in (root, tmp_path / "a.fio"):
        with fio.Loader(path, 1, threads=0) as loader, pytest.raises(fio.DataError, match=refusal):
            loader.peek()
    with pytest.raises(fio.DataError, match=refusal):
        fio.pack(root, tmp_path / "b.fio")
    with pytest.raises(PIL.Image.DecompressionBombError):  # the program's own use is as it was
        pillow_rgb(data)


@pytest.mark.filterwarnings("error")
def test_pillows_limit_plays_no_part_for_an_overhanging_gif_or_a_turned_tiff(monkeypatch):
    overhanging = patched(encode(PIXELS, "GIF", transparency=1, disposal=3), 6, b"\2\0\2\0")
    turned = encode(PIXELS, "TIFF", compression="tiff_lzw", tiffinfo={274: 6})
    expected = pillow_rgb(overhanging), np.rot90(PIXELS, -1)
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    source = fio.open([(overhanging,), (turned,)], fields={"x": F.Image})
    for index, pixels in enumerate(expected):
        assert np.array_equal(source[index]["x"], pixels)


def test_the_pixel_limit_holds_in_a_beton_file(tmp_path):
    fio.limits(pixels=1)
    with fio.Loader(golden_file("fields", tmp_path), COUNT, ragged=["jpg"], fields="jpg") as loader:
        with pytest.raises(fio.DataError, match="over the limit of 1;"):
            loader.peek()


def test_the_limit_on_scans_is_exact(tmp_path):
    data = encode(PIXELS, progressive=True)
    root, scans = put(tmp_path / "in", {"a.jpg": data}), data.count(b"\xff\xda")
    fio.limits(jpeg_scans=scans)
    fio.pack(root, tmp_path / "a.fio")
    fio.limits(jpeg_scans=scans - 1)
    with fio.open(tmp_path / "a.fio") as packed, pytest.raises(fio.DataError, match="jpeg_scans"):
        packed[0]
    with pytest.raises(fio.DataError, match="jpeg_scans"):
        fio.pack(root, tmp_path / "b.fio")


def test_limits_reach_worker_processes_that_are_running(tmp_path):
    fio.limits(pixels=599)
    with fio.Loader(put(tmp_path, {"a.jpg": encode(PIXELS)}), 1, processes=1) as loader:
        with pytest.raises(fio.DataError, match="over the limit of 599"):
            loader.peek()
        fio.limits(pixels=600)
        loader.set_epoch(5)  # which nothing has been read ahead for
        assert loader.peek()["image"].shape == (1, 20, 30, 3)


def test_the_command_takes_limits_from_the_environment(tmp_path, monkeypatch):
    root = put(tmp_path, {"a.jpg": encode(PIXELS)})
    monkeypatch.setenv("FASTIO_MAX_PIXELS", "599")
    assert "over the limit of 599" in fastio("verify", root).out
    monkeypatch.setenv("FASTIO_MAX_PIXELS", "1e9")
    assert "FASTIO_MAX_PIXELS must be a whole number" in fastio("verify", root).err
    assert fio.limits(pixels=600)["pixels"] == 600
    assert fastio("verify", root).status == 0


@pytest.mark.parametrize("value", [0, 1e9, "5", True])
def test_a_bad_limit_changes_nothing(value):
    before = fio.limits()
    with pytest.raises(ValueError, match="nesting"):
        fio.limits(pixels=1, nesting=value)
    assert fio.limits() == before


def test_the_schema_limit_holds_for_writing_and_reading(tmp_path):
    fields = {"x" * 500: F.Int}
    path = write(tmp_path / "a.fio", fields, [(1,)])
    fio.limits(schema_bytes=500)
    with pytest.raises(fio.DataError, match=r"a\.fio.*schema_bytes"):
        fio.open(path)
    with pytest.raises(fio.FastioError, match=r"b\.fio.*schema_bytes"):
        write(tmp_path / "b.fio", fields, [(1,)])


def depth_of(value):
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inner), default=0) if isinstance(value, list | dict) else 0


TEXT = st.text('[]{}"\\a猫', max_size=5)


@given(
    st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=9)
)
def test_nesting_counts_only_the_brackets_outside_strings(value):
    source = fio.open([{"x": [[value]]}], fields={"x": F.Json})
    fio.limits(nesting=depth_of(value) + 2)
    assert source[0]["x"] == [[value]]
    fio.limits(nesting=depth_of(value) + 1)
    with pytest.raises(fio.DataError, match=f"has {depth_of(value) + 2} levels"):
        source[0]


@pytest.mark.parametrize("depth", [201, 100_000])
def test_deep_json_is_refused_wherever_it_is(tmp_path, depth):
    text = '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    data = text.encode()
    put(tmp_path, {"set/fastio-set.json": data, "a.jsonl": data, "a.json": text.encode("utf-16")})
    for read in (
        lambda: fio.open(tmp_path / "set"),
        lambda: fio.Manifest(tmp_path / "a.jsonl"),
        lambda: fio.Coco(tmp_path, tmp_path / "a.json"),
        lambda: fio.TarShards(write_tar(tmp_path / "a.tar", {"0.json": data}))[0],
    ):
        with pytest.raises(fio.DataError, match=f"{depth:,} levels, over the limit of 200"):
            read()
