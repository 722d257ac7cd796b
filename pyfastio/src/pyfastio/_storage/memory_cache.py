"""Verified bytes in shared memory, which every process on the machine finds by a key."""

import copy
import hashlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import FastioError
from .._native import NativeError, address, call, ffi, lib, pointer
from .._system.locks import locked
from .._system.memory import AllocationError
from .._system.platform import private_folder, use_huge_pages
from .._system.shared_memory import SharedArray
from .store import Layer, Store, check_rows, row_ranges

_PATIENCE_SECONDS = 900  # reserving a terabyte takes minutes
_SMALL_SAMPLE = 16 << 10  # below this, finding a page is much of the cost of copying a sample


def _shared_bytes(key: str, size: int) -> SharedArray:
    """The memory that another process has made for this key, or else new memory."""
    path = os.path.join(private_folder(), hashlib.sha256(f"{key}/{size}".encode()).hexdigest()[:32])
    refusal = f"the process that is reserving this memory cache is stuck; it holds {path}"
    with locked(path, _PATIENCE_SECONDS, refusal) as note:
        shared = object.__new__(SharedArray)
        try:
            shared.__setstate__((note.read().decode(), (size,), np.dtype(np.uint8)))
        except FastioError:  # there is none yet, or its creator has gone
            shared = SharedArray(size, np.uint8)
            note.seek(0)
            note.truncate()
            note.write(shared._name.encode())
        return shared


class MemoryCache:
    """An image of `size` bytes that fills as they are read."""

    def __init__(self, key: str, size: int, title: str, small_reads: bool = False) -> None:
        self._arguments = key, size, title, small_reads
        record_size = 8 * (size // (64 * lib.FASTIO_CACHE_GRAIN) + 1)
        record_size += -record_size % 64
        try:
            shared = _shared_bytes(key, record_size + size)
        except AllocationError as error:
            raise AllocationError(f"{title} is too large for cache='memory': {error}") from None
        except OSError as error:
            raise FastioError(f"cannot set up cache='memory' for {title}: {error}") from None
        if small_reads:
            use_huge_pages(shared.array)
        start, cache = address(shared.array), ffi.new("fastio_cache *")
        cache.known = ffi.cast("uint64_t *", start)
        cache.data, cache.size = ffi.cast("uint8_t *", start + record_size), size
        # The memory lasts as long as this pointer, which a call in progress holds.
        self._cache = ffi.gc(cache, lambda _: shared)

    @property
    def image(self) -> Any:
        """The `fastio_cache`, whose `data` stays valid for as long as this is held."""
        return self._cache

    def release(self) -> None:
        self._cache = ffi.new("fastio_cache *")  # of no size, so it holds nothing

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def read(self, ranges: np.ndarray) -> np.ndarray:
        """Fill the ranges that are here and have a `dest`. Returns the places of those not here."""
        missing = np.empty(len(ranges), np.int64)
        wanted, places = pointer(ranges, "fastio_range"), pointer(missing, "int64_t")
        return missing[: lib.fastio_cache_read(self._cache, wanted, len(ranges), places)]

    def peek(self, ranges: np.ndarray) -> None:
        """Fill ranges with whatever the image holds."""
        wanted, cache = pointer(ranges, "fastio_range"), self._cache
        call(lib.fastio_gather, cache.data, cache.size, wanted, len(ranges))

    def keep(self, ranges: np.ndarray, mark: bool = True) -> None:
        lib.fastio_cache_keep(self._cache, pointer(ranges, "fastio_range"), len(ranges), mark)


class CachedStore(Layer):
    def __init__(self, inner: Store, key: str, samples: int) -> None:
        super().__init__(inner)
        small_reads = inner.size < samples * _SMALL_SAMPLE
        self._cache = MemoryCache(key, inner.size, inner.name, small_reads)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        if checksums is None:
            return self.inner.read(ranges, None)
        self._read_missing(ranges, self.inner.read, checksums)

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        self._read_missing(ranges, self.inner.read_blocks, checksums, seeds)

    def _read_missing(
        self, ranges: np.ndarray, read: Callable[..., None], *checks: np.ndarray
    ) -> None:
        if not len(missing := self._cache.read(ranges)):
            return
        rest = ranges[missing]
        try:
            read(rest, *(values.reshape(-1)[missing] for values in checks))
        except NativeError as error:
            error.item = int(missing[error.item])
            raise
        self._cache.keep(rest)

    def image_with(self, ranges: np.ndarray) -> Any:
        image = self._cache.image  # taken first, in case it is released meanwhile
        return None if len(self._cache.read(ranges)) else image

    def read_rows_at(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        # Rows share grains, so they are not marked: one that is not here fails its own checksum.
        ranges = row_ranges(offsets, rows)
        try:
            self._cache.peek(ranges)
            check_rows(rows, seeds)
        except NativeError:
            self.inner.read_rows_at(offsets, seeds, rows)
            self._cache.keep(ranges, mark=False)

    def lacks(self, ranges: np.ndarray) -> np.ndarray:
        return self._cache.read(ranges)

    @property
    def uncached(self) -> Store:
        return self.inner

    def leave_memory(self) -> None:
        self._cache.release()

    def around(self, wrap: Callable[[Store], Store]) -> Store:
        view = copy.copy(self)
        view.inner = wrap(self.inner)
        return view
