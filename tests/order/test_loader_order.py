"""The order of samples and the random draws: their quality, and the values that must never move."""

import hashlib
import itertools
from collections import Counter

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import ids, transformed

# Each pixel holds its own row and column.
GRID = np.stack([*np.mgrid[:200, :250], np.zeros((200, 250))], axis=-1).astype(np.uint8)


def shuffled(length, seed=0, epoch=0, batch_size=5000):
    options = {"shuffle": True, "seed": seed, "fields": "__index__", "threads": 0}
    loader = fio.Loader(range(length), batch_size, **options)
    loader.set_epoch(epoch)
    return loader


def order(*arguments, **options):
    return ids(shuffled(*arguments, **options))


def flips(pipeline, **options):
    """For 32 copies of one sample, "1" where it came out mirrored left to right."""
    loader = fio.Loader([GRID[:2, :2]], 32, indices=[0] * 32, pipeline=pipeline, **options)
    return ["".join(map(str, next(iter(loader))["image"][:, 0, 0, 1])) for _ in range(2)]


def test_golden_order():
    assert order(10) == [1, 5, 9, 6, 2, 8, 4, 0, 7, 3]
    assert order(10, epoch=1) == [1, 8, 3, 6, 5, 4, 0, 2, 9, 7]
    assert order(10, seed=1) == [7, 9, 6, 8, 5, 0, 1, 3, 4, 2]


@pytest.mark.parametrize(
    ("length", "first"),
    [
        (65536, [36304, 5594, 31038, 40128]),
        (65537, [63911, 3643, 7767, 13301]),
        (1281167, [752674, 781583, 822325, 921823]),
        (5000000000, [401263540, 4251359051, 4589711210, 3127442830]),
    ],
)
def test_golden_order_of_large_sets(length, first):
    assert ids([shuffled(length, seed=7, epoch=3, batch_size=4).peek()]) == first


def test_golden_flips():
    assert flips([T.RandomHorizontalFlip()]) == [
        "01011110100111000101010000001010",
        "10000000001010101000011101001110",
    ]
    images = transformed([GRID[:2, :2]] * 16, [T.RandomVerticalFlip()])["image"]
    assert "".join(str(image[0, 0, 0]) for image in images) == "1011100000110111"


def test_golden_crops():
    images = transformed([GRID] * 3, [T.RandomResizedCrop(250, interpolation="nearest")])["image"]
    corners = [[*image[0, 0, :2], *image[-1, -1, :2]] for image in images]
    assert np.array(corners).tolist() == [[10, 8, 191, 224], [12, 11, 162, 164], [18, 10, 199, 198]]


def test_golden_pixels():
    texture = (GRID.astype(np.int64) @ [[7, 31, 3], [13, 5, 57], [0, 0, 0]] % 256).astype(np.uint8)
    pipeline = [T.RandomResizedCrop(64), T.RandomHorizontalFlip(), T.Normalize(0.45, 0.225)]
    images = transformed([texture] * 8, pipeline, ragged=())["image"]
    assert hashlib.sha256(images.tobytes()).hexdigest()[:16] == "b6db00daa58cba38"


def test_adding_an_operation_leaves_the_others_draws_alone():
    alone = flips([T.RandomHorizontalFlip()])
    assert flips([T.RandomVerticalFlip(), T.RandomHorizontalFlip()]) == alone


def test_each_occurrence_seed_and_epoch_draws_anew():
    flip = T.RandomHorizontalFlip()
    results = [*flips([flip]), *flips([flip], seed=1), *flips([flip, flip]), "0" * 32]
    assert len(set(results)) == 7


@pytest.mark.parametrize("length", [1, 2, 3, 100, 8193])
def test_a_shuffle_is_a_permutation_whatever_the_batch_size(length):
    result = order(length)
    assert sorted(result) == list(range(length))
    assert order(length, batch_size=77) == result


def test_every_order_of_four_samples_is_equally_likely():
    loader = shuffled(4)
    counts = Counter(tuple(ids(loader)) for _ in range(1200))
    chi_squared = sum((counts[p] - 50) ** 2 / 50 for p in itertools.permutations(range(4)))
    assert chi_squared < 49.7  # 23 degrees of freedom, p = 0.001


@pytest.mark.parametrize("length", [20_000, 70_000])
def test_a_large_shuffle_shows_no_pattern(length):
    first, second = np.array(order(length)), np.array(order(length, epoch=1))
    places = np.arange(length)
    assert (np.sort(first) == places).all()
    for a, b in [(places, first), (first[:-1], first[1:]), (first, second)]:
        for digit in (lambda v: v * 16 // length, lambda v: v % 16):
            cells, expected = np.bincount(16 * digit(a) + digit(b), minlength=256), len(a) / 256
            # 225 degrees of freedom, p = 0.0001 on each side: too even is a pattern too.
            assert 154 < ((cells - expected) ** 2 / expected).sum() < 313
