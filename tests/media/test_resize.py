"""The C resize on the worst inputs for it: noise, hard edges, and extreme ratios."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import transformed
from systems import SPARSENESS

FILTERS = {name: Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos")}
sides = st.integers(1, 130)


def noise(shape, binary, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    return np.where(pixels > 127, 255, 0).astype(np.uint8) if binary else pixels


def through(pixels, pipeline):
    kinds = {"image": fio.fields.Image(channels=pixels.shape[2])}
    return transformed([{"image": pixels}], pipeline, kinds, ragged=())["image"][0]


def assert_close_to_pillow(pixels, size, name):
    planes = [Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1)]
    if name != "bilinear":  # Each pass clips its overshoot, and Pillow 13 may do the height first.
        planes = [plane.resize((size[1], plane.height), FILTERS[name]) for plane in planes]
    expected = np.dstack([plane.resize(size[::-1], FILTERS[name]) for plane in planes])
    error = through(pixels, [T.Resize(size, name)]).astype(int) - expected
    assert np.abs(error).max() <= 1


@settings(max_examples=150 // SPARSENESS)
@given(
    shape=st.tuples(sides, sides, st.sampled_from([1, 3, 4])),
    size=st.tuples(sides, sides),
    name=st.sampled_from(list(FILTERS)),
    binary=st.booleans(),
)
def test_noise_is_within_one_level_of_pillow(shape, size, name, binary):
    assert_close_to_pillow(noise(shape, binary), size, name)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((1, 10_000), (224, 224)),
        ((10_000, 1), (224, 224)),
        ((10_000, 1), (1, 1)),
        ((3, 10_000), (2, 3)),
        ((1, 1), (300, 200)),
        ((1400, 1400), (100, 100)),  # the most taps that 16-bit arithmetic takes
        ((1500, 1500), (100, 100)),  # and just more
    ],
)
def test_extreme_ratios_are_within_one_level_of_pillow(shape, size, name):
    assert_close_to_pillow(noise((*shape, 3), binary=True), size, name)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("level", [0, 1, 128, 254, 255])
@pytest.mark.parametrize("size", [(7, 9), (31, 50), (97, 230)])
def test_a_flat_image_stays_flat(size, level, name):
    flat = np.full((90, 110, 3), level, np.uint8)
    assert (through(flat, [T.Resize(size, name)]) == level).all()


@pytest.mark.parametrize("name", FILTERS)
def test_an_axis_that_keeps_its_length_keeps_its_values(name):
    stripes = noise((40, 1, 3), binary=False).repeat(90, axis=1)
    assert np.array_equal(through(stripes, [T.Resize((40, 37), name)]), stripes[:, :37])
    stripes = np.ascontiguousarray(stripes.transpose(1, 0, 2))
    assert np.array_equal(through(stripes, [T.Resize((37, 40), name)]), stripes[:37])


@st.composite
def rectangles(draw, height, width):
    top, left = draw(st.integers(0, height - 1)), draw(st.integers(0, width - 1))
    return top, left, draw(st.integers(1, height - top)), draw(st.integers(1, width - left))


@given(
    data=st.data(),
    channels=st.sampled_from([1, 3, 4]),
    size=st.tuples(sides, sides),
    name=st.sampled_from([*FILTERS, "nearest"]),
    dtype=st.sampled_from(["float32", "float16"]),
    layout=st.sampled_from(["CHW", "HWC"]),
    flips=st.tuples(st.booleans(), st.booleans()),
)
def test_fused_steps_equal_separate_ones(data, channels, size, name, dtype, layout, flips):
    pixels = noise((100, 120, channels), binary=False)
    steps = [
        T.Crop(*data.draw(rectangles(100, 120))),
        T.Resize(size, name),
        T.Crop(*data.draw(rectangles(*size))),
        T.RandomHorizontalFlip(float(flips[0])),
        T.RandomVerticalFlip(float(flips[1])),
        T.Normalize([0.4] * channels, [0.2, 0.3, 0.5, 0.7][:channels], dtype=dtype, layout=layout),
    ]
    separate = pixels
    for step in steps:
        separate = through(separate, [step])
    assert through(pixels, steps).tobytes() == separate.tobytes()
