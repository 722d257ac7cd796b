"""Colour adjustments of uint8 images, with Pillow's arithmetic, on which timm's policies run.

The pixels stay interleaved bytes. numba widens integers to 64 bits, so sums are cast back, which
lets the compiler put more of them in a vector.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, int32, uint8, uint16, uint32

from . import adjustments as adjust
from .compile import helper, inlined
from .links import Sheet, chained

_LANES = 384  # A multiple of every number of colours, and of every vector's length.
_BOX_PASSES, _BOX_BITS = 3, 24


@inlined
def _blended(plain: Any, own: Any, factor: Any) -> Any:
    """`own`, with its distance from `plain` multiplied by `factor`."""
    value = float32(plain) + factor * (float32(own) - float32(plain))
    return uint8(int32(min(max(value, float32(0)), float32(255))))


@inlined
def _grey(pixels: np.ndarray, i: int) -> Any:
    red, green, blue = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
    return uint8(uint32(red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16)


@helper
def _mean_grey(pixels: np.ndarray, colours: int) -> int:
    total, area = 0, len(pixels) // colours
    if colours == 3:
        for i in range(area):
            total += _grey(pixels, i)
    else:
        for i in range(area):
            total += pixels[i]
    return int(total / area + 0.5)


@helper
def _stretch(pixels: np.ndarray, pivot: int, factor: Any) -> None:
    for i in range(len(pixels)):
        pixels[i] = _blended(pivot, pixels[i], factor)


@helper
def _saturate(pixels: np.ndarray, factor: Any) -> None:
    for i in range(len(pixels) // 3):
        grey, red, green, blue = (
            _grey(pixels, i),
            pixels[3 * i],
            pixels[3 * i + 1],
            pixels[3 * i + 2],
        )
        pixels[3 * i] = _blended(grey, red, factor)
        pixels[3 * i + 1] = _blended(grey, green, factor)
        pixels[3 * i + 2] = _blended(grey, blue, factor)


@helper
def _sharpen(pixels: np.ndarray, length: int, colours: int, factor: Any) -> None:
    """Blend with a smoothed copy. The rim stays. `length` is that of a line, in bytes."""
    sums, above = np.empty(length, uint16), np.empty(length, uint8)
    middles, rights = sums[colours:], sums[2 * colours :]
    for i in range(length):
        above[i] = pixels[i]
    for start in range(length, len(pixels) - length, length):
        line, below, inner = pixels[start:], pixels[start + length :], pixels[start + colours :]
        for i in range(length):
            sums[i] = above[i] + line[i] + below[i]
            above[i] = line[i]
        for i in range(length - 2 * colours):
            total = uint16(sums[i] + middles[i] + rights[i] + uint16(4) * inner[i] + uint16(6))
            inner[i] = _blended(uint16(total // uint16(13)), inner[i], factor)


@helper
def _look_up(pixels: np.ndarray, tables: np.ndarray) -> None:
    if len(tables) == 3:
        for i in range(len(pixels) // 3):
            for colour in range(3):
                pixels[3 * i + colour] = tables[colour, pixels[3 * i + colour]]
    else:
        for i in range(len(pixels)):
            pixels[i] = tables[0, pixels[i]]


@helper
def _autocontrast(pixels: np.ndarray, colours: int) -> None:
    lows, highs = np.empty(_LANES, uint8), np.empty(_LANES, uint8)
    for lane in range(_LANES):
        lows[lane], highs[lane] = 255, 0
    for start in range(0, len(pixels), _LANES):
        part = pixels[start : start + _LANES]
        for lane in range(len(part)):
            lows[lane], highs[lane] = min(lows[lane], part[lane]), max(highs[lane], part[lane])
    tables, changes = np.empty((colours, 256), uint8), False
    for colour in range(colours):
        low, high = 255, 0
        for lane in range(colour, _LANES, colours):
            low, high = min(low, int(lows[lane])), max(high, int(highs[lane]))
        if low == high:
            low, high = 0, 255
        changes |= high - low < 255
        scale = 255 / (high - low)
        for level in range(256):
            tables[colour, level] = min(max(int(level * scale - low * scale), 0), 255)
    if changes:
        _look_up(pixels, tables)


@helper
def _equalize(pixels: np.ndarray, colours: int) -> None:
    # Neighbours are often equal, and would wait for each other if they shared a counter.
    counts, tables = np.empty((6, 256), np.int64), np.empty((colours, 256), uint8)
    for lane in range(6):
        for level in range(256):
            counts[lane, level] = 0
    for i in range(len(pixels) // 6):
        for lane in range(6):
            counts[lane, pixels[6 * i + lane]] += 1
    for i in range(len(pixels) // 6 * 6, len(pixels)):
        counts[i % 6, pixels[i]] += 1
    for lane in range(colours, 6):
        for level in range(256):
            counts[lane % colours, level] += counts[lane, level]
    for colour in range(colours):
        brightest = 255
        while not counts[colour, brightest]:
            brightest -= 1
        step, below = (len(pixels) // colours - counts[colour, brightest]) // 255, 0
        for level in range(256):
            tables[colour, level] = min((below + step // 2) // step, 255) if step else level
            below += counts[colour, level]
    _look_up(pixels, tables)


@helper
def _box_radius(sigma: Any) -> Any:
    """The radius, with a fraction, of the box whose passes have this deviation between them."""
    variance = sigma * sigma / float32(_BOX_PASSES)
    whole = float32(math.floor((math.sqrt(12.0 * variance + 1) - 1) / 2))
    outer = whole + float32(1)
    fraction = (whole + outer) * (whole * outer - float32(3) * variance)
    return whole + fraction / (float32(6) * (variance - outer * outer))


@inlined
def _box(padded: np.ndarray, gap: int, radius: Any, out: np.ndarray) -> None:
    """Average along a box with taps `gap` apart. `padded` has two more than `out` at each end."""
    full = uint32(float32(1 << _BOX_BITS) / (radius * float32(2) + float32(1)))
    part = uint32(((1 << _BOX_BITS) - (2 * int(radius) + 1) * full) // 2)
    near, far = (full, part) if radius >= 1 else (part, uint32(0))
    a, b, c, d, e = padded, padded[gap:], padded[2 * gap :], padded[3 * gap :], padded[4 * gap :]
    for i in range(len(out)):
        total = uint32(c[i] * full + (b[i] + d[i]) * near + (a[i] + e[i]) * far)
        out[i] = uint32(total + uint32(1 << _BOX_BITS - 1)) >> _BOX_BITS


@helper
def _box_passes(values: np.ndarray, gap: int, radius: Any, padded: np.ndarray) -> None:
    inner, last = padded[2 * gap :], values[len(values) - gap :]
    after = inner[len(values) :]
    for _ in range(_BOX_PASSES):
        for i in range(len(values)):
            inner[i] = values[i]
        for i in range(gap):
            padded[i] = padded[gap + i] = values[i]
            after[i] = after[gap + i] = last[i]
        _box(padded, gap, radius, values)


@helper
def _blur(pixels: np.ndarray, length: int, colours: int, sigma: Any) -> None:
    """Passes of a box stand for a Gaussian. timm's `sigma` is at most 2, which takes five taps."""
    radius, padded = _box_radius(sigma), np.empty(len(pixels) + 4 * length, uint8)
    for start in range(0, len(pixels), length):
        _box_passes(pixels[start : start + length], colours, radius, padded)
    _box_passes(pixels, length, radius, padded)


