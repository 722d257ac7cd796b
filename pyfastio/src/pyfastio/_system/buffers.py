"""Batch memory that is reused only once nobody can see it."""

import itertools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._native import address

# Below this size malloc reuses memory itself; above it, fresh pages cost a fault each.
POOLED_FROM = 64 << 10
_ALIGNMENT = 64
_BYTE = np.dtype(np.uint8)
_MISFIT_BYTES = 256 << 20  # The most idle memory that a pool keeps when it has to grow.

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
        return np.ndarray(shape, dtype, np.asarray(self))


def aligned_block(size: int) -> np.ndarray:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-address(block) % _ALIGNMENT :][:size]


def _worth_keeping(misfits: list[Notice], size: int) -> list[Notice]:
    """Of idle blocks, latest first, those to keep beside a new one of `size`.

    One that is a little too small makes way for it, or sizes that vary would pile blocks up.
    """
    outgrown = next((each for each in misfits if size // 2 <= len(each.subject) < size), None)
    others = [each for each in misfits if each is not outgrown]
    totals = itertools.accumulate(len(each.subject) for each in others)
    return others[: sum(total <= _MISFIT_BYTES for total in totals)]


class BufferPool:
    """Grows rather than blocks, and keeps at most `spare` idle blocks.

    It takes no lock, because the garbage collector can end a lease on any thread at any time.
    """

    def __init__(self, spare: int, new_block: Callable[[int], np.ndarray] = aligned_block) -> None:
        self._idle: deque[Notice] = deque(maxlen=spare)
        self._new_block = new_block
        self._spare = spare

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
        except IndexError:
            self._idle.extend(reversed(_worth_keeping(misfits, size)))
            del misfits[:]
            # Rounded up, so that ragged batches of about the same size can share blocks.
            step = 1 << size.bit_length() - 5
            return self._new_block(size + -size % step)
        self._idle.extend(reversed(misfits))
        return notice.subject  # type: ignore[no-any-return]

    def expect(self, blocks: int) -> None:
        """Keep this many idle blocks besides the spare ones, as so many may come back at once."""
        if 0 < (self._idle.maxlen or 0) < self._spare + blocks:
            # Emptied, since another thread might take a block while it is being carried over.
            deque.__init__(self._idle, maxlen=self._spare + (1 << (blocks - 1).bit_length()))

    def close(self) -> None:
        # The same deque, since leases hold it, but emptied and with no room.
        deque.__init__(self._idle, maxlen=0)


class Gauge:
    """Inside its `with` block, it knows the bytes in this thread's largest array of scratch."""

    def __init__(self, ceiling: float = math.inf) -> None:
        """An array of more bytes than `ceiling` is a MemoryError."""
        self.largest = 0
        self._ceiling = ceiling

    def __enter__(self) -> Self:
        _thread.gauge = self
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.gauge = None

    def note(self, size: int) -> None:
        if size > self._ceiling:
            raise MemoryError(f"{size} bytes are more than this chunk may take")
        self.largest = max(self.largest, size)


class _Thread(threading.local):
    allocate: Allocate | None = None
    limit = 0
    gauge: Gauge | None = None


_thread = _Thread()


def reuse_scratch(allocate: Allocate, limit: int) -> None:
    """Let the calling thread take its `scratch` from `allocate`, up to `limit` bytes an array."""
    _thread.allocate, _thread.limit = allocate, limit


def scratch(length: int, dtype: np.dtype[Any]) -> np.ndarray:
    """An array for a chunk's work. malloc would hand its pages back to the system every time."""
    size = length * dtype.itemsize
    if gauge := _thread.gauge:
        gauge.note(size)
    if _thread.allocate is None or size > _thread.limit:
        return np.empty(length, dtype)
    return _thread.allocate((length,), dtype)


def loose_scratch(size: int) -> np.ndarray:
    """Bytes of which many may stay untouched. Read-ahead's arena would have to pay for those."""
    return scratch(size, _BYTE) if _thread.gauge else np.empty(size, _BYTE)
