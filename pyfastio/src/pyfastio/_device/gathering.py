"""Making a column on a device from parts of others, which the host chooses."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._data.columns import starts_of
from .._data.gather import Piece
from .columns import Tensors
from .devices import import_torch
from .pixel_types import movable

# The number of a flat tensor, and the start and the end of a part of it.
Span = tuple[int, int, int]


def joined(sources: Sequence[Any], spans: Iterable[Span]) -> Any:
    """Parts of flat tensors, back to back. CUDA copies dozens of them in one launch."""
    runs = [[0, 0, 0]]
    for source, start, end in spans:
        if runs[-1][::2] == [source, start]:
            runs[-1][2] = end
        else:
            runs.append([source, start, end])
    bits, dtype = [movable(source) for source in sources], sources[0].dtype
    return import_torch().cat([bits[source][start:end] for source, start, end in runs]).view(dtype)


def spans_of(source: int, starts: np.ndarray, sizes: np.ndarray) -> list[Span]:
    return [
        (source, *ends) for ends in zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
    ]


def gather_tensors(pieces: Sequence[Piece]) -> Tensors:
    """Build a column on the device from chosen rows of others, as `gather` does on the host."""
    order = np.concatenate([piece.places for piece in pieces]).argsort()
    spans = []
    for number, (column, rows, _) in enumerate(pieces):
        sizes = column.shapes.prod(axis=1)
        spans += spans_of(number, starts_of(sizes)[rows], sizes[rows])
    data = joined([piece.column.flat() for piece in pieces], (spans[i] for i in order.tolist()))
    return Tensors(data, np.concatenate([column.shapes[rows] for column, rows, _ in pieces])[order])


def keep_tensor_items(column: Tensors, keep: np.ndarray) -> Tensors:
    """Drop the per-box entries whose `keep` is false, as `keep_items` does on the host."""
    shapes = column.shapes
    row_of_item = np.arange(len(shapes)).repeat(shapes[:, 0])
    sizes = shapes[:, 1:].prod(axis=1)[row_of_item]
    shapes[:, 0] = np.bincount(row_of_item[keep], minlength=len(shapes))
    spans = spans_of(0, starts_of(sizes)[keep], sizes[keep])
    return Tensors(joined([column.flat()], spans), shapes)
