"""Every image format against Pillow, from a folder, a tar and a packed file."""

import zlib
from collections import defaultdict

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import pyfastio as fio
from image_files import AVIF, chunk, png, saved, tiff
from jpegs import exif as exif_tags
from jpegs import upright
from packs import put, tree, write
from photos import encode, photo, pillow_rgb
from places import ROOT
from pngs import exif as exif_block
from pyfastio import fields as F
from tars import write_tar

PIXELS = photo(13, 18)
MODES = {
    "PNG": ["RGB", "RGBA", "L", "LA", "P", "1"],
    "WEBP": ["RGB", "RGBA"],
    "BMP": ["RGB", "L", "P", "1"],
    "TIFF": ["RGB", "RGBA", "L", "P", "CMYK", "1"],
    "GIF": ["P", "L"],
    "PPM": ["RGB", "L"],
    "JPEG": ["RGB", "L", "CMYK"],
    "JPEG2000": ["RGB", "RGBA", "L"],
    **({"AVIF": ["RGB", "RGBA"]} if AVIF else {}),
}


def as_field(field, data):
    return fio.open([(data,)], fields={"x": field})[0]["x"]


def tar_of(root, **options):
    return fio.TarShards(
        write_tar(root.with_suffix(".tar"), tree(root)), layout="folders", **options
    )


def assert_loads_as(root, expected, **options):
    """From the folder, and from a tar and a pack of it, by indexing and through a loader."""
    folder = fio.ImageFolder(root, **options)
    fio.pack(folder, root.with_suffix(".fio"))
    with fio.open(root.with_suffix(".fio")) as packed, tar_of(root, **options) as tar:
        for source in (folder, tar, packed):
            with fio.Loader(source, len(expected), ragged="image") as loader:
                batch = loader.peek()["image"]
            assert len(source) == len(expected)
            for index, pixels in enumerate(expected):
                assert np.array_equal(source[index]["image"], pixels), index
                assert np.array_equal(batch[index], pixels), index


@pytest.mark.parametrize("format", MODES)
def test_pixels_are_pillows_whatever_the_extension(tmp_path, format):
    files = [saved(PIL.Image.fromarray(PIXELS).convert(mode), format) for mode in MODES[format]]
    files += [encode(photo(*size), format) for size in [(1, 1), (1, 10_000)]]
    root = put(tmp_path / "in", {f"{place}.jpg": data for place, data in enumerate(files)})
    assert_loads_as(root, [pillow_rgb(data) for data in files])


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "TIFF"])
@pytest.mark.filterwarnings("ignore:.*TIFFs of several pages")
def test_an_animation_gives_its_first_frame(tmp_path, format):
    data = encode(PIXELS, format, save_all=True, append_images=[PIL.Image.fromarray(~PIXELS)])
    assert_loads_as(put(tmp_path / "in", {"a.gif": data}), [pillow_rgb(data)])


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "JPEG"])
def test_exif_orientation(tmp_path, format, exif):
    files, expected = {}, []
    for orientation in range(1, 9):
        picture = PIL.Image.fromarray(PIXELS)
        picture.getexif()[0x112] = orientation
        files[f"{orientation}.png"] = saved(picture, format, exif=picture.getexif(), lossless=True)
        stored = pillow_rgb(encode(PIXELS)) if format == "JPEG" else PIXELS
        (picture := PIL.Image.fromarray(stored)).getexif()[0x112] = orientation
        expected.append(np.asarray(PIL.ImageOps.exif_transpose(picture)) if exif else stored)
    assert len({pixels.tobytes() for pixels in expected}) == (8 if exif else 1)
    assert_loads_as(put(tmp_path / "in", files), expected, exif=exif)


def test_damaged_exif_does_not_cost_the_image(tmp_path):
    data = encode(PIXELS, "PNG", exif=b"Exif\0\0not a TIFF header")
    assert_loads_as(put(tmp_path / "in", {"a.png": data}), [PIXELS])


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_is_scaled_or_kept_but_not_clipped(tmp_path, format):
    deep = np.array([[0, 255, 256, 0x8000, 0xFFFF]], np.uint16)
    data = (
        b"P5 5 1 65535\n" + deep.astype(">u2").tobytes()
        if format == "PPM"
        else encode(deep, format)
    )
    assert_loads_as(put(tmp_path / "in", {"a.png": data}), [np.dstack([[[0, 0, 1, 128, 255]]] * 3)])
    with fio.open([(data,)], fields={"x": F.Image(channels=1, dtype="uint16")}) as source:
        assert np.array_equal(source[0]["x"][..., 0], deep)


