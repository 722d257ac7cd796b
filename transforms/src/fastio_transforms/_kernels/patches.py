"""CutMix's kernel. numpy would copy every patch twice, through fresh memory."""

import numpy as np

from .compile import inlined, kernel


@inlined
def _copy_patch(source: np.ndarray, out: np.ndarray, starts: np.ndarray, length: int) -> None:
    for start in starts:
        for offset in range(length):
            out[np.uint64(start + offset)] = source[np.uint64(start + offset)]


@kernel
def pass_patch(samples: np.ndarray, rows: np.ndarray, starts: np.ndarray, length: int) -> None:
    """In place, each of `rows` takes `length` bytes at each of `starts` from the one before."""
    last = np.empty(samples.shape[1], np.uint8)
    _copy_patch(samples[rows[-1]], last, starts, length)
    for number in range(len(rows) - 1, 0, -1):
        _copy_patch(samples[rows[number - 1]], samples[rows[number]], starts, length)
    _copy_patch(last, samples[rows[0]], starts, length)
