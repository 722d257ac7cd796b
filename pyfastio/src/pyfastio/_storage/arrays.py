"""Raw arrays in a store, which are read whole or by the blocks that a region touches."""

from collections.abc import Callable

import numpy as np

from .._base.errors import RowError, among_rows, require
from .._data.columns import starts_of
from .._data.contents import RANGE
from .._data.regions import Addressable, Copies, Regions, from_memory
from .._native import NativeError, address, ffi, lib, pointer
from .._system.buffers import scratch
from .._system.checksum import BLOCK_SIZE
from .parts import fetch_parts, read_parts
from .store import Parts, Store

# Blocks are fetched about this many at a time: what stays in cache, or for a remote store what
# keeps many requests under way.
_LOCAL_AT_ONCE, _REMOTE_AT_ONCE = 128, 4096


def _read_by_blocks(store: Store, payloads: Parts, tables: Parts, copies: Copies) -> None:
    counts = -(-payloads.sizes // BLOCK_SIZE)
    require(tables.sizes == 8 * counts, "its block checksums do not fit its size")
    checksums = np.empty(int(counts.sum()), "<u8")
    read_parts(store, tables, address(checksums) + starts_of(tables.sizes))
    # The rows' blocks are numbered end to end, as their checksums now lie.
    firsts = starts_of(counts)
    copies = copies.shifted(firsts * BLOCK_SIZE)
    marks = np.zeros(len(checksums), np.uint8)
    lib.fastio_mark_blocks(copies.native(), BLOCK_SIZE, pointer(marks, "uint8_t"))
    needed = marks.view(bool).nonzero()[0]
    rows = firsts.searchsorted(needed, "right") - 1
    numbers = needed - firsts[rows]
    ranges = np.zeros(len(needed), RANGE)
    ranges["offset"] = payloads.offsets[rows] + numbers * BLOCK_SIZE
    ranges["size"] = np.minimum(payloads.sizes[rows] - numbers * BLOCK_SIZE, BLOCK_SIZE)
    addresses = np.empty(len(marks), np.int64)
    table = pointer(addresses, "int64_t")
    if (image := store.image_with(ranges)) is not None:
        addresses[needed] = int(ffi.cast("uintptr_t", image.data)) + ranges["offset"]
        lib.fastio_copy_from_blocks(copies.native(), BLOCK_SIZE, table)
        return
    checksums = checksums[needed]
    bounds = np.append(needed.searchsorted(firsts), len(needed))
    at_once = _REMOTE_AT_ONCE if store.remote else _LOCAL_AT_ONCE
    cuts = np.unique(bounds[:-1] // at_once, return_index=True)[1].tolist()
    for first, end in zip(cuts, [*cuts[1:], len(firsts)], strict=True):
        own = slice(bounds[first], bounds[end])
        arena = scratch(len(needed[own]) * BLOCK_SIZE, np.dtype(np.uint8))
        places = address(arena) + np.arange(0, len(arena), BLOCK_SIZE)
        ranges["dest"][own] = addresses[needed[own]] = places
        try:
            store.read_blocks(ranges[own], checksums[own], numbers[own])
        except NativeError as error:
            cause = store.cause(error, int(ranges["offset"][own][error.item]))
            raise RowError(int(rows[own][error.item]), cause) from None
        lib.fastio_copy_from_blocks(copies.of(slice(first, end)).native(), BLOCK_SIZE, table)
        del arena  # for the next group to use


def read_regions(store: Store, payloads: Parts, tables: Parts | None, copies: Copies) -> None:
    """`tables` are the block checksums. A payload without them can only be checked whole."""
    blocked = np.zeros(len(payloads.sizes), bool) if tables is None else tables.sizes > 0
    if len(rows := (~blocked).nonzero()[0]):
        with among_rows(rows):
            (whole,) = fetch_parts(store, [payloads.of(rows)])
        from_memory(whole.addresses, whole.owners)(copies.of(rows))
    if tables is not None and len(rows := blocked.nonzero()[0]):
        with among_rows(rows):
            _read_by_blocks(store, payloads.of(rows), tables.of(rows), copies.of(rows))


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
        assert self._parts.sizes.sum() == out.nbytes
        self.scatter(address(out) + starts_of(self._parts.sizes))

    def scatter(self, dests: np.ndarray) -> None:
        read_parts(self._store, self._parts, dests)

    def _fetch(self, copies: Copies) -> None:
        read_regions(self._store, self._parts, self._tables(), copies)

    def regions(self) -> Regions:
        return Regions.whole(self._fetch, self._dtype, self._shapes)