@pytest.mark.parametrize("bands", [[0], [0, 0, 0], [0, 0, 0, 1]], ids=len)
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (8, 1)])
def test_16_bit_grey_with_alpha_keeps_all_its_bits(bands, orientation, turns):
    deep = np.random.default_rng(0).integers(0, 1 << 16, (3, 5, 2), np.uint16)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep)
    data = png(5, 3, rows, depth=16, colour=4, extra=chunk(b"eXIf", exif_block(orientation)))
    expected = np.rot90(deep, turns)[:, :, bands]
    assert np.array_equal(as_field(F.Image(channels=len(bands), dtype="uint16"), data), expected)
    assert np.array_equal(as_field(F.Image(channels=len(bands)), data), expected >> 8)


@pytest.mark.parametrize(
    ("field", "data", "cause"),
    [
        (F.Image(), encode(np.full((2, 2), 200, np.int32), "TIFF"), "32-bit"),
        (F.Image(), encode(np.ones((2, 2), np.float32), "TIFF"), "floating-point"),
        (F.Image(dtype="uint16"), b"P6 1 1 65535\n" + bytes(6), "only 8 bits"),
        (F.Image(), tiff({258: 16, 262: 5, 277: 4, 284: 2}, bytes(8)), "planes of 16 bits"),
        (F.Mask(), encode(PIXELS), "one band"),
        (F.Image(), b"\0\0\0\x18ftypheic" + bytes(12), "HEIC is not supported"),
        (F.Image(), b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (F.Image(), b"\n<!DOCTYPE html>", "a web page"),
        (F.Image(), encode(PIXELS, "EPS"), "not a known image format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_faithfully_is_refused(field, data, cause):
    with pytest.raises(fio.DataError, match=cause):
        as_field(field, data)


def test_a_palette_mask_keeps_its_indices_and_alpha_can_be_kept(tmp_path):
    mask, rgba = PIL.Image.fromarray(PIXELS).quantize(9), photo(13, 18, channels=4)
    fields = {"mask": F.Mask(), "rgba": F.Image(channels=4)}
    with fio.open(
        write(tmp_path / "a.fio", fields, [(saved(mask, "PNG"), encode(rgba, "PNG"))])
    ) as source:
        assert np.array_equal(source[0]["mask"], np.asarray(mask))
        assert np.array_equal(source[0]["rgba"], rgba)


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_a_palette_mask_keeps_its_indices_in_a_tar(tmp_path, format):
    mask = PIL.Image.fromarray(PIXELS).quantize(9)
    members = {"0.jpg": encode(PIXELS), "0.mask.png": saved(mask, format, optimize=False)}
    with fio.TarShards(write_tar(tmp_path / "a.tar", members)) as source:
        assert np.array_equal(source[0]["mask.png"], np.asarray(mask))


def test_a_mask_is_turned_as_an_image_is():
    data = encode(PIXELS[..., 0], "PNG", exif=exif_tags(6))
    assert np.array_equal(as_field(F.Mask(), data), upright(data)[..., 0])


def test_unusual_jpegs(tmp_path):
    # From photo(21, 37), by cjpeg with -arithmetic, -progressive and -sample as they are named.
    files = {path.name: path.read_bytes() for path in (ROOT / "tests" / "golden").glob("*.jpg")}
    cmyk = saved(PIL.Image.fromarray(PIXELS).convert("CMYK"), "JPEG")
    transform = cmyk.index(b"Adobe") + 11
    files["ycck.jpg"] = cmyk[:transform] + b"\2" + cmyk[transform + 1 :]
    assert not np.array_equal(pillow_rgb(files["ycck.jpg"]), pillow_rgb(cmyk))
    files["rgb.jpg"] = encode(PIXELS, keep_rgb=True)
    files["progressive.png"] = encode(PIXELS, progressive=True) + bytes(99)
    files["stereo.mpo"] = encode(
        PIXELS, "MPO", save_all=True, append_images=[PIL.Image.fromarray(~PIXELS)]
    )
    assert len(files) == 9
    assert_loads_as(
        put(tmp_path / "in", files), [pillow_rgb(files[name]) for name in sorted(files)]
    )


@pytest.mark.parametrize("mode", MODES["JPEG"])
def test_a_jpeg_in_a_field_of_other_channels(mode):
    data = saved(PIL.Image.fromarray(PIXELS).convert(mode), "JPEG", exif=exif_tags(8))
    picture = PIL.Image.fromarray(upright(data))
    assert np.array_equal(as_field(F.Image(channels=1), data)[..., 0], picture.convert("L"))
    assert np.array_equal(as_field(F.Image(channels=4), data), picture.convert("RGBA"))
    mixed = fio.open([(encode(PIXELS, "PNG"),), (data,)], fields={"x": F.Image(channels=1)})
    with fio.Loader(mixed, 2, ragged="x") as loader:
        assert np.array_equal(loader.peek()["x"][1][..., 0], picture.convert("L"))
    deep = as_field(F.Image(dtype="uint16", exif=False), data)
    assert np.array_equal(deep, pillow_rgb(data).astype(int) * 257)


def test_trailing_bytes_change_nothing(tmp_path):
    files = [encode(PIXELS, format) for format in MODES if format != "AVIF"]
    root = put(tmp_path / "in", {f"{n}.png": data + bytes(512) for n, data in enumerate(files)})
    assert_loads_as(root, [pillow_rgb(data) for data in files])


def test_metadata_that_pillow_refuses_does_not_cost_a_png(tmp_path):
    plain, large = encode(PIXELS, "PNG"), b"name\0\0" + zlib.compress(bytes(3 << 20))
    extras = [chunk(b"iCCP", large), chunk(b"zTXt", large), chunk(b"tEXt", b"a\0b")[:-1] + b"?"]
    files = {f"{n}.png": plain[:33] + extra + plain[33:] for n, extra in enumerate(extras)}
    assert_loads_as(put(tmp_path / "in", files), [PIXELS] * 3)


def test_12_bit_tiff_is_scaled():
    assert as_field(F.Image(), tiff({258: 12}, b"\x80\x00")).tolist() == [[[128] * 3]]


def test_16_bit_grey_keeps_its_transparent_value():
    data = png(2, 1, b"\0\x80\x00\x80\x01", depth=16, extra=chunk(b"tRNS", b"\x80\x01"))
    assert as_field(F.Image(channels=4), data).tolist() == [[[128] * 3 + [255], [128] * 3 + [0]]]


def outcome(source, index):
    try:
        return source[index]["image"]
    except fio.DataError as error:
        return (
            str(error).partition("field 'image': ")[2].removeprefix("cannot decode the PNG image: ")
        )


def pillows_picture(path):
    """How fastio should differ from Pillow's defaults, and the pixels. None if Pillow fails."""
    try:
        with PIL.Image.open(path) as picture:
            if picture.mode.startswith("I"):
                return "16-bit grey scaled", np.dstack([np.asarray(picture) // 256] * 3)
            turned = picture.getexif().get(0x112, 1) > 1
            rgba = np.asarray(PIL.ImageOps.exif_transpose(picture).convert("RGBA"))
            return "turned upright" if turned else "", rgba[..., :3]
    except (OSError, SyntaxError):
        return None


def test_the_manuals_table_of_test_suites_is_true(real_data, tmp_path):
    formats = real_data / "formats"
    paths = {p.relative_to(formats).as_posix(): p for p in formats.rglob("*") if p.is_file()}
    paths = {name: path for name, path in sorted(paths.items()) if "LICENSE" not in name}
    root = put(
        tmp_path / "in", {f"{n:03}.jpg": p.read_bytes() for n, p in enumerate(paths.values())}
    )
    folder, rows = fio.ImageFolder(root), defaultdict(list)
    with pytest.warns(UserWarning, match="leaves out"):
        skipped = fio.pack(root, tmp_path / "all.fio", on_error="skip").skipped
    with tar_of(root) as tar, fio.open(tmp_path / "all.fio") as packed:
        kept = iter(range(len(packed)))
        for index, (name, path) in enumerate(paths.items()):
            ours, theirs = outcome(folder, index), pillows_picture(path)
            assert np.array_equal(outcome(tar, index), ours), name
            if isinstance(ours, str):
                assert skipped[index].endswith(ours), name
                verdict = f"refused: {ours.partition(': it starts')[0]}"
                verdict += " | loads it" if theirs else " | fails"
            else:
                assert np.array_equal(ours, theirs[1]), name
                assert np.array_equal(outcome(packed, next(kept)), ours), name
                verdict = f"{theirs[0]} | equal otherwise" if theirs[0] else "loaded | equal"
            rows[name.partition("/")[0], verdict].append(name)
    table = [f"| {suite} | {len(names)} | {verdict} |" for (suite, verdict), names in rows.items()]
    page = (ROOT / "docs" / "images.md").read_text(encoding="utf-8")
    published = page.partition("| Suite |")[2].partition("\n\n")[0].splitlines()[2:]
    assert sorted(published) == sorted(table), "\n".join(sorted(table))
