"""Kernels that copy pixels as bytes, so that one compilation serves every dtype.

`fills` holds one pixel's bytes for each of a sample's planes, or one for them all.
"""

from typing import Any

import numpy as np

from .compile import helper, inlined
from .links import Sheet, chained_bytes

_CONSTANT, _EDGE, _REFLECT, _SYMMETRIC = range(4)  # the order of `_padding.MODES`


@inlined
def _copy(source: np.ndarray, start: int, out: np.ndarray, place: int, count: int) -> None:
    # Unsigned indices cannot wrap round, which lets the loop be vectorised.
    for offset in range(count):
        out[np.uint64(place + offset)] = source[np.uint64(start + offset)]


@inlined
def _fill(pixel: np.ndarray, out: np.ndarray, place: int, pixels: int) -> None:
    for byte in range(len(pixel)):
        for x in range(pixels):
            out[np.uint64(place + x * len(pixel) + byte)] = pixel[byte]


@inlined
def _own_fill(fills: np.ndarray, out: np.ndarray, sheet: Sheet) -> np.ndarray:
    size = len(out) // (sheet.out_height * sheet.out_width)
    start = sheet.plane * size % len(fills)
    return fills[start : start + size]


@helper
def _folded(index: int, length: int, mode: int) -> int:
    """The index inside the picture that stands for `index`, or -1 for the fill."""
    if 0 <= index < length:
        return index
    if mode == _CONSTANT:
        return -1
    if mode == _EDGE or length == 1:
        return 0 if index < 0 else length - 1
    period = 2 * length - (2 if mode == _REFLECT else 0)
    index %= period
    return index if index < length else period - index - (1 if mode == _SYMMETRIC else 0)


@chained_bytes
def window(source: Any, out: Any, sheet: Sheet, settings: Any, fills: Any) -> None:
    """Cut a window that may reach beyond the picture. The settings are its top, left and mode."""
    height, width, out_height, out_width, _ = sheet
    top, left, mode = settings
    fill = _own_fill(fills, out, sheet)
    size = len(fill)
    first = min(max(-left, 0), out_width)
    last = max(min(width - left, out_width), first)
    for y in range(out_height):
        target = y * out_width * size
        source_y = _folded(top + y, height, mode)
        if source_y < 0 or not height * width:
            _fill(fill, out, target, out_width)
            continue
        line = source_y * width * size
        inside = (last - first) * size
        _copy(source, line + (left + first) * size, out, target + first * size, inside)
        if mode == _CONSTANT:
            _fill(fill, out, target, first)
            _fill(fill, out, target + last * size, out_width - last)
            continue
        for outside in range(out_width - (last - first)):
            x = outside if outside < first else outside + last - first
            source_x = _folded(left + x, width, mode)
            _copy(source, line + source_x * size, out, target + x * size, size)


@inlined
def _gather(
    source: np.ndarray, origins: np.ndarray, fill: np.ndarray, out: np.ndarray, size: int
) -> None:
    for x in range(len(origins)):
        origin = int(origins[x]) * size
        if origin < 0:
            for byte in range(size):
                out[np.uint64(x * size + byte)] = fill[byte]
        else:
            for byte in range(size):
                out[np.uint64(x * size + byte)] = source[np.uint64(origin + byte)]


@chained_bytes
def warp_nearest(source: Any, out: Any, sheet: Sheet, matrix: Any, fills: Any) -> None:
    """The six coefficients of `matrix` take an output pixel's indices to the source's."""
    height, width, out_height, out_width, _ = sheet
    xx, xy, x0, yx, yy, y0 = matrix
    fill = _own_fill(fills, out, sheet)
    size = len(fill)
    still = xx == 1 and yy == 1 and xy == 0 and yx == 0 and x0 == 0 and y0 == 0
    if still and height == out_height and width == out_width:
        _copy(source, 0, out, 0, len(out))
        return
    origins = np.empty(out_width, np.float64)
    for y in range(out_height):
        for column in range(out_width):
            x = np.int32(column)  # which converts to a float in one vector instruction
            source_x, source_y = np.rint(xx * x + xy * y + x0), np.rint(yx * x + yy * y + y0)
            inside = (source_x >= 0) & (source_x < width) & (source_y >= 0)
            inside &= source_y < height
            origins[column] = source_y * width + source_x if inside else -1.0
        target = y * out_width * size
        if size == 3:  # a size that the compiler knows is several times faster
            _gather(source, origins, fill, out[target:], 3)
        else:
            _gather(source, origins, fill, out[target:], size)


@chained_bytes
def paint(source: Any, out: Any, sheet: Sheet, box: Any, fills: Any) -> None:
    """In place, cover a box of top, left, height and width with the fill."""
    top, left, height, width = box
    fill = _own_fill(fills, out, sheet)
    corner, stride = (top * sheet.width + left) * len(fill), sheet.width * len(fill)
    if height:
        _fill(fill, out, corner, width)
    for y in range(1, height):
        _copy(out, corner, out, corner + y * stride, width * len(fill))


@chained_bytes
def paste(source: Any, out: Any, sheet: Sheet, box: Any, patches: Any) -> None:
    """As `paint`, with the bytes of `patches` from the place that follows the box's numbers."""
    top, left, height, width, start = box
    size = len(out) // (sheet.height * sheet.width)
    for y in range(height):
        origin = start + (sheet.plane * height + y) * width * size
        _copy(patches, origin, out, ((top + y) * sheet.width + left) * size, width * size)


@chained_bytes
def pick(items: Any, out: Any, sheet: Sheet, picks: Any, background: Any) -> None:
    """For each of `picks`, that item, or for -1 the background's. An empty background is zeros."""
    size = len(out) // len(picks)
    _copy(background, 0, out, 0, len(background))
    rest = out[len(background) :]
    for byte in range(len(rest)):
        rest[byte] = 0
    for place in range(len(picks)):
        if picks[place] >= 0:
            _copy(items, picks[place] * size, out, place * size, size)
