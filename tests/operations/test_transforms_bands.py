"""Images with any number of bands, or with deep pixels, from files to a normalised batch."""

import io
import re
import warnings

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from image_files import chunk, png
from loading import transformed
from packs import put
from pngs import any_png, exif
from pyfastio import fields as F

tifffile = pytest.importorskip("tifffile")

KINDS = [(2, "uint8"), (5, "uint16"), (13, "int16"), (200, "float32"), (3, "uint16"), (1, "int16")]
each_kind = pytest.mark.parametrize(("channels", "dtype"), KINDS)


def bands(channels, dtype, size=(20, 24)):
    low, high = {"uint8": (0, 256), "uint16": (0, 65536)}.get(dtype, (-20_000, 20_000))
    return np.random.default_rng(channels).uniform(low, high, (*size, channels)).astype(dtype)


def as_tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **{"photometric": "minisblack", **options})
    return file.getvalue()


def as_png(pixels, extra=b""):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    colour = {2: 4, 3: 2, 4: 6}[pixels.shape[2]]
    return png(*pixels.shape[1::-1], rows, depth=16, colour=colour, extra=extra)


def decoded(data, **settings):
    return fio.open([(data,)], fields={"x": F.Image(**settings)})[0]["x"]


def through(pixels, pipeline, **options):
    kinds = {"image": F.Image(channels=pixels.shape[2], dtype=pixels.dtype)}
    return transformed([{"image": pixels}], pipeline, kinds, **options)["image"][0]


LAYOUTS = {
    "interleaved": lambda pixels: as_tiff(pixels, planarconfig="contig"),
    "planes": lambda pixels: as_tiff(pixels.transpose(2, 0, 1), planarconfig="separate"),
    "a page for each band": lambda pixels: as_tiff(pixels.transpose(2, 0, 1)),
    "a page for each row": as_tiff,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("channels", "dtype"), KINDS[:4])
def test_bands_are_read_however_the_tiff_lays_them(layout, channels, dtype):
    pixels = bands(channels, dtype)
    assert np.array_equal(decoded(LAYOUTS[layout](pixels), channels=channels, dtype=dtype), pixels)


@each_kind
def test_the_first_error_names_the_declaration_that_every_source_takes(tmp_path, channels, dtype):
    pixels = bands(channels, dtype)
    data = as_tiff(pixels, planarconfig="contig") if channels > 1 else as_tiff(pixels[..., 0])
    root = put(tmp_path / "data", {"a/0.tif": data, "a/1.tif": data})
    kind = F.Image(channels=channels, dtype=dtype)
    if channels != 3:  # Those load as a photo, by their high bytes.
        with pytest.raises(fio.DataError) as caught:
            fio.ImageFolder(root)[0]
        assert eval(re.search(r"fio\.fields\.Image\(.*?\)", str(caught.value))[0]) == kind
    folder = fio.ImageFolder(root, fields={"image": kind})
    fio.pack(folder, tmp_path / "packed.fio")
    files = fio.Files(f"{root}/a/*.tif", fields={"image": kind})
    mean = np.arange(channels)
    steps = [T.Crop(2, 3, 8, 9), T.RandomHorizontalFlip(1), T.Normalize(mean, 2, max_value=1)]
    expected = ((pixels[2:10, 3:12][:, ::-1] - mean) / 2).transpose(2, 0, 1)
    for source in (folder, files, fio.open(tmp_path / "packed.fio")):
        with source, fio.Loader(source, 2, pipeline=steps) as loader:
            np.testing.assert_allclose(loader.peek()["image"][1], expected, atol=0.01)


@pytest.mark.parametrize(
    ("data", "channels", "cause"),
    [
        (as_tiff(bands(5, "uint8"), planarconfig="contig"), 13, r"5 band.*Image\(channels=5\)"),
        (as_tiff(bands(13, "uint8")[0]), 13, "1 band"),
        (as_tiff(bands(5, "uint8", (5, 9))), 5, "could be its rows or its bands"),
        (as_png(bands(3, "uint16")), 5, "3 band"),
    ],
    ids=["fewer", "one", "ambiguous", "png"],
)
def test_bands_are_never_made_up(data, channels, cause):
    with pytest.raises(fio.DataError, match=cause):
        decoded(data, channels=channels)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_png_keeps_all_16_bits(channels):
    pixels = bands(channels, "uint16")
    assert np.array_equal(decoded(as_png(pixels), channels=channels, dtype="uint16"), pixels)
    turned = as_png(pixels, chunk(b"eXIf", exif(6)))
    assert np.array_equal(decoded(turned, channels=channels, dtype="uint16"), np.rot90(pixels, -1))


def test_a_16_bit_png_is_converted_to_the_channels_of_its_field():
    pixels = bands(3, "uint16")
    keyed = as_png(pixels, chunk(b"tRNS", pixels[1, 2].astype(">u2").tobytes()))
    rgba = decoded(keyed, channels=4, dtype="uint16")
    assert np.array_equal(rgba[..., :3], pixels)
    assert np.argwhere(rgba[..., 3] != 65535).tolist() == [[1, 2]]
    grey = decoded(keyed, channels=1, dtype="uint16")[..., 0]
    assert abs(grey - pixels @ [0.299, 0.587, 0.114]).max() < 2


