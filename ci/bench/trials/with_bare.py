"""Plain C loops, as the floor under a loader's cost. The order is drawn outside the timing."""

import ctypes
import itertools
from typing import Any

import numpy as np

from . import Epoch, native

VERSION = "C"


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def rows(source: str, table: str, batch_size: int, in_memory: bool) -> Epoch:
    """`table` is a .npy file of each row's offset in `source`, its size and its checksum."""
    library, places, file = native.load("bare"), np.load(table), open(source, "rb", buffering=0)
    count, size = len(places), int(places[0, 1])
    orders = itertools.cycle([np.random.default_rng(seed).permutation(count) for seed in range(4)])
    batch = np.empty((batch_size, size), np.uint8)
    data = (
        np.fromfile(file, np.uint8, count * size, offset=int(places[0, 0])) if in_memory else None
    )

    def epoch() -> list[range]:
        ids = next(orders)
        rest: list[Any] = [_pointer(ids), ctypes.c_size_t(count), _pointer(batch)]
        rest.append(ctypes.c_size_t(batch_size))
        if data is not None:
            library.gather(_pointer(data), ctypes.c_size_t(size), *rest)
        elif library.read_rows(file.fileno(), _pointer(places), *rest) != count:
            raise RuntimeError(f"{source} does not match its table")
        return [range(count)]

    return epoch
