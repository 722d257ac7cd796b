"""Reading one file of a store from its start to its end."""

from typing import Any, Self

import numpy as np

from .._native import address
from .store import Parts, Store

_PIECE, _PIECES_AT_ONCE = 4 << 20, 8


class Streamed:
    """A `Readable` that serves ascending reads out of large ones, fetched side by side."""

    def __init__(self, store: Store, number: int = 0) -> None:
        self._store, self._base, self.size = store, store.starts[number], int(store.sizes[number])
        self._start, self._held = 0, np.empty(0, np.uint8)

    def _fetch(self, start: int, least: int) -> None:
        """Hold at least `least` bytes from `start`. Those that are here already are kept."""
        kept = self._held[start - self._start :] if start >= self._start else self._held[:0]
        size = min(max(least, len(kept) + _PIECE * _PIECES_AT_ONCE), self.size - start)
        held = np.empty(size, np.uint8)
        held[: len(kept)] = kept
        places = np.arange(len(kept), size, _PIECE)
        parts = Parts(self._base + start + places, np.minimum(size - places, _PIECE))
        self._store.read(parts.ranges(address(held) + places), None)
        self._start, self._held = start, held

    def pread_into(self, buffer: Any, offset: int) -> int:
        room = memoryview(buffer).cast("B")[: max(self.size - offset, 0)]
        if room and not 0 <= offset - self._start <= len(self._held) - len(room):
            self._fetch(offset, len(room))
        room[:] = self._held[offset - self._start :][: len(room)].data
        return len(room)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._held = np.empty(0, np.uint8)
