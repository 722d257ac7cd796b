"""The memory that read-ahead holds: no two pieces overlap, and freed memory is used again."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyfastio._system.arena import Arena

BYTE = np.dtype(np.uint8)


@given(st.lists(st.tuples(st.integers(1, 500_000), st.none() | st.integers(0, 99)), max_size=40))
def test_a_piece_keeps_its_bytes_for_as_long_as_a_view_lives(steps):
    arena, held = Arena(400_000), []
    for number, (size, dropped) in enumerate(steps):
        piece = arena.allocate((size,), BYTE)
        piece[:] = number
        held.append((number, piece[size // 2 :]))
        if dropped is not None:
            del held[dropped % len(held)]
    assert all((view == number).all() for number, view in held)


def test_pieces_that_come_and_go_stay_near_the_memory_in_use():
    random, budget = np.random.default_rng(0), 1 << 30
    arena, held, in_use, pages = Arena(budget), [], 0, set()
    for size in random.integers(100_000, 2 << 20, 5000).tolist():
        while in_use + size > budget:
            in_use -= len(held.pop(random.integers(len(held) // 2)))
        held.append(arena.allocate((size,), BYTE))
        start, in_use = held[-1].ctypes.data, in_use + size
        pages.update(range(start >> 16, (start + size) >> 16))
    assert len(pages) << 16 < 1.1 * budget
