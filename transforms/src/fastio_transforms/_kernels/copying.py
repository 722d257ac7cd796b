"""Kernels that copy pixels as bytes, so that one compilation serves every dtype.

`fills` holds one pixel's bytes for each of a sample's planes, or one for them all.
"""

import numpy as np

from .compile import helper, inlined, kernel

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


@kernel
def window(
    source: np.ndarray,
    sheets: np.ndarray,
    out: np.ndarray,
    out_sheets: np.ndarray,
    fills: np.ndarray,
    corners: np.ndarray,
    mode: int,
) -> None:
    """Cut a window that may reach beyond the picture, at each row's (top, left)."""
    size = fills.shape[1]
    for sheet in range(len(sheets)):
        row, plane, start, height, width = sheets[sheet]
        _, _, place, out_height, out_width = out_sheets[sheet]
        top, left = corners[row]
        fill = fills[plane % len(fills)]
        first = min(max(-left, 0), out_width)
        last = max(min(width - left, out_width), first)
        for y in range(out_height):
            target = (place + y * out_width) * size
            source_y = _folded(top + y, height, mode)
            if source_y < 0 or not height * width:
                _fill(fill, out, target, out_width)
                continue
            line = (start + source_y * width) * size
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


@kernel
def warp_nearest(
    source: np.ndarray,
    sheets: np.ndarray,
    out: np.ndarray,
    out_sheets: np.ndarray,
    fills: np.ndarray,
    matrices: np.ndarray,
) -> None:
    """Each row's six coefficients take an output pixel's indices to the source's."""
    size = fills.shape[1]
    for sheet in range(len(sheets)):
        row, plane, start, height, width = sheets[sheet]
        _, _, place, out_height, out_width = out_sheets[sheet]
        xx, xy, x0, yx, yy, y0 = matrices[row]
        fill = fills[plane % len(fills)]
        still = xx == 1 and yy == 1 and xy == 0 and yx == 0 and x0 == 0 and y0 == 0
        if still and height == out_height and width == out_width:
            _copy(source, start * size, out, place * size, height * width * size)
            continue
        origins = np.empty(out_width, np.float64)
        for y in range(out_height):
            for column in range(out_width):
                x = np.int32(column)  # which converts to a float in one vector instruction
                source_x, source_y = np.rint(xx * x + xy * y + x0), np.rint(yx * x + yy * y + y0)
                inside = (source_x >= 0) & (source_x < width) & (source_y >= 0)
                inside &= source_y < height
                origins[column] = source_y * width + source_x if inside else -1.0
            target = (place + y * out_width) * size
            if size == 3:  # a size that the compiler knows is several times faster
                _gather(source[start * 3 :], origins, fill, out[target:], 3)
            else:
                _gather(source[start * size :], origins, fill, out[target:], size)


@kernel
def paint(
    out: np.ndarray, sheets: np.ndarray, fills: np.ndarray, boxes: np.ndarray, patches: np.ndarray
) -> None:
    """Cover each row's (top, left, height, width) with the fill, or with the next of `patches`."""
    size, used = fills.shape[1], 0
    for sheet in range(len(sheets)):
        row, plane, start, _, stride = sheets[sheet]
        top, left, height, width = boxes[row]
        corner = (start + top * stride + left) * size
        for y in range(height):
            if len(patches):
                _copy(patches, used, out, corner + y * stride * size, width * size)
                used += width * size
            elif y:
                _copy(out, corner, out, corner + y * stride * size, width * size)
            else:
                _fill(fills[plane % len(fills)], out, corner, width)
