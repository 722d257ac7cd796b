"""Whole files in the memory cache."""

import hashlib
import os

import numpy as np

from .._base.errors import among_rows
from .._data.columns import starts_of
from .._native import address, ffi, lib
from .._sources.folder.images import FileContents, FileFolder
from .memory_cache import MemoryCache
from .store import RANGE


def _size_and_date(path: bytes) -> tuple[int, int]:
    try:
        about = os.stat(path)
    except OSError:  # reading it will say why
        return 0, 0
    return about.st_size, about.st_mtime_ns


class CachedFiles:
    def __init__(self, folder: FileFolder) -> None:
        self._read_files = folder._read_files
        paths = folder._paths.split(b"\0")[:-1]
        about: np.ndarray = np.fromiter(
            map(_size_and_date, paths), np.dtype((np.int64, 2)), len(paths)
        )
        self._sizes = about[:, 0].astype(np.int64)
        room = self._sizes + -self._sizes % lib.FASTIO_CACHE_GRAIN
        self._offsets = starts_of(room)
        # With the dates, so that a run that starts after an edit does not get the old file.
        key = hashlib.sha256(folder._paths + about.tobytes()).hexdigest()
        self._cache = MemoryCache(key, int(room.sum()), folder._title)

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, object]:
        """`read`, but pointing into the cache rather than copying out of it, if it has them all."""
        ranges = np.zeros(len(ids), RANGE)
        ranges["offset"], ranges["size"] = self._offsets[ids], self._sizes[ids]
        image = self._cache.image
        if len(self._cache.read(ranges)) or not ranges["size"].all():
            return self.read(ids)
        return int(ffi.cast("uintptr_t", image.data)) + ranges["offset"], ranges["size"], image

    def read(self, ids: np.ndarray) -> FileContents:
        ranges = np.empty(len(ids), RANGE)
        ranges["offset"], ranges["size"] = self._offsets[ids], self._sizes[ids]
        arenas = [np.empty(int(ranges["size"].sum()), np.uint8)]
        ranges["dest"] = address(arenas[0]) + starts_of(ranges["size"])
        absent = ranges["size"] == 0
        absent[self._cache.read(ranges)] = True
        if len(missing := absent.nonzero()[0]):
            with among_rows(missing):
                addresses, sizes, more = self._read_files(ids[missing])
            unchanged = missing[sizes == ranges["size"][missing]]
            ranges["dest"][missing], ranges["size"][missing] = addresses, sizes
            self._cache.keep(ranges[unchanged])
            arenas += more
        return ranges["dest"], ranges["size"], arenas
