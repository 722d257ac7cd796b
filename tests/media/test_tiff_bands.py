"""A TIFF's bands are all read rightly, or the file is refused for the true reason."""

import importlib.util
import io
import sys
import warnings

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import fastio_transforms as T
import pyfastio as fio
from image_files import patched, tiff
from jpegs import images
from packs import put
from photos import encode
from pyfastio import fields as F
from tars import write_tar

tifffile = pytest.importorskip("tifffile")


def bands(count, dtype="uint8"):
    most = 255 if dtype == "uint8" else 30_000
    return (np.random.default_rng(count).random((20, 24, count)) * most).astype(dtype)


def written(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def as_tiff(pixels, photometric="minisblack", planar=False, **options):
    extras = [0] * (pixels.shape[2] - (3 if photometric == "rgb" else 1))
    options = {"extrasamples": extras, "photometric": photometric, **options}
    if planar:
        return written(pixels.transpose(2, 0, 1), planarconfig="separate", **options)
    return written(pixels, planarconfig="contig", **options)


def as_field(field, data):
    return fio.open([(data,)], fields={"x": field})[0]["x"]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "byteorder": ">", "tile": (16, 16)}]
)
def test_every_band_keeps_its_place_and_its_bits(dtype, photometric, planar, options):
    for count in (3, 4, 13):
        data = as_tiff(pixels := bands(count, dtype), photometric, planar, **options)
        assert np.array_equal(as_field(F.Array, data), pixels)
        if count <= 4:
            assert np.array_equal(as_field(F.Image(channels=count, dtype=dtype), data), pixels)
        if photometric == "rgb" and dtype != "float32":
            high = pixels >> 8 if dtype == "uint16" else pixels
            assert np.array_equal(as_field(F.Image, data), high[:, :, :3])


@pytest.mark.parametrize("kind", [F.Image(channels=4, dtype="uint16"), F.Array], ids=str)
def test_every_source_gives_the_bands(tmp_path, kind):
    data = as_tiff(pixels := bands(4, "uint16"), planar=True)
    root = put(tmp_path / "in", {"a.tif": data})
    (tmp_path / "a.csv").write_text("image\nin/a.tif\n")
    tar = write_tar(tmp_path / "a.tar", {"a.tif": data})
    fields = {"image": kind}
    sources = [fio.open(given, fields=fields) for given in (root, tmp_path / "a.csv")]
    sources += [fio.open([{"image": root / "a.tif"}], fields=fields)]
    sources += [fio.TarShards(tar, fields=fields, rename={"image": "tif"})]
    fio.pack(sources[0], tmp_path / "a.fio")
    for source in (*sources, fio.open(tmp_path / "a.fio")):
        with source:
            assert np.array_equal(source[0]["image"], pixels)
            assert np.array_equal(next(images(source)), pixels)


def test_four_bands_are_cropped_like_any_image():
    data = as_tiff(pixels := bands(4), "rgb")
    source = fio.open([(data,)], fields={"image": F.Image(channels=4)})
    assert np.array_equal(next(images(source, [T.Crop(3, 3, 8, 8)])), pixels[3:11, 3:11])


def test_16_bit_colour_becomes_grey_or_gains_alpha():
    data = as_tiff(pixels := bands(3, "uint16"), "rgb")
    grey = as_field(F.Image(channels=1, dtype="uint16"), data)[:, :, 0]
    assert np.allclose(grey, pixels @ [0.299, 0.587, 0.114], atol=1)
    opaque = np.dstack([pixels, np.full((20, 24), 65535)])
    assert np.array_equal(as_field(F.Image(channels=4, dtype="uint16"), data), opaque)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_bands_are_turned_upright(orientation):
    data = as_tiff(pixels := bands(4), extratags=[(274, "H", 1, orientation)])
    (picture := PIL.Image.fromarray(pixels)).getexif()[274] = orientation
    assert np.array_equal(as_field(F.Image(channels=4), data), PIL.ImageOps.exif_transpose(picture))
    assert np.array_equal(as_field(F.Image(channels=4, exif=False), data), pixels)


def test_bands_that_are_stored_as_pages():
    pixels = bands(4)
    by_band = written(pixels.transpose(2, 0, 1), photometric="minisblack")
    by_row = written(pixels, photometric="minisblack")
    for data in (by_band, by_row):
        assert np.array_equal(as_field(F.Image(channels=4), data), pixels)
    assert np.array_equal(as_field(F.Array, by_band), pixels.transpose(2, 0, 1))
    assert np.array_equal(as_field(F.Array, written(bands(13))), bands(13))
    assert np.array_equal(as_field(F.Image(channels=1), by_band), pixels[:, :, :1])


