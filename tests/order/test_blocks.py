"""shuffle="blocks": a permutation that mixes, shards and resumes, and stays the same for good."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from pyfastio._order.order import Order
from stored import Rows, check_epoch

SAMPLE_SIZES = [16, 4096, 110_000, 5_000_000]


def order(count, sample_bytes, epoch=0, seed=0, shuffle="blocks"):
    return Order(count, shuffle, seed, None, None, sample_bytes).ids(epoch, np.arange(count))


def classes_per_batch(labels):
    batches = np.sort(labels[: len(labels) // 256 * 256].reshape(-1, 256))
    return (np.diff(batches) != 0).sum(axis=1) + 1


@given(st.integers(1, 1000) | st.integers(1, 100_000), st.sampled_from(SAMPLE_SIZES), st.integers())
def test_it_is_a_permutation(count, sample_bytes, seed):
    np.testing.assert_array_equal(np.sort(order(count, sample_bytes, 0, seed)), np.arange(count))


@pytest.mark.parametrize("sample_bytes", SAMPLE_SIZES[:3])
def test_a_million_samples_in_sorted_classes_mix(sample_bytes):
    labels = order(1_000_000, sample_bytes) // 1000
    full_shuffle = 1000 * (1 - (1 - 1 / 1000) ** 256)
    assert classes_per_batch(labels).min() >= 0.9 * full_shuffle
    assert classes_per_batch(labels[3::8]).mean() >= 48  # a rank of eight has that many lanes
    assert len(np.unique(labels[:500_000])) > 950


@pytest.mark.parametrize("ranks", [3, 8, 64])
def test_a_rank_reads_long_runs(ranks):
    own = np.sort(order(200_000, 110_000)[1::ranks])
    assert len(own) / (np.diff(own) > 1).sum() > 15


def test_epochs_and_seeds_differ():
    first, *others = order(5000, 4096), order(5000, 4096, epoch=1), order(5000, 4096, seed=1)
    assert all((first == other).mean() < 0.01 for other in others)


def test_golden_order():
    ids = order(100_000, 110_000, epoch=2, seed=7)
    assert ids[[0, 1, 384, 99_999]].tolist() == [57407, 39276, 57408, 71923]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("blocks") / "rows.fio"
    fio.pack(Rows(3000), path)
    return path


def test_it_resumes_on_any_number_of_ranks_and_threads(packed):
    rows = Rows(3000)
    whole = check_epoch(fio.Loader(packed, 50, shuffle="blocks", threads=0), rows)
    assert sorted(whole) == list(range(3000)) != whole
    loader = fio.Loader(packed, 50, shuffle="blocks", threads=3)
    batches = iter(loader)
    assert check_epoch((next(batches) for _ in range(12)), rows) == whole[:600]
    for rank in range(5):
        resumed = fio.Loader(packed, 32, shuffle="blocks", rank=rank, world_size=5)
        resumed.load_state_dict(loader.state_dict())
        assert check_epoch(resumed, rows) == whole[600 + rank :: 5]
    with pytest.raises(fio.FastioError, match="shuffle: 'blocks'"):
        fio.Loader(packed, 50, shuffle=True).load_state_dict(loader.state_dict())


def test_indices_are_served_as_often_as_they_are_listed(packed):
    indices = np.random.default_rng(0).integers(0, 3000, 2000)
    given = indices.copy()
    served = check_epoch(fio.Loader(packed, 64, shuffle="blocks", indices=given), Rows(3000))
    assert sorted(served) == sorted(indices) != served
    np.testing.assert_array_equal(given, indices)


def test_weights_are_refused(packed):
    with pytest.raises(fio.FastioError, match="weights"):
        fio.Loader(packed, 64, shuffle="blocks", weights=np.ones(3000))
