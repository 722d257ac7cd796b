"""Making a column from chosen rows of others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import among_rows
from .._native import address, call, lib, pointer
from .._system.buffers import scratch
from .columns import (
    Column,
    Deferred,
    flat,
    from_flat,
    places_in,
    resolve,
    scatter,
    shapes_of,
    starts_of,
)
from .contents import RANGE
from .regions import Addressable, Copies, Regions, from_memory


class Piece(NamedTuple):
    column: Any
    rows: np.ndarray
    places: np.ndarray  # where those rows go


def gather(pieces: Sequence[Piece]) -> Column:
    """The pieces hold one kind of value, and their places cover the result.

    Undecoded images and sounds stay undecoded, so that later steps can still be fused.
    """
    order = np.concatenate([piece.places for piece in pieces]).argsort()
    if isinstance(pieces[0].column, list):
        values = [column[row] for column, rows, _ in pieces for row in rows.tolist()]
        return [values[number] for number in order.tolist()]
    if isinstance(first := pieces[0].column, Deferred):
        if (deferred := first.gathered([piece[:2] for piece in pieces], order)) is not None:
            return deferred
    pieces = [piece._replace(column=resolve(piece.column)) for piece in pieces]
    dtype = pieces[0].column.dtype
    shapes = np.concatenate([shapes_of(column)[rows] for column, rows, _ in pieces])[order]
    sizes = shapes.prod(axis=1) * dtype.itemsize
    data = scratch(int(sizes.sum()) // dtype.itemsize, dtype)
    for column, rows, places in pieces:
        source = np.ascontiguousarray(flat(column).astype(dtype, casting="no", copy=False))
        ranges = np.empty(len(rows), RANGE)
        ranges["offset"] = starts_of(shapes_of(column).prod(axis=1))[rows] * dtype.itemsize
        ranges["size"], ranges["dest"] = sizes[places], address(data) + starts_of(sizes)[places]
        table = pointer(ranges, "fastio_range")
        call(lib.fastio_gather, pointer(source), source.nbytes, table, len(ranges))
    return from_flat(data, shapes)


def _regions_of(column: Any) -> Regions:
    if isinstance(column, Addressable) and not (regions := column.regions()).padding:
        return regions
    data, shapes = np.ascontiguousarray(flat(arrays := resolve(column))), shapes_of(arrays)
    return Regions.whole(from_memory(places_in(data, shapes), data), data.dtype, shapes)


class Interleaved(Addressable):
    """All the rows of several columns, each of which still does its own work when that is due.

    `parts` pairs each column with the places of its rows, which together cover the result.
    """

    def __init__(self, parts: Sequence[tuple[Any, np.ndarray]]) -> None:
        self._parts = parts
        self._order = np.concatenate([places for _, places in parts]).argsort()
        self.stage = next(column.stage for column, _ in parts if isinstance(column, Deferred))
        assert all(column.dtype == self.dtype for column, _ in parts)

    def _in_order(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(np.concatenate(values)[self._order])

    @property
    def shapes(self) -> np.ndarray:
        return self._in_order([shapes_of(column) for column, _ in self._parts])

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._parts[0][0].dtype
        return dtype

    def write(self, out: np.ndarray) -> None:
        self.scatter(places_in(out, self.shapes))

    def scatter(self, dests: np.ndarray) -> None:
        for column, places in self._parts:
            with among_rows(places):
                scatter(column, dests[places])

    def regions(self) -> Regions:
        each = []
        for column, places in self._parts:
            with among_rows(places):
                each.append(_regions_of(column))

        def fetch(copies: Copies) -> None:
            for regions, (_, places) in zip(each, self._parts, strict=True):
                with among_rows(places):
                    regions.fetch(copies.of(places))

        swapped = self._in_order(
            [np.zeros(len(r.offsets), bool) if r.swapped is None else r.swapped for r in each]
        )
        views = zip(*((r.offsets, r.lengths, r.steps) for r in each), strict=True)
        offsets, lengths, steps = map(self._in_order, views)
        any_swapped = swapped if swapped.any() else None
        return Regions(fetch, self.dtype, offsets, lengths, steps, any_swapped, stage=self.stage)
