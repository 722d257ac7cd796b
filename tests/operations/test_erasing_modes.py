"""RandomErasing with timm's modes and counts."""

import random

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import assert_same_distribution, augmented, bounds, torch
from hugging import offline

BLANK = np.zeros((24, 30, 3), np.uint8)


def erased(op, repeats, layout="CHW", dtype="float32", **options):
    steps = [T.Normalize(0, 1, dtype=dtype, layout=layout), op]
    return np.array(augmented([BLANK], steps, repeats, **options))


@pytest.mark.parametrize("count", [1, 3])
def test_rectangles_are_distributed_as_timms(count):
    def summary(image):
        return *bounds(image[0] != 0), np.count_nonzero(image[0]), len(np.unique(image[0]))

    timms = offline("timm.data.random_erasing").RandomErasing
    op = timms(0.8, mode="rand", max_count=count, device="cpu")
    random.seed(0)
    theirs = [summary(op(torch.zeros(3, 24, 30)).numpy()) for _ in range(3000)]
    op = T.timm_pipeline(is_training=True, re_prob=0.8, re_mode="rand", re_count=count)[-1]
    assert_same_distribution(list(map(summary, erased(op, 3000))), theirs)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_rand_is_one_normal_value_for_each_channel(layout, dtype):
    images = erased(T.RandomErasing(1, mode="rand"), 1000, layout, dtype)
    images = images if layout == "CHW" else images.transpose(0, 3, 1, 2)
    colours = np.array([[np.unique(plane[plane != 0]).item() for plane in one] for one in images])
    assert_same_distribution(colours, np.random.default_rng(0).normal(size=(4000, 3)))
    assert abs(np.corrcoef(colours.T) - np.eye(3)).max() < 0.12


def test_pixel_is_independent_normal_noise_in_the_same_rectangles():
    images = erased(T.RandomErasing(1, mode="pixel"), 500)
    assert np.array_equal(images != 0, erased(T.RandomErasing(1, value=1), 500) != 0)
    noise = images[images != 0]
    assert_same_distribution(noise, np.random.default_rng(0).normal(size=len(noise)))
    assert abs(noise.std() - 1) < 0.01 and abs(noise).max() > 4
    for lag in range(1, 6):
        assert abs(np.mean(noise[lag:] * noise[:-lag])) < 0.01


@pytest.mark.parametrize("mode", ["rand", "pixel"])
def test_a_row_does_not_depend_on_its_chunk(mode):
    op = T.RandomApply([T.RandomErasing(0.8, mode=mode, max_count=3)], 0.9)
    assert np.array_equal(erased(op, 90, threads=2)[:7], erased(op, 7, threads=0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "noise"}, "mode must be one of"),
        ({"mode": "pixel", "value": 3}, "leave out `value`"),
        ({"mode": "rand", "value": "random"}, "leave out `value`"),
        ({"max_count": 0}, "max_count must be at least 1"),
        ({"mode": "pixel"}, "mode='pixel' is normal noise.*after Normalize"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(fio.UsageError, match=message):
        augmented([BLANK], [T.RandomErasing(**arguments)])
