"""DALI's resampler, in C. It suits a ratio that differs for each sound, as it designs no filter."""

from functools import cache

import numpy as np

from ..._data.chains import Chain, Link
from ..._native import lib


@cache
def _sinc_table(quality: float) -> np.ndarray:
    """For each phase, the weights of the samples around a position."""
    lobes, phases = int(0.007 * quality**2 - 0.09 * quality + 3.5), lib.FASTIO_PHASES
    points, unused = 2 * phases * lobes + 1, -lobes % (lib.FASTIO_TAP_MULTIPLE // 2)
    assert 2 * (lobes + unused) <= lib.FASTIO_MAX_TAPS
    distance = np.arange(1 - lobes, lobes + 1) - np.arange(phases + 1)[:, None] / phases
    window = (1 + np.cos(np.pi * distance * (points - 1) / (lobes * points))) / 2
    # Rounded, so that a scale of 1 changes nothing.
    weights = (np.sinc(distance) * window).round(12).astype(np.float32)
    return np.pad(weights, ((0, 0), (unused, unused)))


def stretch(sounds: Chain, scales: np.ndarray, quality: float) -> Chain:
    """Resample float32 sounds, each by its float64 scale. Output `j` lies at `j / scale`."""
    shapes = sounds.shapes
    shapes[:, 0] = np.ceil(shapes[:, 0] * scales)
    link = Link(lib.fastio_stretch_kernel, scales, _sinc_table(quality), shapes, sounds.dtype)
    return sounds.then(link)
