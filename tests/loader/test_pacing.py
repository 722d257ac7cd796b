"""The length of chunks, and how many are under way, for given costs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyfastio._engine.pacing import Costs, Room, choose_pace, memory_budget

PHOTO = Costs(cpu_seconds=4e-4, seconds=4e-4, divisible=0.9, bytes=260e3)
WIDE_OPEN = Room(10**9)
AMPLE = 1 << 40

costs = st.builds(
    Costs, st.floats(1e-8, 10), st.floats(1e-8, 10), st.floats(0, 1), st.floats(1, 1e9)
)
threads, batch_sizes = st.integers(1, 256), st.integers(1, 5000)
rooms = st.builds(Room, st.integers(0, 10**7), st.floats(1e6, 1e12))


def pace_of(costs, threads, batch_size, room):
    return choose_pace(costs, threads, memory_budget(threads, AMPLE), batch_size, room)


@settings(max_examples=300)
@given(costs, threads, batch_sizes, rooms)
def test_memory_is_bounded_and_every_thread_has_work(costs, threads, batch_size, room):
    pace = pace_of(costs, threads, batch_size, room)
    budget = memory_budget(threads, AMPLE)
    assert pace.depth == 2 or pace.depth * batch_size * costs.bytes <= budget
    assert pace.depth >= 2 * pace.span >= 2
    assert pace.span == 1 or pace.chunks == 1
    # A chunk's owner is busy all the time, and its helpers for the share that can be divided.
    busy_for_each = 1 / (1 - costs.divisible + costs.divisible / pace.pieces)
    chunks, rows_that_fit = pace.depth // pace.span * pace.chunks, budget // costs.bytes
    assert chunks * busy_for_each >= min(threads, rows_that_fit) * 0.999


@given(costs, threads, batch_sizes, rooms)
def test_spans_keep_to_their_room(costs, threads, batch_size, room):
    pace = pace_of(costs, threads, batch_size, room)
    assert pace.span == 1 or pace.depth * batch_size <= room.rows
    assert pace.span == 1 or pace.span * batch_size * costs.bytes <= room.chunk_bytes * 1.001


@given(st.none() | costs, threads, batch_sizes)
def test_without_room_there_are_at_most_two_batches_for_a_thread(costs, threads, batch_size):
    pace = pace_of(costs, threads, batch_size, Room(0))
    assert pace.span == 1
    assert pace.depth <= 2 * threads


def test_every_thread_works_on_a_first_batch():
    assert pace_of(None, 8, 64, WIDE_OPEN).chunks == 8


@pytest.mark.parametrize("batch_size", [8, 64])
def test_one_thread_makes_long_chunks_of_small_batches(batch_size):
    pace = pace_of(PHOTO, 1, batch_size, WIDE_OPEN)
    assert 0.15 <= pace.span * batch_size * PHOTO.cpu_seconds <= 0.25
    assert pace.pieces == 1


def test_many_threads_share_chunks_rather_than_shorten_them():
    pace = pace_of(PHOTO, 64, 256, WIDE_OPEN)
    assert pace.depth * 256 * PHOTO.bytes < 0.85e9
    assert pace.chunks <= 2
    assert pace_of(PHOTO._replace(divisible=0), 64, 256, WIDE_OPEN).chunks >= 8


def test_rows_that_wait_for_storage_make_short_spans():
    assert pace_of(PHOTO._replace(seconds=0.08), 1, 8, WIDE_OPEN).span == 2


def test_a_slow_start_is_soon_forgotten():
    mean = PHOTO._replace(cpu_seconds=1000 * PHOTO.cpu_seconds)
    for _ in range(5):
        mean = PHOTO.after(mean)
    assert mean.cpu_seconds < 1.3 * PHOTO.cpu_seconds


def test_a_small_container_gets_a_small_budget():
    assert memory_budget(2, 1 << 30) == 1 << 28 < memory_budget(2, AMPLE)
