"""The stored byte ranges of a chunk's rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import RowError
from .._data.columns import starts_of
from .._data.regions import Addressable, Copies, Regions
from .._native import NativeError, address, lib
from .._system.buffers import scratch
from .store import RANGE, Store


def row_error(error: NativeError, row: int, what: str) -> RowError:
    if error.status == lib.FASTIO_ERROR_CORRUPT:
        return RowError(row, f"{what} is damaged: its checksum does not match")
    return RowError(row, f"cannot read {what}: {error}")


def require(sound: np.ndarray, cause: str) -> None:
    """Checks what a valid checksum does not: that the writer was sane."""
    if not sound.all():
        raise RowError(int(sound.argmin()), cause)


class Parts(NamedTuple):
    """One range per row."""

    offsets: np.ndarray
    sizes: np.ndarray
    checksums: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, prefix: str, limit: int) -> "Parts":
        offsets, sizes = rows[prefix + "offset"], rows[prefix + "size"]
        inside = ((offsets | sizes) >= 0) & (sizes <= limit - offsets)
        require(inside, "the table points outside the file")
        return cls(offsets, sizes, rows[prefix + "checksum"])


def _in_file_order(groups: Sequence[Parts]) -> tuple[np.ndarray, np.ndarray]:
    """Ranges without a `dest`, and their checksums, as `(rows, groups)`."""
    ranges = np.empty((len(groups[0].sizes), len(groups)), RANGE)
    checksums = np.empty(ranges.shape, np.uint64)
    for place, parts in enumerate(groups):
        ranges["offset"][:, place], ranges["size"][:, place], checksums[:, place] = parts
    return ranges, checksums


def read_parts(store: Store, groups: Sequence[Parts], out: np.ndarray) -> np.ndarray:
    """Read into `out` back to back, a row's parts together as they lie in the file.

    Returns their addresses, as `(rows, groups)`.
    """
    ranges, checksums = _in_file_order(groups)
    in_order = ranges.reshape(-1)
    in_order["dest"] = address(out) + starts_of(in_order["size"])
    assert in_order["size"].sum() == out.nbytes
    try:
        store.read(in_order, checksums)
    except NativeError as error:
        raise row_error(error, error.item // len(groups), "the data") from None
    return ranges["dest"]


def read_arena(store: Store, groups: Sequence[Parts]) -> tuple[np.ndarray, np.ndarray]:
    arena = scratch(sum(int(parts.sizes.sum()) for parts in groups), np.dtype(np.uint8))
    return arena, read_parts(store, groups, arena)


def borrow_parts(store: Store, groups: Sequence[Parts]) -> tuple[list[np.ndarray], np.ndarray]:
    """`read_arena` for parts that will only be read, and so may stay where the store has them."""
    if store.lends:
        ranges, checksums = _in_file_order(groups)
        if owners := store.lend(ranges.reshape(-1), checksums):
            return owners, ranges["dest"]
    arena, addresses = read_arena(store, groups)
    return [arena], addresses


def read_each(store: Store, parts: Parts) -> list[bytes]:
    data = read_arena(store, [parts])[0].data
    ends = parts.sizes.cumsum().tolist()
    return [bytes(data[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


class StoredArrays(Addressable):
    """Raw arrays, which are read straight into their place.

    `tables` finds their block checksums, without which a region costs a read of the whole.
    """

    def __init__(
        self,
        store: Store,
        parts: Parts,
        shapes: np.ndarray,
        dtype: np.dtype,
        tables: Callable[[], Parts | None] = lambda: None,
    ) -> None:
        self._tables = tables
        self._store = store
        self._parts = parts
        self._shapes = shapes
        self._dtype = dtype

    @property
    def shapes(self) -> np.ndarray:
        return self._shapes

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    def write(self, out: np.ndarray) -> None:
        read_parts(self._store, [self._parts], out)

    def _fetch(self, copies: Copies) -> None:
        from .arrays import read_regions  # which builds on this module

        read_regions(self._store, self._parts, self._tables(), copies)

    def regions(self) -> Regions:
        return Regions.whole(self._fetch, self._dtype, self._shapes)