def with_overview(pixels):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(pixels, photometric="rgb")
        writer.write(pixels[::2, ::2], photometric="rgb", subfiletype=1)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "loss"),
    [
        (as_tiff(bands(4), "rgb"), r"4 bands.*Image\(channels=4\)"),
        (as_tiff(bands(6), "rgb"), "6 bands.*Array"),
        (written(np.stack([bands(3)] * 2), photometric="rgb"), "several pages.*Array"),
        (encode(bands(4), "TIFF"), None),
        (with_overview(bands(3)), None),
    ],
    ids=["infrared", "six", "pages", "alpha", "overview"],
)
def test_what_an_undeclared_field_leaves_out_gets_a_warning(tmp_path, data, loss):
    root = put(tmp_path, {"a.tif": data})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fio.open(root, fields={"image": F.Image} if loss else None)[0]["image"].shape[2] == 3
        if loss:
            with pytest.raises(UserWarning, match=loss):
                fio.open(root)


FOUR, PACKED = as_tiff(bands(4)), as_tiff(bands(4), compression="zlib", rowsperstrip=5)


def with_tag(data, name, value):
    with tifffile.TiffFile(file := io.BytesIO(data)) as opened:
        opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


@pytest.mark.parametrize(
    ("field", "data", "cause"),
    [
        (F.Image(), FOUR, r"4 bands.*Image\(channels=4\) or Array"),
        (F.Image(channels=4), as_tiff(bands(13), planar=True), r"13 bands.*channels=13\) or Array"),
        (F.Image(), written(bands(13)), "13 bands"),
        (F.Image(channels=13), as_tiff(bands(13, "uint16")), r'source.s.*13, dtype="uint16"\)'),
        (F.Image(), as_tiff(bands(3, "float32"), "rgb"), r'Image\(dtype="float32"\)'),
        (F.Mask(), as_tiff(bands(2), planar=True), "one band"),
        (F.Image(channels=4), FOUR[:-1], "cut short"),
        (F.Image(channels=4), PACKED[:-1], "cut short"),
        (F.Image(channels=4), patched(PACKED, len(PACKED) - 50, bytes(9)), "cannot decode"),
        (F.Image(channels=4), with_tag(PACKED, "StripByteCounts", (0,) * 4), "do not cover"),
        (F.Image(channels=4), with_tag(PACKED, "ImageLength", 40), "do not cover"),
        (F.Array, tiff({256: 20_000, 257: 20_000, 277: 100}, b"1"), "over the limit"),
        (F.Array, tiff({259: 8, 277: 2, 322: 1 << 20, 323: 1 << 20}, b"1"), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_gives_the_true_reason(field, data, cause):
    with pytest.raises(fio.DataError, match=cause):
        as_field(field, data)


def test_a_lost_comment_or_a_wrong_length_costs_no_pixel():
    grey = bands(1)[:, :, 0]
    data = encode(grey, "TIFF", compression="tiff_lzw", description="a comment at the very end")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for cut in (5, 28):
            assert np.array_equal(as_field(F.Mask, data[:-cut]), grey)
    too_long = with_tag(FOUR, "StripByteCounts", bands(4).size + 8)
    assert np.array_equal(as_field(F.Image(channels=4), too_long), bands(4))


def assert_not_skipped(tmp_path, data, package):
    source = fio.open([(encode(bands(4), "PNG"),), (data,)], fields={"x": F.Image(channels=4)})
    with pytest.raises(fio.DataError, match=f'sample 1 .*pip install "{package}'):
        fio.pack(source, tmp_path / "a.fio", on_error="skip")


def test_tifffile_is_named_where_it_is_needed(tmp_path, monkeypatch):
    plain = as_tiff(bands(4), "rgb")
    monkeypatch.setitem(sys.modules, "tifffile", None)
    assert np.array_equal(as_field(F.Image, plain), bands(4)[:, :, :3])
    assert_not_skipped(tmp_path, plain, "tifffile")


def test_lzw_is_read_or_imagecodecs_is_named(tmp_path):
    data = with_tag(encode(bands(4), "TIFF", compression="tiff_lzw"), "ExtraSamples", 0)
    if importlib.util.find_spec("imagecodecs"):
        assert np.array_equal(as_field(F.Image(channels=4), data), bands(4))
    else:
        assert_not_skipped(tmp_path, data, "imagecodecs")


def test_the_advice_for_a_signed_mask_works(tmp_path):
    mask = np.array([[-1, 3]], np.int16)
    put(tmp_path, {"image/0.png": encode(bands(3), "PNG"), "mask/0.tif": written(mask)})
    folders = {name: tmp_path / name for name in ("image", "mask")}
    with pytest.raises(fio.DataError, match=r'fields= of the source.*Mask\(dtype="int16"\)'):
        fio.Files(folders)[0]
    sample = fio.Files(folders, fields={"mask": F.Mask(dtype="int16")})[0]
    np.testing.assert_array_equal(sample["mask"], mask, strict=True)
