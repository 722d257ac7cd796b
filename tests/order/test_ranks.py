"""Sharding among ranks, and weighted sampling."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyfastio as fio
from sharding import MODES, check_rules, numbers, served, splittable
from systems import SPARSENESS


@settings(max_examples=400 // SPARSENESS)
@given(st.integers(1, 60), st.integers(1, 7), st.integers(1, 6), st.sampled_from(MODES))
def test_last_batch_rules(count, world, batch_size, mode):
    def loader(rank):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "last_batch='drop' leaves no batch")
            return numbers(count, batch_size, last_batch=mode, rank=rank, world_size=world)

    if mode == "partial" and not splittable(count, world, batch_size):
        with pytest.raises(fio.FastioError, match="'pad' or 'drop', or 'uneven'"):
            loader(0)
        return
    loaders = [loader(rank) for rank in range(world)]
    by_rank = [list(each) for each in loaders]
    assert [len(each) for each in loaders] == [len(batches) for batches in by_rank]
    check_rules(by_rank, range(count), batch_size, mode)


@pytest.mark.parametrize("mode", ["partial", "pad", "uneven"])
@pytest.mark.parametrize(
    "order",
    [
        {"shuffle": True},
        {"indices": [3, 3, 9, 0, 3, 20, 20, 1, 7, 7, 7, 2, 5]},
        {"indices": [3, 3, 9, 0, 3, 20, 20, 1, 7, 7, 7, 2, 5], "shuffle": True},
        {"weights": np.arange(25) % 4},
    ],
)
def test_ranks_take_interleaved_positions_of_one_order(order, mode):
    alone = numbers(25, 4, **order)
    ranks = [numbers(25, 4, last_batch=mode, rank=r, world_size=3, **order) for r in range(3)]
    for _ in range(2):
        whole = served(alone)
        assert [served(loader) for loader in ranks] == [whole[r::3] for r in range(3)]


def test_weights_give_their_frequencies_and_change_by_epoch():
    weights = np.tile([0, 1, 2, 5], 1000)
    loader = numbers(4000, 1000, weights=weights)
    first, second = served(loader), served(loader)
    assert len(first) == 4000 and first != second
    shares = np.bincount(np.array(first + second) % 4, minlength=4) / 8000
    assert shares[0] == 0
    np.testing.assert_allclose(shares, [0, 1 / 8, 2 / 8, 5 / 8], atol=0.02)


def test_weights_follow_indices():
    assert served(numbers(9, 2, indices=[8, 4, 6], weights=[0, 1, 0])) == [4, 4, 4]


def test_weighted_order_is_pinned():
    assert served(numbers(8, 8, weights=range(1, 9), seed=3)) == [7, 3, 6, 6, 7, 6, 1, 4]


@pytest.mark.parametrize("weights", [[1, 2], [0, 0, 0], [1, -1, 1], [1, np.nan, 1], [np.inf, 1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(fio.FastioError, match="weights"):
        numbers(3, 1, weights=weights)


def test_a_launched_job_without_a_group_is_an_error_at_first_use(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    loader = numbers(8, 2)
    with pytest.raises(fio.FastioError, match="init_process_group.*world_size=1"):
        iter(loader)
    assert served(numbers(8, 2, world_size=1)) == list(range(8))
    assert served(numbers(8, 2, rank=1)) == [1, 3, 5, 7]


def test_a_group_that_starts_after_a_look_at_the_data_still_shards(monkeypatch):
    loader, whole = numbers(8, 2), numbers(8, 2, world_size=1)
    assert len(loader) == 4 and served(loader) == list(range(8))
    monkeypatch.setattr("pyfastio._order.ranks._process_group", lambda: (1, 2))
    assert served(loader) == [1, 3, 5, 7] and served(whole) == list(range(8))
    monkeypatch.undo()  # as destroy_process_group() does
    assert served(loader) == [1, 3, 5, 7]


def test_a_rank_beyond_the_world_is_refused():
    with pytest.raises(fio.FastioError, match="rank is 2, but world_size is 2"):
        numbers(8, 2, rank=2, world_size=2)


def test_dropping_everything_warns():
    with pytest.warns(UserWarning, match="leaves no batch"):
        assert not list(numbers(3, 4, last_batch="drop"))


def test_a_warning_about_batches_points_at_the_users_line():
    with pytest.warns(UserWarning, match="leaves no batch") as caught:
        numbers(2, 4, last_batch="drop", world_size=1)
    assert caught[0].filename.endswith("sharding.py")
