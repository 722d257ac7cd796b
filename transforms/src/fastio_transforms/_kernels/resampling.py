"""Antialiased resizing of float images, with Pillow's filters."""

import math
from typing import Any

import numpy as np

from .compile import helper
from .links import Sheet, chained


@helper
def _filter(distance: float, cubic: bool) -> float:
    if not cubic:
        return max(1 - distance, 0.0)
    if distance < 1:
        return (1.5 * distance - 2.5) * distance**2 + 1
    return ((-0.5 * distance + 2.5) * distance - 4) * distance + 2 if distance < 2 else 0.0


@helper
def _taps(before: int, after: int, cubic: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each output index: its first source index and how many follow, and their weights."""
    stretch = max(before / after, 1.0)
    reach = stretch * (2 if cubic else 1)
    spans, weights = np.empty((after, 2), np.int64), np.empty((after, int(2 * reach) + 1))
    for index in range(after):
        centre = (index + 0.5) * before / after
        lowest = math.floor(centre - reach + 0.5)
        first, total = max(lowest, 0), 0.0
        count = min(lowest + weights.shape[1], before) - first
        for tap in range(count):
            weights[index, tap] = _filter(abs(first + tap + 0.5 - centre) / stretch, cubic)
            total += weights[index, tap]
        for tap in range(count):
            weights[index, tap] /= total
        spans[index, 0], spans[index, 1] = first, count
    return spans, weights


@chained
def resample(pixels: Any, result: Any, sheet: Sheet, settings: Any, constants: Any) -> None:
    """Change the width or the height, never both. The one constant is 1 for bicubic."""
    height, width, out_height, out_width, _ = sheet
    number, cubic = result.dtype.type, constants[0] != 0
    channels = len(result) // (out_height * out_width)
    length, out_length = width * channels, out_width * channels
    if height != out_height:
        spans, weights = _taps(height, out_height, cubic)
        for y in range(out_height):
            total = result[y * length :]
            for i in range(length):
                total[i] = 0
            for tap in range(spans[y, 1]):
                line, weight = pixels[(spans[y, 0] + tap) * length :], number(weights[y, tap])
                for i in range(length):
                    total[i] += line[i] * weight
    elif width != out_width:
        spans, weights = _taps(width, out_width, cubic)
        for y in range(height):
            for x in range(out_width):
                for channel in range(channels):
                    origin, value = y * length + spans[x, 0] * channels + channel, number(0)
                    for tap in range(spans[x, 1]):
                        pixel = pixels[np.uint64(origin + tap * channels)]
                        value += pixel * number(weights[x, tap])
                    result[np.uint64(y * out_length + x * channels + channel)] = value
    else:
        for i in range(height * length):
            result[i] = pixels[i]
