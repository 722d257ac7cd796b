"""Reading regions of raw arrays, by the blocks that they touch."""

import numpy as np

from .._base.errors import among_rows
from .._data.columns import starts_of
from .._data.regions import Copies, from_memory
from .._native import NativeError, address, ffi, lib, pointer
from .._sources.packed.layout import BLOCK_SIZE
from .._system.buffers import scratch
from .parts import Parts, read_arena, require, row_error
from .store import RANGE, Store

# Blocks are fetched about this many at a time: what stays in cache, or for a remote store what
# keeps many requests under way.
_AT_ONCE = {False: 128, True: 4096}


def _of(parts: Parts, rows: np.ndarray) -> Parts:
    return Parts(*(column[rows] for column in parts))


def _read_by_blocks(store: Store, payloads: Parts, tables: Parts, copies: Copies) -> None:
    counts = -(-payloads.sizes // BLOCK_SIZE)
    require(tables.sizes == 8 * counts, "its block checksums do not fit its size")
    checksums = read_arena(store, [tables])[0].view("<u8")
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
    cuts = np.unique(bounds[:-1] // _AT_ONCE[store.remote], return_index=True)[1].tolist()
    for first, end in zip(cuts, [*cuts[1:], len(firsts)], strict=True):
        own = slice(bounds[first], bounds[end])
        arena = scratch(len(needed[own]) * BLOCK_SIZE, np.dtype(np.uint8))
        places = address(arena) + np.arange(0, len(arena), BLOCK_SIZE)
        ranges["dest"][own] = addresses[needed[own]] = places
        try:
            store.read_blocks(ranges[own], checksums[own], numbers[own])
        except NativeError as error:
            raise row_error(error, int(rows[own][error.item]), "the data") from None
        lib.fastio_copy_from_blocks(copies.of(slice(first, end)).native(), BLOCK_SIZE, table)
        del arena  # for the next group to use


def read_regions(store: Store, payloads: Parts, tables: Parts | None, copies: Copies) -> None:
    """`tables` are the block checksums. A payload without them can only be checked whole."""
    blocked = np.zeros(len(payloads.sizes), bool) if tables is None else tables.sizes > 0
    if len(rows := (~blocked).nonzero()[0]):
        with among_rows(rows):
            arena, addresses = read_arena(store, [_of(payloads, rows)])
        from_memory(addresses[:, 0], arena)(copies.of(rows))
    if tables is not None and len(rows := blocked.nonzero()[0]):
        with among_rows(rows):
            _read_by_blocks(store, _of(payloads, rows), _of(tables, rows), copies.of(rows))
