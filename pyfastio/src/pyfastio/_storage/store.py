"""A store gives the bytes of some files, and knows nothing of their format. Layers wrap a store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._data.columns import starts_of
from .._data.contents import RANGE, Contents
from .._native import NativeError, address, call, ffi, lib, pointer
from .._system.buffers import scratch

ALIGNMENT = 16  # Files start on a multiple of this in a store, and so do payloads in a pack.


class Parts(NamedTuple):
    """Where some bytes lie in a store, for each of several rows."""

    offsets: np.ndarray  # int64
    sizes: np.ndarray  # int64
    checksums: np.ndarray | None = None  # uint64

    def of(self, rows: np.ndarray | slice) -> "Parts":
        checksums = None if self.checksums is None else self.checksums[rows]
        return Parts(self.offsets[rows], self.sizes[rows], checksums)

    def ranges(self, dests: np.ndarray | int = 0) -> np.ndarray:
        """A `fastio_range` for each."""
        ranges = np.empty(len(self.sizes), RANGE)
        ranges["offset"], ranges["size"], ranges["dest"] = self.offsets, self.sizes, dests
        return ranges


def row_ranges(offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    ranges = np.empty(len(rows), RANGE)
    ranges["offset"], ranges["size"] = offsets, rows.itemsize
    ranges["dest"] = np.arange(0, rows.nbytes, rows.itemsize) + address(rows)
    return ranges


def check_rows(rows: np.ndarray, seeds: np.ndarray) -> None:
    call(lib.fastio_check_rows, pointer(rows), rows.itemsize, pointer(seeds, "uint64_t"), len(rows))


def checksums_pointer(checksums: np.ndarray | None) -> Any:
    if checksums is None:
        return ffi.NULL
    # One row of a table's column counts as contiguous, and may lie at any address.
    return pointer(np.require(checksums, requirements=["C", "A"]), "uint64_t")


def check_ranges(ranges: np.ndarray, checksums: np.ndarray | None) -> None:
    if checksums is not None:
        expected = checksums_pointer(checksums)
        call(lib.fastio_check_ranges, pointer(ranges, "fastio_range"), expected, len(ranges))


def check_blocks(ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
    expected = pointer(checksums, "uint64_t"), pointer(seeds, "uint64_t")
    call(lib.fastio_check_seeded, pointer(ranges, "fastio_range"), *expected, len(ranges))


@contextmanager
def among_items(items: np.ndarray) -> Iterator[None]:
    """Renumber an error from a read whose item `i` is the caller's item `items[i]`."""
    try:
        yield
    except NativeError as error:
        error.item = int(items[error.item])
        raise


