"""Strided regions of arrays, out of a store that has only ranges and pays much for each."""

import numpy as np

from .._base.errors import among_rows
from .._data.regions import Copies, from_memory
from .parts import fetch_parts
from .spans import Spans, changes, firsts_of
from .store import Parts, Store

_LARGEST_GAP = 256 << 10  # It takes about as long to receive as a request takes to make.
_LARGEST_RUN = 8 << 20
_SPARE_PER_RUN = 32 << 10
_BYTES_AT_ONCE = 64 << 20


def _runs(copy: Copies) -> Copies:
    """The copy of one row as several, each of which is worth reading as one range."""
    extent, whole = copy.item_size, True
    for axis in np.abs(copy.axes[0, :, 1]).argsort(kind="stable").tolist():
        length, step, dest_step = copy.axes[0, axis].tolist()
        if length == 1:
            continue
        near = whole and abs(step) - extent <= _LARGEST_GAP
        piece = min(max((_LARGEST_RUN - extent) // abs(step), 0) + 1, length) if near else 1
        extent += (piece - 1) * abs(step)
        if not (whole := piece == length):
            firsts = np.arange(0, length, piece)
            axes = copy.axes.repeat(len(firsts), axis=0)
            axes[:, axis, 0] = np.tile(np.minimum(length - firsts, piece), len(copy.axes))
            offsets = np.add.outer(copy.offsets, firsts * step).reshape(-1)
            dests = np.add.outer(copy.dests, firsts * dest_step).reshape(-1)
            copy = Copies(offsets, dests, axes, copy.item_size)
    return copy


def _extents(copies: Copies) -> Parts:
    """The least range that holds each copy's elements."""
    reaches = (copies.axes[..., 0] - 1) * copies.axes[..., 1]
    sizes = np.abs(reaches).sum(axis=1) + copies.item_size
    return Parts(copies.offsets + np.minimum(reaches, 0).sum(axis=1), sizes)


def _read_runs(store: Store, runs: Copies, rows: np.ndarray) -> None:
    offsets, sizes, _ = _extents(runs)
    spans = Spans.covering(offsets, sizes, store.starts, _SPARE_PER_RUN * len(sizes))
    places = spans.of(offsets)
    with among_rows(rows[np.unique(places, return_index=True)[1]]):
        (held,) = fetch_parts(store, [Parts(spans.starts, spans.ends - spans.starts)])
    from_memory((held.addresses - spans.starts)[places], held.owners)(runs)


def read_strided(store: Store, copies: Copies) -> None:
    """Do copies whose offsets are the store's. Raises RowError."""
    rows = np.flatnonzero(copies.axes[..., 0].all(axis=1))
    is_short = _extents(copies.of(rows)).sizes <= _LARGEST_GAP
    cut = [_runs(copies.of(slice(row, row + 1))) for row in rows[~is_short].tolist()]
    rows = np.append(rows[is_short], rows[~is_short].repeat([len(own.dests) for own in cut]))
    if not len(rows):
        return
    pieces = [copies.of(rows[: is_short.sum()]), *cut]
    offsets, dests, axes = (np.concatenate([piece[n] for piece in pieces]) for n in range(3))
    runs = Copies(offsets, dests, axes, copies.item_size)
    starts, sizes, _ = _extents(runs)
    order = starts.argsort(kind="stable")
    # Runs that overlap, as the rows of a file in Fortran order do, count their bytes once.
    ends = np.maximum.accumulate((starts + sizes)[order])
    totals = np.minimum(np.diff(ends, prepend=0), sizes[order] + _SPARE_PER_RUN).cumsum()
    for own in np.split(order, firsts_of(changes(totals // _BYTES_AT_ONCE))[1:]):
        _read_runs(store, runs.of(own), rows[own])
