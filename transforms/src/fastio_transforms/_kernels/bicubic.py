"""Bicubic warps of floats, by the rules of `fastio_warp_kernel`, which takes uint8."""

from typing import Any

import numpy as np

from .compile import inlined
from .links import Sheet, chained

# A centre that lies on the source's edge must not change sides by an error of rounding.
_EDGE = -0.5 - 1e-9


@inlined
def _taps(place: float, length: int, stride: int) -> tuple[Any, Any]:
    """Where the four pixels around a place lie, and their weights."""
    low, last = int(np.floor(place)), length - 1
    after = place - low
    early, late = after * (1 - after) * (1 - after), after * after * (1 - after)
    indices = max(low - 1, 0), max(low, 0), min(low + 1, last), min(low + 2, last)
    starts = indices[0] * stride, indices[1] * stride, indices[2] * stride, indices[3] * stride
    return starts, (-early, 1 - after + early, after + late, -late)


@chained
def warp_bicubic(source: Any, out: Any, sheet: Sheet, matrix: Any, fills: Any) -> None:
    """As `warp_nearest`, with float64 fills. Values may overshoot those of the source."""
    height, width, out_height, out_width, plane = sheet
    channels = len(out) // (out_height * out_width)
    fill = fills[plane * channels % len(fills) :]
    xx, xy, x0, yx, yy, y0 = matrix
    for y in range(out_height):
        for x in range(out_width):
            source_x, source_y = xx * x + xy * y + x0, yx * x + yy * y + y0
            target = (y * out_width + x) * channels
            if not (_EDGE <= source_x < width + _EDGE and _EDGE <= source_y < height + _EDGE):
                for channel in range(channels):
                    out[np.uint64(target + channel)] = fill[channel]
                continue
            columns, across = _taps(source_x, width, channels)
            lines, down = _taps(source_y, height, width * channels)
            for channel in range(channels):
                total = 0.0
                for i in range(4):
                    start, along = lines[i] + channel, 0.0
                    for j in range(4):
                        along += across[j] * source[np.uint64(start + columns[j])]
                    total += down[i] * along
                out[np.uint64(target + channel)] = total
