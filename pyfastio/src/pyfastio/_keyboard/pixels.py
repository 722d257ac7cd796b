"""Turning an image's values, of any dtype and scale, into bytes for a screen."""

import numpy as np

from .._pipeline.levels import Levels

_STRAYS = 0.02  # The share of values that noise or a filter may have pushed out of their range.


def _white(pixels: np.ndarray) -> float | None:
    """The top of the range that floats seem to have, if it is one of the two usual ones."""
    for white in (1, 255):
        if (abs(pixels / white - 0.5) > 0.55).mean() <= _STRAYS:
            # Standardised values are small too, but many are negative.
            return white if white == 1 or pixels.mean() > 2 else None
    return None


def _own_range(pixels: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value, but for any far from the rest, such as a mark for no data.

    Each distinct value counts once, since such a mark may cover most of a tile.
    """
    distinct = np.unique(pixels)
    low, high = np.percentile(distinct, (5, 95))
    near = distinct[(distinct >= low - (high - low)) & (distinct <= high + (high - low))]
    return near[0], near[-1]


def for_a_screen(values: np.ndarray, levels: Levels) -> np.ndarray:
    """Make RGB bytes of the first three channels of `(H, W, C)` values, or grey of the first."""
    shown = np.s_[:, :, :3] if values.shape[2] >= 3 else np.s_[:, :, 0]
    if values.dtype == np.uint8:
        return values[shown]
    pixels = (values.real.astype(np.float64) * levels.gain + levels.offset)[shown]
    pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    if not levels.are_bytes:
        if values.dtype.kind == "f" and (white := _white(pixels)):
            pixels = pixels * (255 / white)
        else:  # Nothing tells its range, so the picture is stretched over its own.
            low, high = _own_range(pixels)
            pixels = (pixels - low) * (255 / (high - low or 1))
    result: np.ndarray = pixels.round().clip(0, 255).astype(np.uint8)
    return result
