"""Batch memory that is reused only once nobody can see it."""

import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import address

# Below this size malloc reuses memory itself; above it, fresh pages cost a fault each.
POOLED_FROM = 64 << 10
_ALIGNMENT = 64
_SCRATCH_BLOCKS = 4
_SCRATCH_BLOCK_LIMIT = 16 << 20

Allocate = Callable[[tuple[int, ...], np.dtype[Any]], np.ndarray]


class Notice(weakref.ref["Lease"]):
    """What a lease leaves behind."""

    __slots__ = ("subject",)
    subject: Any


class Lease:
    """The `base` of an array over `block`. It dies with the array's last view.

    A notice of `subject` is then added to `ended`. That runs no Python code, as `__del__` would:
    a Ctrl-C that arrived there would be swallowed.
    """

    def __init__(self, block: np.ndarray, ended: deque[Notice], subject: object) -> None:
        self.block = block
        self._notice = Notice(self, ended.append)
        self._notice.subject = subject
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": block.shape,
            "data": (address(block), False),
        }

    def array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        return np.asarray(self)[: math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)


def aligned_block(size: int) -> np.ndarray:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-address(block) % _ALIGNMENT :][:size]


class BufferPool:
    """Grows rather than blocks, and keeps at most `spare` idle blocks.

    It takes no lock, because the garbage collector can end a lease on any thread at any time.
    """

    def __init__(self, spare: int, new_block: Callable[[int], np.ndarray] = aligned_block) -> None:
        self._idle: deque[Notice] = deque(maxlen=spare)
        self._new_block = new_block

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if size < POOLED_FROM:
            return np.empty(shape, dtype)
        block = self._take(size)
        return Lease(block, self._idle, block).array(shape, dtype)

    def _take(self, size: int) -> np.ndarray:
        misfits = []
        try:
            while not size <= len((notice := self._idle.pop()).subject) <= 2 * size:
                misfits.append(notice)
            block: np.ndarray = notice.subject
        except IndexError:
            # Rounded up, so that ragged batches of about the same size can share blocks.
            step = 1 << size.bit_length() - 5
            block = self._new_block(size + -size % step)
        self._idle.extend(reversed(misfits))
        return block

    def close(self) -> None:
        # The same deque, since leases hold it, but emptied and with no room.
        deque.__init__(self._idle, maxlen=0)


_thread = threading.local()


def reuse_scratch(allocate: Allocate | None = None) -> None:
    """Let the calling thread take its `scratch` from `allocate`, or else from a pool of its own."""
    _thread.allocate = allocate or BufferPool(_SCRATCH_BLOCKS).allocate


def scratch(length: int, dtype: np.dtype[Any]) -> np.ndarray:
    """An array for a chunk's work. malloc would hand its pages back to the system every time."""
    allocate: Allocate | None = getattr(_thread, "allocate", None)
    if allocate is None or length * dtype.itemsize > _SCRATCH_BLOCK_LIMIT:
        return np.empty(length, dtype)
    return allocate((length,), dtype)
