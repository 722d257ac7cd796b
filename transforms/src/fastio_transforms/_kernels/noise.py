"""Kernels that make normal noise. Each row's follows from its key alone, by SplitMix64."""

import math
from typing import Any

import numpy as np

from .compile import inlined, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _scrambled(state: Any) -> Any:
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def normal_noise(keys: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """`counts[row]` standard normal values from each key, by the polar method."""
    place = 0
    for row in range(len(keys)):
        state, end = keys[row], place + counts[row]
        while place < end:
            state += _GOLDEN
            bits = _scrambled(state)
            x, y = np.int32(bits) * 2.0**-31, np.int32(bits >> np.uint64(32)) * 2.0**-31
            square = x * x + y * y
            if 0 < square < 1:
                scale = math.sqrt(-2 * math.log(square) / square)
                out[place] = x * scale
                if place + 1 < end:
                    out[place + 1] = y * scale
                place = min(place + 2, end)


@kernel
def picked_noise(keys: np.ndarray, counts: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """`counts[row]` random picks among 65,536 `levels`. `out` needs room for three more."""
    start = 0
    for row in range(len(keys)):
        state = keys[row]
        for place in range(start, start + counts[row], 4):
            state += _GOLDEN
            bits = _scrambled(state)
            for part in range(4):
                out[np.uint64(place + part)] = levels[np.uint16(bits >> np.uint64(16 * part))]
        start += counts[row]
