"""Normalize and Convert against numpy, torch and torchvision."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from photos import photo

PHOTOS = np.stack([photo(20, 27, seed) for seed in range(3)])
NORMALIZED = (PHOTOS / 255 - MEAN) / STD
LAYOUTS = ["CHW", "HWC", "channels_last"]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch")


def images(*pipeline, samples=PHOTOS, **options):
    return transformed(samples, pipeline, **{"ragged": (), **options})["image"]


def laid_out(batch, layout):
    return batch if layout == "HWC" else batch.transpose(0, 3, 1, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float16", 1e-3)])
def test_normalize_in_every_dtype_and_layout(layout, dtype, tolerance):
    normalize = T.Normalize(MEAN, STD, 255, dtype, layout)
    result = images(normalize)
    assert result.dtype == dtype
    assert (
        result.transpose(0, 2, 3, 1) if layout == "channels_last" else result
    ).flags.c_contiguous
    np.testing.assert_allclose(result, laid_out(NORMALIZED, layout), rtol=0, atol=tolerance)
    assert snapshot(images(normalize, ragged="image")) == snapshot(list(result))
    assert snapshot(images(T.Convert("float32"), normalize)) == snapshot(result)


def test_normalize_matches_torchvision(torch):
    v2 = pytest.importorskip("torchvision.transforms.v2", reason="needs torchvision")
    reference = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    expected = reference(torch.from_numpy(PHOTOS).permute(0, 3, 1, 2))
    result = images(T.Normalize(torch.tensor(MEAN), np.array(STD)), output="torch")
    torch.testing.assert_close(result, expected, rtol=0, atol=1e-6)


def test_channels_last_is_torchs_memory_format(torch):
    normalize = T.Normalize(MEAN, STD, dtype=torch.half, layout="channels_last")
    result = images(normalize, output="torch")
    assert (result.shape, result.dtype) == ((3, 3, 20, 27), torch.float16)
    assert result.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("channels", [1, 4])
def test_one_mean_serves_any_number_of_channels(channels):
    pixels = photo(5, 9, channels=channels)
    result = images(T.Normalize(0.5, 0.25, layout="HWC"), samples=[pixels])
    np.testing.assert_allclose(result[0], (pixels / 255 - 0.5) / 0.25, atol=1e-6)


def test_integers_are_divided_by_their_dtypes_maximum():
    kinds = {"image": fio.fields.Image(dtype="uint16")}
    deep = PHOTOS.astype(np.uint16) * 257
    result = images(T.Normalize(MEAN, STD, layout="HWC"), samples=deep, kinds=kinds)
    np.testing.assert_allclose(result, NORMALIZED, atol=1e-6)


@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("second", LAYOUTS)
def test_normalize_twice(first, second):
    result = images(T.Normalize(0, 1, layout=first), T.Normalize(MEAN, STD, 1, layout=second))
    np.testing.assert_allclose(result, laid_out(NORMALIZED, second), atol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_later_operations_respect_the_layout(layout):
    normalize = T.Normalize(MEAN, STD, layout=layout)
    moves = T.RandomHorizontalFlip(1), T.Crop(2, 3, 10, 30), T.RandomVerticalFlip(1)
    padded = np.pad(NORMALIZED[:, 2:12, ::-1][:, :, 3:], [(0, 0), (0, 0), (0, 6), (0, 0)])
    expected = laid_out(padded[:, ::-1], layout)
    np.testing.assert_allclose(images(normalize, *moves), expected, atol=1e-6)
    crop = T.RandomResizedCrop((9, 14))
    one_level = 1.01 / 255 / min(STD)
    np.testing.assert_allclose(images(normalize, crop), images(crop, normalize), atol=one_level)


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "int16", "int64", "bool"])
@pytest.mark.parametrize("place", range(3))
def test_convert_works_anywhere_in_a_pipeline(name, place):
    expected = snapshot(PHOTOS[:, 1:9, 2:7][:, :, ::-1].astype(name))
    for spelling in (name, np.dtype(name), np.dtype(name).type, f"torch.{name}"):
        pipeline = [T.Crop(1, 2, 8, 5), T.RandomHorizontalFlip(1)]
        pipeline.insert(place, T.Convert(spelling))
        assert snapshot(images(*pipeline)) == expected


@pytest.mark.parametrize("name", ["half", "float", "double", "bfloat16", "short", "int", "long"])
def test_convert_takes_torch_dtypes_and_their_names(torch, name):
    dtype, normalize = getattr(torch, name), T.Normalize(MEAN, STD)
    source = images(normalize, output="torch")
    for convert in (T.Convert(dtype), T.Convert(f"torch.{name}")):
        for result in (images(normalize, convert, output="torch"), convert(source)):
            torch.testing.assert_close(result, source.to(dtype), rtol=0, atol=0)


def test_bfloat16_rounds_as_torch_does(torch):
    values = np.array([[1 + 2**-8, 1 + 3 * 2**-8, np.nan, -np.inf, 3.4e38, 1e-40]], np.float32)
    result = transformed(values, [T.Convert("bfloat16"), T.Convert("float32")])["data"]
    np.testing.assert_array_equal(result, torch.from_numpy(values).bfloat16().float())


def test_convert_can_be_called_on_an_array():
    assert snapshot(T.Convert(np.float32)(PHOTOS)) == snapshot(PHOTOS.astype(np.float32))


def test_convert_leaves_labels_alone_unless_they_are_named():
    samples = [{"image": PHOTOS[0], "data": np.arange(3), "label": 4097, "weight": 0.1}]

    def dtypes(*pipeline):
        return [value.dtype.name for value in transformed(samples, pipeline).values()]

    half, narrow = T.Convert("float16"), T.Convert("int32", on="label")
    assert dtypes(half) == ["float16", "float16", "int64", "float64"]
    assert dtypes(narrow) == ["uint8", "int64", "int32", "float64"]
    assert dtypes(narrow, half) == ["float16", "float16", "int32", "float64"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Normalize(MEAN, 0), "zero"),
        (lambda: T.Normalize("mean", STD), "finite numbers"),
        (lambda: T.Normalize(float("nan"), STD), "finite numbers"),
        (lambda: T.Normalize(MEAN, STD, True), "max_value.*inplace"),
        (lambda: T.Normalize(MEAN, STD, [255, 1, 1]), "max_value must be one"),
        (lambda: T.Normalize(MEAN, STD, dtype="uint8"), "dtype must be one of"),
        (lambda: T.Normalize(MEAN, STD, layout="NCHW"), "layout must be one of"),
        (lambda: T.Normalize(MEAN, STD, layout=None), "layout must be one of"),
        (lambda: T.Convert("float33"), "not a numeric dtype"),
        (lambda: T.Convert(str), "not a numeric dtype"),
        (lambda: T.Convert(None), "not a numeric dtype"),
        (lambda: T.Convert("bfloat16")(PHOTOS), "numpy has no bfloat16"),
    ],
)
def test_settings_that_cannot_work(make, message):
    with pytest.raises(fio.FastioError, match=message):
        make()
