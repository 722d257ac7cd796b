"""Kernels that take weighted sums of pixels, compiled for uint8 or a float type as needed."""

import math
from typing import Any

import numpy as np

from .compile import helper, inlined, kernel
from .links import Sheet, chained

# Dropping the taps below this moves a value by less than a ten-thousandth of its range.
_FAINTEST_TAP = 1e-5


@inlined
def _rounding(out: np.ndarray) -> Any:
    """What to add to a value before storing it, as a store to uint8 truncates."""
    return np.float32(0.5 if out.itemsize == 1 else 0.0)


@helper
def _neighbours(
    first: float, step: float, length: int, indices: np.ndarray, weights: np.ndarray
) -> None:
    """The two source indices around each of evenly spaced places. Outside, a weight is 0."""
    last = length - 1.0
    for i in range(indices.shape[1]):
        place = min(max(first + step * np.int32(i), -1.0), last + 1)
        low = np.floor(place)
        indices[0, i], indices[1, i] = min(max(low, 0.0), last), min(low + 1, last)
        weights[0, i] = low + 1 - place if (low >= 0) & (low <= last) else 0.0
        weights[1, i] = place - low if low < last else 0.0


@inlined
def _interpolate(
    pixels: np.ndarray,
    width: int,
    channels: int,
    across: tuple[np.ndarray, np.ndarray],
    down: tuple[np.ndarray, np.ndarray],
    fill: np.ndarray,
    fade: bool,
    out: np.ndarray,
) -> None:
    (columns, weights_x), (lines, weights_y) = across, down
    half, whole = _rounding(out), np.float32(1)
    for x in range(columns.shape[1]):
        west, east, north, south = (
            weights_x[0, x],
            weights_x[1, x],
            weights_y[0, x],
            weights_y[1, x],
        )
        covered = (west + east) * (north + south) if fade else whole
        north, south = north * covered, south * covered
        left, right = columns[0, x] * channels, columns[1, x] * channels
        upper, lower = lines[0, x] * width * channels, lines[1, x] * width * channels
        for channel in range(channels):
            above = west * pixels[np.uint64(upper + left + channel)]
            above += east * pixels[np.uint64(upper + right + channel)]
            below = west * pixels[np.uint64(lower + left + channel)]
            below += east * pixels[np.uint64(lower + right + channel)]
            rest = fill[channel] * (whole - covered) + half
            out[np.uint64(x * channels + channel)] = north * above + south * below + rest


@chained
def warp_bilinear(source: Any, out: Any, sheet: Sheet, matrix: Any, constants: Any) -> None:
    """As `warp_nearest`, with float32 fills.

    One more constant follows those: 1 to blend the rim with the fill, as torchvision does.
    """
    height, width, out_height, out_width, plane = sheet
    channels, fade = len(out) // (out_height * out_width), constants[-1] != 0
    fill = constants[plane * channels % (len(constants) - 1) :]
    xx, xy, x0, yx, yy, y0 = matrix
    across = np.empty((2, out_width), np.int32), np.empty((2, out_width), np.float32)
    down = np.empty((2, out_width), np.int32), np.empty((2, out_width), np.float32)
    for y in range(out_height):
        _neighbours(xy * y + x0, xx, width, *across)
        _neighbours(yy * y + y0, yx, height, *down)
        line = out[y * out_width * channels :]
        if channels == 3:  # a count that the compiler knows is much faster
            _interpolate(source, width, 3, across, down, fill, fade, line)
        else:
            _interpolate(source, width, channels, across, down, fill, fade, line)


@helper
def _reflected(index: int, length: int) -> int:
    period = max(2 * length - 2, 1)
    index %= period
    return index if index < length else period - index


@helper
def _gaussian(sigma: float, taps: np.ndarray) -> int:
    """Fill `taps` from the centre outwards, and give the last that matters."""
    total, radius = -1.0, 0
    for distance in range(len(taps)):
        total += 2 * math.exp(-0.5 * (distance / sigma) ** 2)
    for distance in range(len(taps)):
        taps[distance] = math.exp(-0.5 * (distance / sigma) ** 2) / total
        if taps[distance] >= _FAINTEST_TAP:
            radius = distance
    return radius


@chained
def blur(pixels: Any, out: Any, sheet: Sheet, sigma: Any, reach: Any) -> None:
    """`reach` is the most taps on either side, in x and in y."""
    height, width, half = sheet.height, sheet.width, _rounding(out)
    channels = len(out) // (height * width)
    taps_x, taps_y = np.empty(reach[0] + 1, np.float32), np.empty(reach[1] + 1, np.float32)
    radius_x, radius_y = _gaussian(sigma[0], taps_x), _gaussian(sigma[0], taps_y)
    length, margin = width * channels, radius_x * channels
    padded, total = np.empty(length + 2 * margin, np.float32), np.empty(length, np.float32)
    line = padded[margin:]
    for y in range(height):
        centre, tap = pixels[y * length :], taps_y[0]
        for i in range(length):
            line[i] = tap * np.float32(centre[i])
        for distance in range(1, radius_y + 1):
            above = pixels[_reflected(y - distance, height) * length :]
            below = pixels[_reflected(y + distance, height) * length :]
            tap = taps_y[distance]
            for i in range(length):
                line[i] += tap * (np.float32(above[i]) + np.float32(below[i]))
        for distance in range(1, radius_x + 1):
            for x in (-distance, width - 1 + distance):
                origin = _reflected(x, width) * channels
                for channel in range(channels):
                    padded[margin + x * channels + channel] = line[origin + channel]
        tap = taps_x[0]
        for i in range(length):
            total[i] = tap * line[i]
        for distance in range(1, radius_x + 1):
            before, after = padded[margin - distance * channels :], line[distance * channels :]
            tap = taps_x[distance]
            for i in range(length):
                total[i] += tap * (before[i] + after[i])
        target = out[y * length :]
        for i in range(length):
            target[i] = total[i] + half


@kernel
def mix(samples: np.ndarray, rows: np.ndarray, share: float) -> None:
    """In place, each of `rows` keeps `share` of itself and takes the rest from the one before."""
    own, rest, half = np.float32(share), np.float32(1 - share), _rounding(samples)
    last = samples[rows[-1]].copy()
    for number in range(len(rows) - 1, -1, -1):
        sample, other = samples[rows[number]], samples[rows[number - 1]] if number else last
        for i in range(len(sample)):
            sample[i] = sample[i] * own + other[i] * rest + half
