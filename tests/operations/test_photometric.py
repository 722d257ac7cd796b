"""RandomPhotometricDistort, against torchvision's."""

import collections
import itertools

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import assert_same_distribution, augmented, difference, reference, torch, v2
from photos import photo

FIXED = {"brightness": 1.1, "contrast": 1.4, "saturation": 0.6, "hue": 0.04}


def test_each_result_is_one_of_torchvisions_orders_and_all_are_as_likely():
    def adjusted(image, names):
        for name in names:
            image = getattr(v2.functional, f"adjust_{name}")(image, FIXED[name])
        return image

    image = photo(20, 24)
    sequences = [*FIXED], ["brightness", "saturation", "hue", "contrast"]
    candidates = [
        reference(lambda pixels, names=names: adjusted(pixels, names), image)[..., order]
        for names in sequences
        for order in itertools.permutations(range(3))
    ]
    op = T.RandomPhotometricDistort(**{name: (x, x) for name, x in FIXED.items()}, p=1)
    counts = collections.Counter()
    for result in augmented([image], [op], 1200):
        errors = [difference(result, candidate) for candidate in candidates]
        nearest = int(np.argmin([error.mean() for error in errors]))
        assert errors[nearest].max() <= 2 and errors[nearest].mean() < 0.05
        counts[nearest] += 1
    assert len(counts) == 12 and 65 < min(counts.values()) <= max(counts.values()) < 135


@pytest.mark.parametrize("arguments", [{}, {"hue": (0.1, 0.3), "contrast": (1, 3), "p": 0.8}])
def test_colours_are_distributed_as_torchvisions(arguments):
    image = np.uint8([[[200, 90, 30], [20, 60, 140]]])
    torch.manual_seed(0)
    op = v2.RandomPhotometricDistort(**arguments)
    theirs = [reference(op, image) for _ in range(2000)]
    ours = augmented([image], [T.RandomPhotometricDistort(**arguments)], 4000)
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_alpha_stays_and_grey_images_work(dtype):
    rgba, grey = (photo(9, 7, channels=count).astype(dtype) for count in (4, 1))
    steps = [T.RandomApply([T.RandomPhotometricDistort(p=1)], 1)]
    for result in augmented([rgba], steps, 10):
        assert np.array_equal(result[..., 3], rgba[..., 3]) and (result != rgba).any()
    assert np.array_equal(augmented([grey], steps, 10), augmented([grey], steps, 10, threads=0))


def test_refusals():
    with pytest.raises(fio.UsageError, match="hue must stay between"):
        T.RandomPhotometricDistort(hue=(0, 0.7))
    with pytest.raises(fio.UsageError, match="before Normalize"):
        augmented([photo(4, 4)], [T.Normalize(0, 1), T.RandomPhotometricDistort()])
