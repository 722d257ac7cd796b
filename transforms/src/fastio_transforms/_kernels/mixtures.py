"""AugMix's blend."""

from typing import Any

import numpy as np
from numpy import float32, int32

from .links import Sheet, chained

_BLOCK = 2048


@chained
def mix_copies(source: Any, pixels: Any, sheet: Sheet, settings: Any, copies: Any) -> None:
    """In place, move an image of integers some way towards a weighted sum of it and its copies.

    `copies` holds one copy of all the rows after another. The settings are where this row starts in
    each, how far to move, the image's own weight, and those of the copies. Both the sum and the
    result are rounded down.
    """
    first, share, weights = int(settings[0]), float32(settings[1]), settings[3:]
    stride, sums = len(copies) // len(weights), np.empty(_BLOCK, float32)
    for start in range(0, len(pixels), _BLOCK):
        part, weight = pixels[start : start + _BLOCK], float32(settings[2])
        for i in range(len(part)):
            sums[i] = weight * float32(part[i])
        for number in range(len(weights)):
            copy, weight = copies[number * stride + first + start :], float32(weights[number])
            for i in range(len(part)):
                sums[i] += weight * float32(copy[i])
        for i in range(len(part)):
            own = float32(part[i])
            part[i] = int32(own + share * (np.floor(sums[i]) - own))