@helper
def _map_levels(pixels: np.ndarray, code: int, amount: int) -> None:
    if code == adjust.SOLARIZE and amount < 256:
        threshold = uint8(amount)
        for i in range(len(pixels)):
            pixels[i] = pixels[i] ^ uint8(255 if pixels[i] >= threshold else 0)
    elif code == adjust.LIFT_SHADOWS:
        for i in range(len(pixels)):
            pixels[i] = pixels[i] + uint8(amount if pixels[i] < 128 else 0)
    elif code == adjust.POSTERIZE:
        kept = uint8(0xFF00 >> amount)
        for i in range(len(pixels)):
            pixels[i] &= kept


@helper
def _adjust(pixels: np.ndarray, width: int, colours: int, code: int, value: float) -> None:
    factor = float32(value)
    if code == adjust.BRIGHTNESS or code == adjust.CONTRAST:
        _stretch(pixels, _mean_grey(pixels, colours) if code == adjust.CONTRAST else 0, factor)
    elif code == adjust.SATURATION and colours == 3:
        _saturate(pixels, factor)
    elif code == adjust.SHARPNESS:
        _sharpen(pixels, width * colours, colours, factor)
    elif code == adjust.BLUR:
        _blur(pixels, width * colours, colours, factor)
    elif code == adjust.AUTOCONTRAST:
        _autocontrast(pixels, colours)
    elif code == adjust.EQUALIZE:
        _equalize(pixels, colours)
    else:
        _map_levels(pixels, code, int(value))


@chained
def enhance(source: Any, pixels: Any, sheet: Sheet, step: Any, constants: Any) -> None:
    """In place, make one adjustment, given as a code and a value. Alpha is left alone."""
    area = sheet.height * sheet.width
    channels = len(pixels) // area
    colours = 3 if channels >= 3 else 1
    if channels == colours:
        return _adjust(pixels, sheet.width, colours, int(step[0]), step[1])
    opaque = np.empty(area * colours, uint8)
    for i in range(area):
        for colour in range(colours):
            opaque[i * colours + colour] = pixels[i * channels + colour]
    _adjust(opaque, sheet.width, colours, int(step[0]), step[1])
    for i in range(area):
        for colour in range(colours):
            pixels[i * channels + colour] = opaque[i * colours + colour]
