"""Making a column from chosen rows of others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._native import address, call, lib, pointer
from .._system.buffers import scratch
from .columns import Column, Deferred, flat, from_flat, resolve, shapes_of, starts_of
from .contents import RANGE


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
