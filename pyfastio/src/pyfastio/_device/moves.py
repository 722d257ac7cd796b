"""Crops, flips and resizes of pictures on a device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.columns import starts_of
from .._data.moves import Crop, Flip, Move, Resize, Sizes
from .pixel_types import movable
from .portions import portions
from .resampling import resampled
from .sheets import Sheets

_OUTSIDE = -1
# Given a portion of the sheets, an axis and indices in the result: those in each source.
_Choose = Callable[[slice, int, np.ndarray], np.ndarray]


def moved(sheets: Sheets, move: Move, sizes: Sizes) -> Sheets:
    if isinstance(move, Flip):
        return sheets.flipped(move)
    if isinstance(move, Crop):
        return windowed(sheets, move, sizes, np.zeros((1, sheets.channels), sheets.dtype))
    if (sheets.per_sheet(move.height, move.width) == sheets.sizes).all() and len(sheets.rows):
        return sheets
    return _nearest(sheets, move) if move.filter == "nearest" else resampled(sheets, move)


def _nearest(sheets: Sheets, resize: Resize) -> Sheets:
    after = sheets.per_sheet(resize.height, resize.width)

    def choose(part: slice, axis: int, indices: np.ndarray) -> np.ndarray:
        old, new = sheets.sizes[part, axis, None], after[part, axis, None]
        return np.asarray((2 * indices + 1) * old // (2 * new))

    return _picked(sheets, Sizes(resize.height, resize.width), choose)


def _folded(indices: np.ndarray, lengths: np.ndarray, mode: str) -> np.ndarray:
    """The indices inside the pictures that stand for `indices`."""
    if mode == "constant":
        return np.where((indices >= 0) & (indices < lengths), indices, _OUTSIDE)
    if mode == "edge":
        return np.asarray(indices.clip(0, lengths - 1))
    repeats_edge = mode == "symmetric"
    period = np.maximum(2 * lengths - (0 if repeats_edge else 2), 1)
    indices = indices % period
    inside = np.where(indices < lengths, indices, period - indices - repeats_edge)
    return np.where(lengths > 0, inside, _OUTSIDE)


def windowed(
    sheets: Sheets, crop: Crop, sizes: Sizes, fills: np.ndarray, mode: str = "constant"
) -> Sheets:
    """A crop that may reach outside. `fills` has a pixel for each plane, or one for them all."""
    if not crop.outside(sizes).any():
        return sheets.cropped(crop)
    corners = sheets.per_sheet(crop.top, crop.left)

    def choose(part: slice, axis: int, indices: np.ndarray) -> np.ndarray:
        return _folded(corners[part, axis, None] + indices, sheets.sizes[part, axis, None], mode)

    return _picked(sheets, Sizes(crop.height, crop.width), choose, fills)


def fills_by_sheet(sheets: Sheets, fills: np.ndarray) -> Any:
    """One pixel for each sheet, shaped to broadcast over a block."""
    planes = np.arange(len(sheets.rows)) - starts_of(np.bincount(sheets.rows))[sheets.rows]
    return sheets.device.upload(fills[planes % len(fills)])[:, None, None]


def overlaid(block: Any, chosen: Any, values: Any) -> Any:
    """`block` with `values` in the `chosen` pixels."""
    return movable(values).where(chosen[..., None], movable(block)).view(block.dtype)


def _picked(
    sheets: Sheets, sizes: Sizes, choose: _Choose, fills: np.ndarray | None = None
) -> Sheets:
    after = sheets.per_sheet(*sizes)
    fill = None if fills is None else fills_by_sheet(sheets, fills)

    def draw(part: slice) -> Any:
        ys, xs = (choose(part, axis, np.arange(after[part, axis].max())) for axis in (0, 1))
        block = sheets.picked(part, ys, xs)
        if fill is None:
            return block
        lines, columns = sheets.upload_grid(ys == _OUTSIDE, xs == _OUTSIDE)
        return overlaid(block, lines | columns, fill[part])

    return sheets.redrawn(draw, portions(after, sheets.bytes_to_read), sizes)
