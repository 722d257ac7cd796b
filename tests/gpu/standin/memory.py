"""The addresses that a kernel can reach: device memory and pinned memory."""

import bisect
import ctypes
import mmap
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from .errors import Fault

JUNK = 0xCD  # Large and negative as any integer or float.
_CAPACITY = 1 << 36
_MAP_NORESERVE = 0x4000
_GUARD = 1 << 16

_process = ctypes.CDLL(None)
HAS_ASAN = hasattr(_process, "__asan_poison_memory_region")


def _tell_asan(function, address, size):
    if HAS_ASAN:
        _process[function](ctypes.c_void_p(address), ctypes.c_size_t(size))


@dataclass(eq=False)
class Block:
    address: int
    room: int
    size: int = 0
    freed: bool = False


class Memory:
    """Blocks of one mapping, far apart, with everything between them guarded by ASan.

    The mapping stays, so that work which comes too late finds junk and does not crash the tests.
    """

    def __init__(self):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        self._bytes = np.frombuffer(mmap.mmap(-1, _CAPACITY, flags), np.uint8)
        self._base = self._bytes.ctypes.data
        self._used = 0
        self._blocks = []
        self._spare = defaultdict(deque)

    @property
    def extent(self):
        return self._base, self._used

    def holds(self, address):
        return 0 <= address - self._base < self._used

    def view(self, address, size):
        return self._bytes[address - self._base : address - self._base + size]

    def reserve(self, size):
        """A block that is still guarded."""
        room = max(_GUARD, 1 << (size - 1).bit_length())
        block = self._spare[room].popleft() if self._spare[room] else self._extend(room)
        block.size, block.freed = size, False
        return block

    def allocate(self, size, *, junk):
        block = self.reserve(size)
        self.unguard(block.address, size)
        if junk:
            self.view(block.address, size).fill(JUNK)
        return block

    def unguard(self, address, size):
        _tell_asan("__asan_unpoison_memory_region", address, size)

    def free(self, block, *, junk):
        if junk:
            self.view(block.address, block.size).fill(JUNK)
        _tell_asan("__asan_poison_memory_region", block.address, -(-block.size // 8) * 8)
        block.freed = True
        self._spare[block.room].append(block)

    def nearest(self, address):
        """The block that `address` is in, or in the guards of. None outside this memory."""
        if not self.holds(address):
            return None
        index = bisect.bisect(self._blocks, address + _GUARD, key=lambda block: block.address)
        return self._blocks[index - 1]

    def describe(self, address):
        if not (block := self.nearest(address)):
            return f"address {address:#x}"
        state = "a freed" if block.freed else "an"
        return f"byte {address - block.address} of {state} allocation of {block.size}"

    def _extend(self, room):
        start, length = self._base + self._used, room + 2 * _GUARD
        if self._used + length > _CAPACITY:
            raise Fault(f"the stand-in is out of memory, with {room} more bytes wanted")
        self._used += length
        _tell_asan("__asan_poison_memory_region", start, length)
        self._blocks.append(block := Block(start + _GUARD, room))
        return block
