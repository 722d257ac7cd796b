"""Colour adjustments, with torchvision's arithmetic.

An image is split into float32 planes once, so that every adjustment is a plain loop that the
compiler vectorises. Values are whole numbers from 0 to `top` after each adjustment.
"""

from typing import Any

import numpy as np
from numpy import float32

from . import adjustments as adjust
from .compile import helper
from .links import Sheet, chained

_LANES = 256


@helper
def _level(value: Any, top: Any) -> Any:
    return np.floor(min(max(value, float32(0)), top))


@helper
def _grey(red: Any, green: Any, blue: Any) -> Any:
    return np.floor(red * float32(0.2989) + green * float32(0.587) + blue * float32(0.114))


@helper
def _stretch(values: np.ndarray, factor: Any, pivot: Any, top: Any) -> None:
    for i in range(len(values)):
        values[i] = _level((values[i] - pivot) * factor + pivot, top)


@helper
def _mean(values: np.ndarray) -> float:
    # One running sum could not be vectorised without changing how it rounds.
    sums = np.empty(_LANES)
    for lane in range(_LANES):
        sums[lane] = 0
    for start in range(0, len(values), _LANES):
        part = values[start : start + _LANES]
        for lane in range(len(part)):
            sums[lane] += part[lane]
    total = 0.0
    for lane in range(_LANES):
        total += sums[lane]
    return total / len(values)


@helper
def _saturate(red: np.ndarray, green: np.ndarray, blue: np.ndarray, value: float, top: Any) -> None:
    own, rest = float32(value), float32(1 - value)
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        grey = _grey(r, g, b) * rest
        red[i], green[i] = _level(r * own + grey, top), _level(g * own + grey, top)
        blue[i] = _level(b * own + grey, top)


@helper
def _shade(sector: Any) -> Any:
    """How far a channel lies below the brightest, from 0 to 1, at a hue counted in sixths."""
    sector -= float32(6) * np.floor(sector * float32(1 / 6))
    return min(max(min(sector, float32(4) - sector), float32(0)), float32(1))


@helper
def _turn_hue(red: np.ndarray, green: np.ndarray, blue: np.ndarray, turn: float, top: Any) -> None:
    shift, gain = float32(6 * turn), float32((top + 0.999) / top)
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        high = max(r, max(g, b))
        spread = high - min(r, min(g, b))
        rise = g - b if high == r else b - r if high == g else r - g
        base = float32(0) if high == r else float32(2) if high == g else float32(4)
        hue = base + rise / max(spread, float32(1)) + shift
        red[i] = _level((high - spread * _shade(hue + float32(5))) * gain, top)
        green[i] = _level((high - spread * _shade(hue + float32(3))) * gain, top)
        blue[i] = _level((high - spread * _shade(hue + float32(1))) * gain, top)


@helper
def _autocontrast(plane: np.ndarray, top: Any) -> None:
    # Integers, because a minimum of floats is not vectorised.
    low = high = np.int32(plane[0])
    for i in range(len(plane)):
        low, high = min(low, np.int32(plane[i])), max(high, np.int32(plane[i]))
    if low < high:
        lowest, step = float32(low), float32(high - low) * float32(1 / top)
        for i in range(len(plane)):
            plane[i] = _level((plane[i] - lowest) / step, top)


@helper
def _equalize(plane: np.ndarray, top: Any) -> None:
    to_bin, counts, levels = float32(256 / (top + 1)), np.empty(256, np.int64), np.empty(256)
    for level in range(256):
        counts[level] = 0
    for i in range(len(plane)):
        counts[np.uint8(plane[i] * to_bin)] += 1
    brightest = 255
    while not counts[brightest]:
        brightest -= 1
    step, below = (len(plane) - counts[brightest]) // 255, 0
    if step:
        for level in range(256):
            levels[level] = min((below + step // 2) // step, 255) * (top / 255)
            below += counts[level]
        for i in range(len(plane)):
            plane[i] = levels[np.uint8(plane[i] * to_bin)]


@helper
def _sharpen(plane: np.ndarray, spare: np.ndarray, width: int, value: float, top: Any) -> None:
    rest = float32(1 - value)
    for i in range(len(plane)):
        spare[i] = plane[i]
    for start in range(width, len(plane) - width, width):
        above, line, below = spare[start - width :], spare[start:], spare[start + width :]
        out = plane[start:]
        for x in range(width - 2):
            own = line[x + 1]
            total = above[x] + above[x + 1] + above[x + 2] + line[x] + line[x + 2]
            total += below[x] + below[x + 1] + below[x + 2] + float32(5) * own
            out[x + 1] = _level(own + (np.rint(total * float32(1 / 13)) - own) * rest, top)


@helper
def _adjust(
    planes: np.ndarray, spare: np.ndarray, width: int, code: int, value: float, top: Any
) -> None:
    area = len(spare)
    red, green, blue = planes[:area], planes[area : 2 * area], planes[2 * area :]
    if code == adjust.BRIGHTNESS or code == adjust.CONTRAST:
        pivot = float32(0)
        if code == adjust.CONTRAST:
            for i in range(len(blue)):
                spare[i] = _grey(red[i], green[i], blue[i])
            pivot = float32(_mean(spare if len(blue) else red))
        _stretch(planes, float32(value), pivot, top)
    elif (code == adjust.SATURATION or code == adjust.GREY) and len(blue):
        _saturate(red, green, blue, value if code == adjust.SATURATION else 0.0, top)
    elif code == adjust.HUE and len(blue):
        _turn_hue(red, green, blue, value, top)
    elif code == adjust.SOLARIZE:
        threshold = float32(value)
        for i in range(len(planes)):
            planes[i] = top - planes[i] if planes[i] >= threshold else planes[i]
    elif code == adjust.POSTERIZE:
        step = float32((top + 1) / (1 << int(value)))
        for i in range(len(planes)):
            planes[i] = np.floor(planes[i] / step) * step
    for start in range(0, len(planes), area):
        plane = planes[start : start + area]
        if code == adjust.AUTOCONTRAST:
            _autocontrast(plane, top)
        elif code == adjust.EQUALIZE:
            _equalize(plane, top)
        elif code == adjust.SHARPNESS:
            _sharpen(plane, spare, width, value, top)


@chained
def recolour(source: Any, pixels: Any, sheet: Sheet, steps: Any, constants: Any) -> None:
    """In place, make the adjustments in `steps`, each a code and a value. Alpha is left alone."""
    area, top = sheet.height * sheet.width, float32((1 << 8 * pixels.itemsize) - 1)
    channels = len(pixels) // area
    colours = min(channels, 3)
    planes, spare = np.empty(colours * area, float32), np.empty(area, float32)
    green, blue = planes[area:], planes[2 * area :]
    if channels == 3:  # a stride that the compiler knows is several times faster
        for i in range(area):
            planes[i], green[i], blue[i] = pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]
    else:
        for colour in range(colours):
            for i in range(area):
                planes[colour * area + i] = pixels[i * channels + colour]
    for step in range(0, len(steps), 2):
        _adjust(planes, spare, sheet.width, int(steps[step]), steps[step + 1], top)
    if channels == 3:
        for i in range(area):
            pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2] = planes[i], green[i], blue[i]
    else:
        for colour in range(colours):
            for i in range(area):
                pixels[i * channels + colour] = planes[colour * area + i]
