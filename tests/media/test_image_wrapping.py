"""A file that has all its pixels loads, however it ends, and is turned as Pillow turns it."""

import struct
import zlib

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from damaged_jpegs import TRAILER, segment
from image_files import chunk, patched, saved
from jpegs import exif, folder_and_pack, images, upright, write_folder
from photos import encode, photo, pillow_rgb
from places import ROOT
from pyfastio._cli import main
from tars import write_tar

PIXELS = photo(72, 90)


def assert_load_as(root, files, expected):
    folder, pack = folder_and_pack(root, files)
    tar = write_tar(root / "a.tar", {f"a/{n:04}.jpg": file for n, file in enumerate(files)})
    for path in (folder, pack, tar):
        with fio.open(path) as source:
            corners = images(source, [T.Crop(11, 9, 10, 10)])
            for index, (pixels, corner) in enumerate(zip(expected, corners, strict=True)):
                assert np.array_equal(source[index]["image"], pixels), index
                assert np.array_equal(corner, pixels[11:21, 9:19]), index
        assert main(["verify", str(path)]) == 0


def loaded(file):
    return fio.open([(file,)], fields={"x": fio.fields.Image})[0]["x"]


SEQUENTIAL = {
    "4:2:0": lambda seed: encode(photo(72, 90, seed), quality=95),
    "4:4:4": lambda seed: encode(photo(72, 90, seed), quality=95, subsampling=0, optimize=True),
    "grey": lambda seed: encode(photo(72, 90, seed)[:, :, 0], quality=95),
    "restarts": lambda seed: encode(photo(72, 90, seed), quality=95, restart_marker_blocks=2),
    "tiny": lambda seed: encode(photo(21, 20, seed)),
    "CMYK": lambda seed: saved(PIL.Image.fromarray(photo(30, 41, seed)).convert("CMYK"), "JPEG"),
}


@pytest.mark.parametrize("kind", SEQUENTIAL)
def test_a_jpeg_needs_no_end_marker_wherever_its_last_bit_falls(tmp_path, kind):
    whole = [SEQUENTIAL[kind](seed) for seed in range(12)]
    ends = [b"", TRAILER, bytes(300)]
    files = [file[:-2] + end for file in whole for end in ends]
    assert_load_as(tmp_path, files, [pillow_rgb(file) for file in whole for _ in ends])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_that_lacks_one_byte_of_data_is_refused(tmp_path, options):
    files = [encode(photo(72, 90, seed), quality=95, **options) for seed in range(8)]
    assert all(np.array_equal(loaded(file[:-2]), pillow_rgb(file)) for file in files)
    source = fio.open(write_folder(tmp_path, [file[:-3] for file in files]))
    for index in range(len(files)):
        with pytest.raises(fio.DataError, match="truncated"):
            list(images(source, [T.Crop(0, 0, 8, 8)], indices=[index]))


JUNK = {
    "zeros": bytes(4000),
    "ones": b"\xff" * 4000,
    "a vendor's trailer": b"\0\0\1\n\x0e\0\0\0Image_UTC_Data1554112345678\0\0\xa1\n" * 9,
    "the rest of a form": b"\r\n------WebKitFormBoundary7MA4YWxkTrZu0gW--\r\n",
    "a PNG": encode(np.zeros((300, 300, 3), np.uint8), "PNG", compress_level=1),
    "zeros and a JPEG": bytes(4000) + encode(PIXELS),
}


@pytest.mark.parametrize("junk", JUNK.values(), ids=JUNK)
def test_junk_may_follow_a_jpeg_but_does_not_make_up_for_a_cut(junk):
    files = [encode(photo(48, 48, seed), quality=95) for seed in range(100)]
    whole = fio.open([(file[:-2] + junk,) for file in files], fields={"x": fio.fields.Image})
    cut = [(file[: -150 - 2 * index] + junk,) for index, file in enumerate(files)]
    lacking = fio.open(cut, fields={"x": fio.fields.Image})
    for index, file in enumerate(files):
        assert np.array_equal(whole[index]["x"], pillow_rgb(file))
        with pytest.raises(fio.DataError, match="JPEG"):
            lacking[index]


