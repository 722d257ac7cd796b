"""What custom decoders take from FFCV's native library."""

import numpy as np

__all__ = ["memcpy"]


def memcpy(source: np.ndarray, dest: np.ndarray) -> None:
    """Copy the bytes of one array to the start of another. numba can compile it.

    Args:
        source: The array to copy.
        dest: A contiguous array of at least as many bytes, of any dtype.

    Example:
        from fastio_ffcv.libffcv import memcpy

        values = np.empty(2, "float32")
        memcpy(np.zeros(8, "uint8"), values)
    """
    given, place = source.ravel().view(np.uint8), dest.reshape(-1).view(np.uint8)
    if len(given) > len(place):
        raise ValueError("memcpy: the source is larger than the destination")
    for index in range(len(given)):  # numba compiles a loop far sooner than a slice's assignment
        place[index] = given[index]
