"""Checked reads from wherever a packed file's bytes are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import NativeError, address, call, lib, pointer, struct_dtype
from .._system.file import File

RANGE = struct_dtype("fastio_range")


def row_ranges(offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    ranges = np.empty(len(rows), RANGE)
    ranges["offset"], ranges["size"] = offsets, rows.itemsize
    ranges["dest"] = np.arange(0, rows.nbytes, rows.itemsize) + address(rows)
    return ranges


def check_rows(rows: np.ndarray, seeds: np.ndarray) -> None:
    call(
        lib.fastio_check_rows, pointer(rows), rows.itemsize, 0, pointer(seeds, "int64_t"), len(rows)
    )


def check_ranges(ranges: np.ndarray, checksums: np.ndarray | None) -> None:
    if checksums is not None:
        expected = pointer(checksums, "uint64_t")
        call(lib.fastio_check_ranges, pointer(ranges, "fastio_range"), expected, len(ranges))


def check_blocks(ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
    expected = pointer(checksums, "uint64_t"), pointer(seeds, "uint64_t")
    call(lib.fastio_check_seeded, pointer(ranges, "fastio_range"), *expected, len(ranges))


class Store(ABC):
    """One file, or several that lie end to end in one range of offsets.

    Reading methods raise NativeError, whose `item` is the range or row that failed, or DataError
    where no one sample is to blame.
    """

    name: str
    size: int
    starts = np.zeros(1, np.int64)  # of the files; no read crosses one
    remote = False
    lends = False

    @abstractmethod
    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        """Fill each `fastio_range`, and check it if there are checksums."""

    def read_rows(self, table_offset: int, seed: int, ids: np.ndarray, rows: np.ndarray) -> None:
        """Fill `rows` with checked rows of a table."""
        seeds = ids.view(np.uint64) + np.uint64(seed)
        self.read_rows_at(ids * rows.itemsize + table_offset, seeds, rows)

    def read_rows_at(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        self.read(row_ranges(offsets, rows), None)
        check_rows(rows, seeds)

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        """`read` for blocks of payloads, whose checksums have seeds."""
        self.read(ranges, None)
        check_blocks(ranges, checksums, seeds)

    def lend(self, ranges: np.ndarray, checksums: np.ndarray) -> list[np.ndarray] | None:
        """If all are in memory and sound, point each `dest` there, and return what holds them."""
        return None

    def image_with(self, ranges: np.ndarray) -> Any:
        """A `fastio_cache` that holds all these ranges, which have no `dest`, or else None."""
        return None

    def read_bytes(self, offset: int, size: int) -> np.ndarray:
        """Unchecked bytes."""
        data = np.empty(size, np.uint8)
        self.read(np.array([(offset, size, data.ctypes.data)], RANGE), None)
        return data

    def lacks(self, ranges: np.ndarray) -> np.ndarray:
        """The places of the ranges that are not in memory already."""
        return np.arange(len(ranges))

    @property
    def uncached(self) -> "Store":
        """The storage behind a memory cache."""
        return self

    def leave_memory(self) -> None:  # noqa: B027
        """Give up a memory cache."""

    def around(self, wrap: Callable[["Store"], "Store"]) -> "Store":
        """This store with a layer put between its cache, if any, and the storage."""
        return wrap(self)

    def sparing(self, spare: int) -> "Store":
        """A view whose reads may each take `spare` bytes too many, to save requests."""
        return self

    def pin(self, digests: Sequence[int]) -> None:  # noqa: B027
        """Learn the digest that each file had when it was opened."""

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise DataError if others have replaced the data, where that is cheap to find out."""

    @abstractmethod
    def close(self) -> None: ...


class Layer(Store):
    """A store in front of another."""

    def __init__(self, inner: Store) -> None:
        self.inner = inner
        self.name, self.size, self.starts = inner.name, inner.size, inner.starts
        self.remote = inner.remote

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        try:
            super().read_blocks(ranges, checksums, seeds)
        except NativeError:
            self.inner.read_blocks(ranges, checksums, seeds)  # which finds out the cause

    def check_unchanged(self) -> None:
        self.inner.check_unchanged()

    def close(self) -> None:
        self.inner.close()


class LocalStore(Store):
    def __init__(self, path: str) -> None:
        self._file = File(path)
        self.name = path
        self.size = self._file.size

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name,)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        table = pointer(ranges, "fastio_range")
        if checksums is None:
            self._file._call(lib.fastio_pread_batch, table, len(ranges))
        else:
            expected = pointer(checksums, "uint64_t")
            self._file._call(lib.fastio_read_checked, table, expected, len(ranges))

    def read_rows(self, table_offset: int, seed: int, ids: np.ndarray, rows: np.ndarray) -> None:
        wanted = pointer(ids, "int64_t")
        self._file._call(
            lib.fastio_read_rows, table_offset, rows.itemsize, seed, wanted, len(ids), pointer(rows)
        )

    def close(self) -> None:
        self._file.close()