def test_a_comment_may_lie_between_the_last_block_and_the_end_marker():
    file = encode(PIXELS)
    for gap in (b"", bytes(9)):
        commented = file[:-2] + gap + segment(0xFE, b"a comment") + file[-2:]
        assert np.array_equal(loaded(commented), pillow_rgb(file))


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/golden/*.jpg")), ids=lambda p: p.stem)
def test_only_arithmetic_coding_needs_its_end_marker(path):
    file = path.read_bytes()
    if b"\xff\xc9" in file or b"\xff\xca" in file:
        with pytest.raises(fio.DataError, match="truncated"):
            loaded(file[:-2])
    else:
        assert np.array_equal(loaded(file[:-2]), pillow_rgb(file))


PNG = encode(PIXELS, "PNG")
STREAM = zlib.compress(b"".join(b"\0" + row.tobytes() for row in PIXELS), 0)
PIECES = [chunk(b"IDAT", STREAM[:5000]), chunk(b"IDAT", STREAM[5000:])]
BAD_CHECKSUM = PNG[:33] + PIECES[0][:-4] + bytes(4) + PIECES[1] + chunk(b"IEND")


def with_length_off(file, at, by, order):
    return patched(file, at, (int.from_bytes(file[at : at + 4], order) + by).to_bytes(4, order))


def test_other_formats_with_odd_wrapping(tmp_path):
    bmp, gif = encode(PIXELS, "BMP"), encode(PIXELS, "GIF")
    files = [
        PNG[:-12],
        PNG[:-12] + TRAILER,
        PNG[:-4] + bytes(4),
        PNG[:-20],
        with_length_off(PNG, 33, 3, "big"),
        with_length_off(PNG, 33, -3, "big"),
        BAD_CHECKSUM,
        with_length_off(bmp, 2, 14, "little"),
        with_length_off(bmp, 34, -2, "little"),
        bmp[:-2],  # the last row's padding
        gif[:-2],
        gif[:-1] + TRAILER,
        encode(PIXELS, "WEBP") + TRAILER,
    ]
    assert_load_as(tmp_path, files, list(map(pillow_rgb, files)))


@pytest.mark.parametrize(
    "file",
    [
        patched(BAD_CHECKSUM, 100, b"?"),
        PNG[:-60] + bytes(60),
        PNG[:-60] + bytes(30),
        PNG[:-60] + TRAILER,
        PNG[:33] + PIECES[0],
        (PNG[:33] + b"".join(PIECES))[:-9],
        (PNG[:33] + b"".join(PIECES))[:-100] + bytes(100),
    ],
    ids=range(7),
)
def test_a_png_whose_pixels_are_changed_or_missing_is_refused(file):
    with pytest.raises(fio.DataError, match="PNG"):
        loaded(file)


PREFIX = b"Exif\0\0"
TURNED = exif(6).tobytes().removeprefix(PREFIX)


def directory(order, *entries):
    """EXIF data of orientations, each a type, a count and the values. Long ones go at byte 40."""
    body, values = b"", b""
    for kind, count, format, *numbers in entries:
        values = struct.pack(order + format, *numbers)
        place = values.ljust(4, b"\0") if len(values) <= 4 else struct.pack(order + "I", 40)
        body += struct.pack(order + "HHI", 0x0112, kind, count) + place
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(entries))
    return (start + body).ljust(40, b"\0") + values


TYPED = [(4, 1, "I", 6), (5, 1, "II", 12, 2), (6, 1, "b", 6), (8, 1, "h", 6), (9, 1, "i", 6)]
TYPED += [(10, 1, "ii", 6, 1), (11, 1, "f", 6), (12, 1, "d", 6), (3, 3, "HHH", 6, 1, 1)]
SEGMENTS = {
    "prefix twice": [PREFIX * 2 + TURNED],
    "prefix thrice": [PREFIX * 3 + TURNED],
    "after XMP": [b"http://ns.adobe.com/xap/1.0/\0<x/>", PREFIX + TURNED],
    "after an empty one": [PREFIX, PREFIX + TURNED],
    "before another": [PREFIX + TURNED, exif(3).tobytes()],
    "in two pieces": [PREFIX + TURNED[:13], PREFIX + TURNED[13:]],
    "tag twice": [PREFIX + directory("<", (3, 1, "H", 1), (3, 1, "H", 6))],
    **{f"type {e[0]}{order}": [PREFIX + directory(order, e)] for e in TYPED for order in "<>"},
}


@pytest.mark.filterwarnings("ignore:Metadata Warning")
def test_odd_exif_turns_a_jpeg_as_pillow_does(tmp_path):
    file = encode(PIXELS)
    files = [
        file[:2] + b"".join(segment(0xE1, body) for body in bodies) + file[2:]
        for bodies in SEGMENTS.values()
    ]
    # Pillow 13 leaves these two unturned. They are turned as Pillow 12 does, under any version.
    plain = file[:2] + segment(0xE1, PREFIX + TURNED) + file[2:]
    expected = [
        upright(plain if name in ("prefix thrice", "tag twice") else odd)
        for name, odd in zip(SEGMENTS, files, strict=True)
    ]
    assert {pixels.shape for pixels in expected} == {(90, 72, 3)}
    assert_load_as(tmp_path, files, expected)


@pytest.mark.parametrize(
    "entry", [(3, 1, "H", 9), (8, 1, "h", -6), (5, 1, "II", 13, 2), (1, 1, "B", 6)]
)
def test_an_orientation_that_is_none_of_the_eight_turns_nothing(entry):
    for format in ("JPEG", "PNG"):
        file = encode(PIXELS, format, exif=PREFIX + directory("<", entry))
        assert loaded(file).shape == upright(file).shape == PIXELS.shape


def test_odd_exif_turns_a_png_or_a_webp_as_pillow_does():
    text = f"Raw profile type exif\0\nexif\n{len(TURNED) + 6}\n{(PREFIX + TURNED).hex()}"
    files = [
        PNG[:33] + chunk(b"eXIf", PREFIX + TURNED) + PNG[33:],
        PNG[:-12] + chunk(b"eXIf", TURNED),
        PNG[:33] + chunk(b"tEXt", text.encode()) + PNG[33:],
        encode(PIXELS, "WEBP", exif=PREFIX * 3 + TURNED),
    ]
    for file in files:
        assert np.array_equal(loaded(file), np.rot90(pillow_rgb(file), -1))
