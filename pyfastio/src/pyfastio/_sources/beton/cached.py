"""A .beton file's payloads in the memory cache."""

import numpy as np

from ..._data.columns import starts_of
from ..._native import NativeError, lib
from ..._storage.memory_cache import MemoryCache
from ..._storage.store import Layer
from .container import Container


class CachedPayloads(Layer):
    """Takes ranges that are whole payloads.

    The cache finds only what starts on a grain. The file aligns nothing, so each gets a new place.
    """

    def __init__(self, container: Container, key: str) -> None:
        super().__init__(container.store)
        self._pointers = container.pointers
        room = container.sizes + -container.sizes % lib.FASTIO_CACHE_GRAIN
        self._places = starts_of(np.append(room, 0))
        self._cache = MemoryCache(key, int(self._places[-1]), self.name)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        placed, pointers = ranges.copy(), ranges["offset"].astype(np.int64)
        placed["offset"] = self._places[self._pointers.searchsorted(pointers)]
        if not len(missing := self._cache.read(placed)):
            return
        try:
            self.inner.read(ranges[missing], None)
        except NativeError as error:
            error.item = int(missing[error.item])
            raise
        self._cache.keep(placed[missing])

    def leave_memory(self) -> None:
        self._cache.release()
