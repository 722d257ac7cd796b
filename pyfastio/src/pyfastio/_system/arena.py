"""Memory for many large pieces of different sizes, which come and go all the time.

With malloc, each of dozens of threads would keep freed memory of its own, and hand the rest back to
the system, only to fault it in again.
"""

import bisect
import math
import threading
from collections import deque
from typing import Any

import numpy as np

from .buffers import POOLED_FROM, Lease, Notice

_GRAIN = 4 << 10
_LARGEST_SLAB = 32 << 20

_Hole = tuple[int, int, int]  # A slab's number, and where a free stretch starts and ends in it.


class Arena:
    """A piece is free again once its last view dies. The smallest hole that fits is taken."""

    def __init__(self, expected: int) -> None:
        """About `expected` bytes will be in use at most. It grows rather than blocks."""
        self._slab_size = min(expected // 4, _LARGEST_SLAB)
        self._slabs: list[np.ndarray] = []
        self._holes: list[_Hole] = []
        self._ended: deque[Notice] = deque()
        self._lock = threading.Lock()

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        if (size := math.prod(shape) * dtype.itemsize) < POOLED_FROM:
            return np.empty(shape, dtype)
        with self._lock:
            while self._ended:
                self._free(self._ended.pop().subject)
            slab, start, end = piece = self._claim(size + -size % _GRAIN)
            return Lease(self._slabs[slab][start:end], self._ended, piece).array(shape, dtype)

    def _claim(self, size: int) -> _Hole:
        holes = self._holes
        rooms = ((end - start, place) for place, (_, start, end) in enumerate(holes))
        _, place = min((room for room in rooms if room[0] >= size), default=(0, len(holes)))
        if place == len(holes):
            self._slabs.append(np.empty(max(size, self._slab_size), np.uint8))
            holes.append((len(self._slabs) - 1, 0, len(self._slabs[-1])))
        slab, start, end = holes[place]
        holes[place : place + 1] = [(slab, start + size, end)] * (start + size < end)
        return slab, start, start + size

    def _free(self, piece: _Hole) -> None:
        holes, (slab, start, end) = self._holes, piece
        place = bisect.bisect(holes, piece)
        if place < len(holes) and holes[place][:2] == (slab, end):
            end = holes.pop(place)[2]
        if place and holes[place - 1][::2] == (slab, start):
            start = holes.pop(place := place - 1)[1]
        holes.insert(place, (slab, start, end))
