"""Moves and scales in numpy, for what libfastio leaves out: masks, floats, padding crops."""

import numpy as np

from .columns import Arrays, from_samples
from .moves import Crop, Flip, Move, Resize, Scale


def move_pixels(column: Arrays, move: Move, row_axis: int) -> Arrays:
    """`row_axis` is where a sample has its rows; its columns come next."""
    moved = []
    for row, sample in enumerate(column):
        upright = np.moveaxis(sample, (row_axis, row_axis + 1), (0, 1))
        if isinstance(move, Crop):
            upright = _crop(upright, *(int(values[row]) for values in move))
        elif isinstance(move, Flip):
            upright = upright[:: -1 if move.y[row] else 1, :: -1 if move.x[row] else 1]
        else:
            assert move.filter == "nearest"  # operations bring a kernel for other filters
            upright = nearest(upright.swapaxes(0, 1), int(move.width[row]))
            upright = nearest(upright.swapaxes(0, 1), int(move.height[row]))
        moved.append(np.moveaxis(upright, (0, 1), (row_axis, row_axis + 1)))
    return from_samples(moved)


def nearest_window(column: Arrays, resize: Resize, crop: Crop, row_axis: int) -> Arrays:
    """What a crop inside a nearest-neighbour resize would give, without making the rest of it."""
    windows = []
    for row, sample in enumerate(column):
        sides = (crop.top, crop.height, resize.height), (crop.left, crop.width, resize.width)
        picked = [
            _nearest_places(np.arange(kept[row]) + first[row], sample.shape[axis], int(length[row]))
            for axis, (first, kept, length) in enumerate(sides, row_axis)
        ]
        windows.append(sample[(slice(None),) * row_axis + np.ix_(*picked)])
    return from_samples(windows)


def _crop(pixels: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    result = np.zeros((height, width, *pixels.shape[2:]), pixels.dtype)
    seen = pixels[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    result[max(-top, 0) :, max(-left, 0) :][: seen.shape[0], : seen.shape[1]] = seen
    return result


def _nearest_places(places: np.ndarray, old_length: int, length: int) -> np.ndarray:
    return np.asarray((2 * places + 1) * old_length // (2 * length))


def nearest(pixels: np.ndarray, length: int) -> np.ndarray:
    """Resize the first axis."""
    return np.asarray(pixels[_nearest_places(np.arange(length), len(pixels), length)])


def scale_pixels(column: Arrays, scale: Scale, planar: bool) -> Arrays:
    """The arithmetic of libfastio's kernel. `planar` is the input's layout."""
    scaled = []
    for sample in column:
        values = np.moveaxis(sample, 0, -1) if planar else sample
        values = (values.astype(np.float32) * scale.scale + scale.bias).astype(scale.dtype)
        scaled.append(np.moveaxis(values, -1, 0) if scale.planar else values)
    return from_samples(scaled)
