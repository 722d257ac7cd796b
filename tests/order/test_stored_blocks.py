"""The order of "blocks" where samples are stored in groups, as in Parquet's pages."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfastio._order.order import Order

PHOTO = 110_000


def epoch_of(sizes, epoch=0, indices=None, sample_bytes=PHOTO):
    """An epoch's ids, and the group that each lies in."""
    borders = np.cumsum([0, *sizes[:-1]])
    order = Order(sum(sizes), "blocks", 3, indices, None, sample_bytes, borders)
    ids = order.ids(epoch, np.arange(order.length))
    return ids, borders.searchsorted(ids, "right") - 1


def pages(count):
    return np.random.default_rng(0).integers(5, 14, count).tolist()


@given(st.lists(st.integers(0, 300), min_size=1, max_size=60).filter(any), st.integers(0, 9))
def test_every_sample_comes_once(sizes, epoch):
    assert sorted(epoch_of(sizes, epoch)[0]) == list(range(sum(sizes)))


@given(st.lists(st.integers(0, 899), min_size=1, max_size=400))
def test_indices_come_as_often_as_they_are_given(indices):
    assert sorted(epoch_of([9] * 100, indices=indices)[0]) == sorted(indices)


def test_epochs_differ_and_batches_mix():
    first, groups = epoch_of(pages(4000))
    assert (first != epoch_of(pages(4000), epoch=1)[0]).mean() > 0.99
    assert min(len(set(batch)) for batch in groups[:25_600].reshape(-1, 256)) > 120


@pytest.mark.parametrize("count", [300, 3000, 20_000])
def test_eight_ranks_seldom_share_a_group(count):
    groups = epoch_of(pages(count))[1]
    assert sum(len(set(groups[rank::8])) for rank in range(8)) <= 1.25 * count


@pytest.mark.parametrize("sizes", [pages(5000), [100] * 500], ids=["pages", "row groups"])
def test_the_groups_in_use_fit_the_budget(sizes):
    groups, held = epoch_of(sizes)[1], np.zeros(sum(sizes) + 1, np.int64)
    firsts = np.unique(groups, return_index=True)[1]
    lasts = len(groups) - np.unique(groups[::-1], return_index=True)[1]
    np.add.at(held, firsts, np.array(sizes) * PHOTO)
    np.subtract.at(held, lasts, np.array(sizes) * PHOTO)
    assert held.cumsum().max() <= 768 << 20


def test_the_order_is_pinned():
    assert epoch_of(pages(100))[0][[0, 1, 48, 49, 500]].tolist() == [38, 632, 39, 633, 109]
