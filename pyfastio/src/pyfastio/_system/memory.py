"""Arrays over memory that libfastio allocates."""

import math
import operator
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .._base.errors import FastioError, UsageError
from .._native import ffi, lib
from .platform import memory_limit

Shape = SupportsIndex | Iterable[SupportsIndex]


class AllocationError(FastioError, MemoryError):
    """There is not enough memory."""


@cache
def usable_memory() -> int:
    """The bytes that the machine has, or its container if that has fewer."""
    memory: int = lib.fastio_memory_size()
    return min(memory, memory_limit() or memory)


def layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The checked shape and dtype, and the bytes to allocate: systems refuse to map none."""
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
        element = np.dtype(dtype)
    except TypeError as error:
        raise UsageError(f"no array has shape {shape!r} and dtype {dtype!r}: {error}") from None
    if any(length < 0 for length in lengths):
        raise UsageError(f"the shape {lengths} has a negative length")
    if element.hasobject:
        raise UsageError(f"dtype {element} holds Python objects, which cannot live in raw memory")
    size = math.prod(lengths) * element.itemsize
    if size > sys.maxsize:
        raise AllocationError(f"an array of {size} bytes does not fit in memory")
    return lengths, element, max(size, 1)


def owned_buffer(memory: Any, size: int, release: Callable[[], object]) -> Any:
    """A buffer over C memory that calls `release` once it, and every array over it, has gone."""
    return ffi.buffer(ffi.gc(ffi.cast("char *", memory), lambda _: release()), size)
