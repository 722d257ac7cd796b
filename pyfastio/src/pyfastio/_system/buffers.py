"""Batch memory that is reused only once nobody can see it."""

import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from .._native import address

# Below this size malloc reuses memory itself; above it, fresh pages cost a fault each.
POOLED_FROM = 64 << 10
_ALIGNMENT = 64
# Powers of two. The last shelf also has all larger blocks.
_FIRST_SHELF, _LAST_SHELF = (POOLED_FROM - 1).bit_length(), 32
_BYTE = np.dtype(np.uint8)
_IDLE_BYTES = 256 << 20  # The most idle memory that a pool keeps when it has to grow.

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

    __slots__ = ("__array_interface__", "__weakref__", "_notice", "_start", "block")

    def __init__(
        self, block: np.ndarray, ended: deque[Notice], subject: object, start: int | None = None
    ) -> None:
        """`start` is the block's address, if that is known."""
        self.block = block
        self._start = address(block) if start is None else start
        self._notice = Notice(self, ended.append)
        self._notice.subject = subject

    def array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        assert math.prod(shape) * dtype.itemsize <= len(self.block)
        place = self._start, False
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": shape,
            "data": place,
        }
        array = np.asarray(self)
        return array if array.dtype is dtype else array.view(dtype)


class _Block(NamedTuple):
    memory: np.ndarray
    start: int
    shelf: int


def allocated_at(array: np.ndarray) -> int:
    """The address of an array just as a pool gave it. A lease knows that sooner than numpy."""
    return lease._start if isinstance(lease := array.base, Lease) else address(array)


def aligned_block(size: int) -> np.ndarray:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-address(block) % _ALIGNMENT :][:size]


class BufferPool:
    """Grows rather than blocks. Idle blocks lie on a shelf for each power of two, `spare` at most.

    It takes no lock, because the garbage collector can end a lease on any thread at any time.
    """

    def __init__(self, spare: int, new_block: Callable[[int], np.ndarray] = aligned_block) -> None:
        powers = range(_FIRST_SHELF - 1, _LAST_SHELF + 2)  # Each shelf in use has two neighbours.
        self._shelves = {power: deque[Notice](maxlen=spare) for power in powers}
        self._new_block = new_block
        self._spare = spare

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        if (size := math.prod(shape) * dtype.itemsize) < POOLED_FROM:
            return np.empty(shape, dtype)
        shelf = min((size - 1).bit_length(), _LAST_SHELF)
        block = self._idle_block(size, shelf) or self._fresh_block(size, shelf)
        lease = Lease(block.memory, self._shelves[block.shelf], block, block.start)
        return lease.array(shape, dtype)

    def _idle_block(self, size: int, shelf: int) -> _Block | None:
        """One that is too small is let go, or sizes that vary would pile blocks up."""
        block: _Block
        try:
            if self._shelves[shelf]:
                block = self._shelves[shelf].pop().subject
                return block if size <= len(block.memory) else None
            if len((notice := self._shelves[shelf + 1].pop()).subject.memory) <= 2 * size:
                block = notice.subject
                return block
            self._shelves[shelf + 1].append(notice)
        except IndexError:  # The shelf is empty, perhaps only since another thread came between.
            pass
        with suppress(IndexError):
            self._shelves[shelf - 1].pop()
        return None

    def _fresh_block(self, size: int, shelf: int) -> _Block:
        """Idle blocks of other sizes make way for it, the largest first."""
        others = [(n, idle) for n, idle in self._shelves.items() if idle and n != shelf]
        excess = sum(len(idle) << power for power, idle in others) - _IDLE_BYTES
        for power, idle in reversed(others):
            with suppress(IndexError):
                while excess > 0:
                    idle.popleft()
                    excess -= 1 << power
        # Rounded up, so that ragged batches of about the same size can share blocks.
        step = 1 << size.bit_length() - 5
        memory = self._new_block(size + -size % step)
        return _Block(memory, address(memory), shelf)

    def _empty(self, room: int) -> None:
        # The same deques, since leases hold them.
        for shelf in self._shelves.values():
            deque.__init__(shelf, maxlen=room)

    def expect(self, blocks: int) -> None:
        """Keep this many idle blocks besides the spare ones, as so many may come back at once."""
        if 0 < (self._shelves[_FIRST_SHELF].maxlen or 0) < self._spare + blocks:
            # None is carried over, since another thread might take it meanwhile.
            self._empty(self._spare + (1 << (blocks - 1).bit_length()))

    def close(self) -> None:
        self._empty(0)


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
