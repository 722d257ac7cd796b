"""The buffers that custom operations ask for.

FFCV promises nothing of what they hold. Yet in effect they start as zeros and then hold only what
their operation wrote, and programs rely on that: one that pads may never write the margin.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyfastio._ffcv import BufferPool

from ._tensors import import_torch, is_torch_dtype, on_cpu
from .pipeline.allocation_query import AllocationQuery

Allocator = Callable[[int], Any]  # given a batch's length

_SPARE_BUFFERS = 4
_POOLED_FROM = 1 << 20


def _array(pool: BufferPool, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    small = math.prod(shape) * dtype.itemsize < _POOLED_FROM
    return np.zeros(shape, dtype) if small else pool.allocate(shape, dtype)


def _buffer(query: AllocationQuery, pool: BufferPool, count: int) -> Any:
    shape = (count, *map(int, np.atleast_1d(query.shape)))
    if not is_torch_dtype(query.dtype):
        return _array(pool, shape, np.dtype(query.dtype))
    torch = import_torch()
    if not on_cpu(query.device):
        return torch.empty(shape, dtype=query.dtype, device=query.device)
    carrier = np.dtype("c16" if query.dtype.itemsize == 16 else f"i{query.dtype.itemsize}")
    return torch.from_numpy(_array(pool, shape, carrier)).view(query.dtype)


def allocator(query: Any) -> Allocator:
    """A function that makes the buffers for None, an AllocationQuery, or a sequence of them."""
    if query is None:
        return lambda count: None
    if isinstance(query, AllocationQuery):
        return partial(_buffer, query, BufferPool(_SPARE_BUFFERS, partial(np.zeros, dtype="u1")))
    parts = [allocator(part) for part in query]
    return lambda count: tuple(allocate(count) for allocate in parts)
