"""One column from those that several readers gave for a chunk, with nothing decoded or read yet."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import among_rows
from ..._data.columns import Column, Deferred, resolve
from ..._data.gather import Interleaved, Piece, gather
from ..._media.image.column import Images
from ..._media.image.mask_runs import MaskRuns
from ..._media.image.png_webp import MaskFiles

# A column, and the places in the chunk of all its rows.
Placed = tuple[Any, np.ndarray]


def _as_images(column: Any, places: np.ndarray) -> Placed:
    with among_rows(places):
        return column if isinstance(column, Images) else Images.from_pixels(resolve(column)), places


def _mask_runs(columns: Sequence[MaskRuns], order: np.ndarray) -> MaskRuns:
    files = [file for column in columns for file in column.files]
    return MaskRuns([files[row] for row in order.tolist()], columns[0].dtype)


def _still_fusable(parts: Sequence[Placed]) -> Deferred | None:
    columns = [column for column, _ in parts]
    order = np.concatenate([places for _, places in parts]).argsort()
    if all(isinstance(column, MaskRuns) for column in columns):
        return _mask_runs(columns, order)
    if all(isinstance(column, MaskFiles) for column in columns):
        labels = _still_fusable([(column._labels, places) for column, places in parts])
        return MaskFiles(labels, columns[0].dtype) if isinstance(labels, Images) else None
    if not isinstance(first := columns[0], Deferred):
        return None
    return first.gathered([(column, np.arange(len(places))) for column, places in parts], order)


def interleaved(parts: Sequence[Placed]) -> Column:
    """The parts hold one kind of value, and their places cover the result."""
    if len(parts) == 1:
        column: Column = parts[0][0]
        return column
    if any(isinstance(column, Images) for column, _ in parts):
        parts = [_as_images(*part) for part in parts]
    if any(isinstance(column, Deferred) for column, _ in parts):
        return _still_fusable(parts) or Interleaved(parts)
    return gather([Piece(column, np.arange(len(places)), places) for column, places in parts])
