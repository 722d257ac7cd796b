"""Antialiased resizing of float images, with Pillow's filters."""

import math
from typing import Any

import numpy as np

from .compile import helper
from .links import Sheet, chained


@helper
def _lanczos(distance: float) -> float:
    """As in libfastio's taps.c: a series stands for the sine, which differs between platforms."""
    square, sinc = distance * distance * (math.pi * math.pi / 9), 1.0
    for term in range(24, 0, -2):
        sinc = 1 - sinc * (square * (1 / (term * (term + 1))))
    return sinc * sinc * (1 - 4 / 3 * square * sinc * sinc) if distance < 3 else 0.0


@helper
def _filter(distance: float, lobes: int) -> float:
    if lobes == 1:
        return max(1 - distance, 0.0)
    if lobes == 3:
        return _lanczos(distance)
    if distance < 1:
        return (1.5 * distance - 2.5) * distance**2 + 1
    return ((-0.5 * distance + 2.5) * distance - 4) * distance + 2 if distance < 2 else 0.0


@helper
def _taps(before: int, after: int, lobes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each output index: its first source index and how many follow, and their weights."""
    stretch = max(before / after, 1.0)
    reach = stretch * lobes
    spans, weights = np.empty((after, 2), np.int64), np.empty((after, int(2 * reach) + 1))
    for index in range(after):
        centre = (index + 0.5) * before / after
        lowest = math.floor(centre - reach + 0.5)
        first, total = max(lowest, 0), 0.0
        count = min(lowest + weights.shape[1], before) - first
        for tap in range(count):
            weights[index, tap] = _filter(abs(first + tap + 0.5 - centre) / stretch, lobes)
            total += weights[index, tap]
        for tap in range(count):
            weights[index, tap] /= total
        spans[index, 0], spans[index, 1] = first, count
    return spans, weights


@chained
def resample(pixels: Any, result: Any, sheet: Sheet, settings: Any, constants: Any) -> None:
    """Change the width or the height, never both. The one setting is the filter's lobes."""
    height, width, out_height, out_width, _ = sheet
    number, lobes = result.dtype.type, settings[0]
    channels = len(result) // (out_height * out_width)
    length, out_length = width * channels, out_width * channels
    if height != out_height:
        spans, weights = _taps(height, out_height, lobes)
        for y in range(out_height):
            total = result[y * length :]
            for i in range(length):
                total[i] = 0
            for tap in range(spans[y, 1]):
                line, weight = pixels[(spans[y, 0] + tap) * length :], number(weights[y, tap])
                for i in range(length):
                    total[i] += line[i] * weight
    elif width != out_width:
        spans, weights = _taps(width, out_width, lobes)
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
