"""Pools reuse the memory of batches and of a chunk's arrays, but never while it is seen."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pyfastio._system.buffers import BufferPool, Gauge, reuse_scratch, scratch

BYTE = np.dtype("uint8")


def test_scratch_is_reused_only_after_its_last_view_dies():
    def work():
        reuse_scratch(BufferPool(4).allocate, 1 << 20)
        view = scratch(1 << 20, BYTE)[5:]
        block = view.base.base.block
        assert not np.shares_memory(scratch(1 << 20, BYTE), view)
        del view
        assert np.shares_memory(scratch(1 << 20, BYTE), block)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


def test_a_gauge_knows_the_largest_scratch_and_refuses_too_much():
    with Gauge(ceiling=100) as gauge:
        for size in (10, 100, 20):
            scratch(size, BYTE)
        with pytest.raises(MemoryError):
            scratch(101, BYTE)
    scratch(101, BYTE)
    assert gauge.largest == 100


def watched_pool(spare):
    """A pool, and a function that counts its blocks that are still in memory."""
    blocks = []

    def new_block(size):
        blocks.append(weakref.ref(block := np.empty(size, BYTE)))
        return block

    return BufferPool(spare, new_block), lambda: sum(each() is not None for each in blocks)


def test_sizes_that_creep_up_do_not_pile_blocks_up():
    pool, count = watched_pool(100)
    for size in range(1 << 20, 4 << 20, 100_000):
        pool.allocate((size,), BYTE)
    assert count() == 1


def test_fields_of_different_sizes_keep_their_blocks():
    made = []
    pool = BufferPool(4, lambda size: made.append(size) or np.empty(size, BYTE))
    for _ in range(5):
        [pool.allocate((size,), BYTE) for size in (70_000, 200_000, 250_000, 1 << 20)]
        settled, made[:] = made[:], []
    assert not settled


def test_large_idle_blocks_make_way_for_other_sizes():
    pool, count = watched_pool(4)
    [pool.allocate((100 << 20,), BYTE) for _ in range(4)]
    assert count() == 4
    pool.allocate((1 << 20,), BYTE)
    assert count() == 3


def test_a_pool_keeps_as_many_blocks_as_it_expects_until_it_is_closed():
    pool, count = watched_pool(2)
    for expected, kept in [(0, 2), (8, 10)]:
        pool.expect(expected)
        [pool.allocate((1 << 16,), BYTE) for _ in range(30)]
        assert count() == kept
    pool.close()
    pool.expect(100)
    pool.allocate((1 << 16,), BYTE)
    assert count() == 0