class Store(ABC):
    """Files that lie end to end in one range of offsets, so that an offset also names a file.

    Reading methods raise NativeError, whose `item` is the part that failed, or DataError where no
    one sample is to blame.
    """

    name: str
    starts: np.ndarray  # Each file's offset. No part crosses one.
    sizes: np.ndarray
    remote = False
    whole_files = False  # Whether every part is a whole file, whose size only reading it tells.
    checksummed = True  # Whether the parts of samples come with checksums.
    digests: Sequence[int] = ()  # A number for each file that tells its contents from any other's.
    # What is said of a part whose checksum does not match, by the number of its file.
    mismatch: Callable[[int], str] | None = None
    pace: Any = ffi.NULL  # A local store's `fastio_pace`.

    def _lay_out(self, name: str, sizes: Sequence[int]) -> None:
        self.name, self.sizes = name, np.array(sizes, np.int64)
        self.starts = starts_of(self.sizes + -self.sizes % ALIGNMENT)

    @property
    def size(self) -> int:
        return int(self.starts[-1] + self.sizes[-1])

    def files_of(self, offsets: np.ndarray) -> np.ndarray:
        """The number of the file that each offset lies in."""
        return self.starts.searchsorted(offsets, "right") - 1

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        """Fill each `fastio_range`, and check it if there are checksums."""
        raise NotImplementedError(f"{self.name} gives only whole files")

    def fetch(self, parts: Parts) -> Contents:
        """The parts' bytes, checked, in whatever memory suits the store."""
        arena = scratch(int(parts.sizes.sum()), np.dtype(np.uint8))
        ranges = parts.ranges(address(arena) + starts_of(parts.sizes))
        self.read(ranges, parts.checksums)
        return Contents(ranges["dest"], ranges["size"], [arena])

    def lend(self, parts: Parts) -> Contents | None:
        """The contents of parts that have no checksums, if a layer keeps them all in memory.

        Otherwise the result is None, and the caller may do better to read only a region of each.
        """
        return None

    def read_bytes(self, offset: int, size: int) -> np.ndarray:
        """Read bytes that have no checksum."""
        data = np.empty(size, np.uint8)
        self.read(np.array([(offset, size, data.ctypes.data)], RANGE), None)
        return data

    def read_rows(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        """Fill `rows` with rows of a table, each of which ends with its own seeded checksum."""
        self.read(row_ranges(offsets, rows), None)
        check_rows(rows, seeds)

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        """`read` for blocks of payloads, whose checksums have seeds."""
        self.read(ranges, None)
        check_blocks(ranges, checksums, seeds)

    def image_with(self, ranges: np.ndarray) -> Any:
        """A `fastio_cache` that holds all these ranges, which have no `dest`, or else None."""
        return None

    def needed(self, parts: Parts) -> Parts:
        """What storage would be asked for if `parts` were read now. The others have no size."""
        return parts

    def survey(self) -> tuple[bytes, np.ndarray]:
        """What tells these files from any others on the machine, and each one's size."""
        return np.array(self.digests, np.uint64).tobytes() + self.sizes.tobytes(), self.sizes

    def originals(self) -> np.ndarray:
        """For each file, the number of the first that is the same file."""
        return np.arange(len(self.sizes))

    def cause(self, error: NativeError, offset: int, what: str = "the data") -> str:
        """A failure to read the part at `offset`, as a message about a sample gives it."""
        if error.status == lib.FASTIO_ERROR_CORRUPT:
            if self.mismatch:
                return self.mismatch(int(self.files_of(np.array(offset))))
            return f"{what} is damaged: its checksum does not match"
        return f"cannot read {what}: {error}"

    @property
    def base(self) -> "Store":
        """The storage behind every layer."""
        return self

    def around(self, wrap: Callable[["Store"], "Store"]) -> "Store":
        """This store with a layer put between its memory cache, if any, and the storage."""
        return wrap(self)

    def sparing(self, spare: int) -> "Store":
        """A view whose reads may each take `spare` bytes too many, to save requests."""
        return self

    def second_opinions(self) -> Sequence["Store"]:
        """Views to try in turn for bytes that fail a format's own check. Each downloads anew."""
        return ()

    def joins(self, other: "Store") -> bool:
        """Whether `joined` takes the two together."""
        return False

    def joined(self, name: str, others: Sequence["Store"]) -> "Store":
        """One store of these files and then the others'. It works while they all stay open."""
        raise NotImplementedError

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise DataError if others have replaced the data, where that is cheap to find out."""

    @abstractmethod
    def close(self) -> None: ...


class Layer(Store):
    """A store in front of another, which serves what it can out of memory."""

    def __init__(self, inner: Store) -> None:
        self.inner = inner
        self.name, self.starts, self.sizes = inner.name, inner.starts, inner.sizes
        self.remote, self.whole_files = inner.remote, inner.whole_files
        self.checksummed = inner.checksummed

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        try:
            super().read_blocks(ranges, checksums, seeds)
        except NativeError:
            self.inner.read_blocks(ranges, checksums, seeds)  # This finds out the cause.

    def cause(self, error: NativeError, offset: int, what: str = "the data") -> str:
        return self.inner.cause(error, offset, what)

    @property
    def base(self) -> Store:
        return self.inner.base

    def close(self) -> None:
        self.inner.close()