@pytest.mark.parametrize("colour", [2, 6])
def test_an_interlaced_and_filtered_png_has_the_pixels_of_a_plain_one(colour):
    plain, interlaced = (
        decoded(
            any_png(np.random.default_rng(1), colour, 16, 19, 23, interlaced=interlaced),
            channels=4,
            dtype="uint16",
        )
        for interlaced in (False, True)
    )
    assert np.array_equal(plain, interlaced)
    assert (plain >> 8 != plain & 255).any()


@each_kind
def test_moves_agree_with_torchvision(channels, dtype):
    torch = pytest.importorskip("torch")
    v2 = pytest.importorskip("torchvision.transforms.v2")
    pixels, fill = bands(channels, dtype), list(range(channels))
    limits = np.finfo(dtype) if dtype == "float32" else np.iinfo(dtype)
    bilinear = v2.InterpolationMode.BILINEAR
    for name, arguments, levels in [
        ("Resize", ((11, 31),), 1.01),
        ("Resize", (13, v2.InterpolationMode.NEAREST_EXACT), 0),
        ("RandomResizedCrop", (9, (1, 1), (1.2, 1.2)), 1.01),
        ("CenterCrop", ((10, 30),), 0),
        ("RandomCrop", ((20, 24),), 0),
        ("RandomVerticalFlip", (1,), 0),
        ("Pad", ((1, 2, 3, 4), fill), 0),
        ("Pad", (3, 0, "reflect"), 0),
        ("RandomRotation", ((90, 90), v2.InterpolationMode.NEAREST, True), 0),
        ("RandomAffine", ((20, 20), None, (2, 2), None, bilinear, fill), 1.01),
    ]:
        expected = getattr(v2, name)(*arguments)(torch.from_numpy(pixels.transpose(2, 0, 1) + 0.0))
        expected = expected.numpy().transpose(1, 2, 0).clip(limits.min, limits.max)
        result = through(pixels, [getattr(T, name)(*arguments)])
        assert result.dtype == dtype
        assert abs(result - expected).max() <= levels, name


@each_kind
def test_normalize_scales_integers_by_their_largest_value(channels, dtype):
    pixels, mean = bands(channels, dtype), np.linspace(0, 1, channels)
    top = 1 if dtype == "float32" else np.iinfo(dtype).max
    normalize = T.Normalize(mean, mean / 2 + 0.1, 1 if dtype == "float32" else None, layout="HWC")
    expected = (pixels / top - mean) / (mean / 2 + 0.1)
    np.testing.assert_allclose(through(pixels, [normalize]), expected, rtol=1e-5, atol=1e-5)


def test_statistics_in_the_images_own_units_are_noticed():
    pixels = bands(5, "int16")
    with pytest.raises(fio.UsageError, match=r"by 32767, or pass max_value=1"):
        through(pixels, [T.Normalize(1300, 200)])
    for mean, std in [(0, 10_000), (-12, 0.5)]:
        with pytest.warns(UserWarning, match="own units"):
            through(pixels, [T.Normalize(mean, std)])
        with warnings.catch_warnings(action="error"):
            through(pixels, [T.Normalize(mean, std, max_value=1)])


def test_missing_values_stay_in_their_band_and_may_be_the_fill():
    pixels = bands(5, "float32")
    pixels[10, 10, 2] = np.nan
    missing = np.isnan(through(pixels, [T.Resize((10, 12)), T.Normalize(0, 1, 1)]))
    assert missing[2, 5, 5]
    assert missing.sum() == missing[2, 4:7, 4:7].sum()
    padded = through(pixels, [T.Pad(1, fill=[0, np.nan, 0, 0, 7])])
    np.testing.assert_array_equal(padded[0, 0], [0, np.nan, 0, 0, 7])
    assert np.isnan(through(pixels, [T.Pad(1, fill=np.nan)])[0]).all()
    with pytest.raises(fio.UsageError, match="does not fit"):
        through(bands(5, "int16"), [T.Pad(1, fill=np.nan)])
    with pytest.raises(fio.UsageError, match="finite"):
        through(pixels, [T.RandomRotation(9, "bilinear", fill=np.nan)])


def test_bands_stay_an_image_after_user_code():
    pixels = bands(13, "uint16")
    result = through(pixels, [T.Map(lambda image, rng: image / 2), T.Crop(1, 1, 4, 4)])
    assert np.array_equal(result, pixels[1:5, 1:5] / 2)


@pytest.mark.parametrize("op", [T.ColorJitter(0.2), T.RandomGrayscale(), T.RandAugment()])
def test_bands_have_no_colours_to_adjust(op):
    with pytest.raises(fio.UsageError, match="2 bands"):
        through(bands(2, "uint8"), [op])


def test_max_side_refuses_bands(tmp_path):
    source = fio.open([(bands(5, "uint8"),)], fields={"image": F.Image(channels=5)})
    with pytest.raises(fio.UsageError, match="1, 3 or 4 channels"):
        fio.pack(source, tmp_path / "packed.fio", max_side=8)
