"""torch's caching allocators at their worst: freed memory is overwritten as soon as it may be."""

import weakref
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from .memory import Block
from .streams import Stream


@dataclass(eq=False)
class Allocation:
    block: Block
    stream: Stream | None  # Pinned memory belongs to no stream.
    recorded: set[Stream] = field(default_factory=set)
    last_uses: dict[Stream, int] = field(default_factory=dict)

    def is_in_danger(self):
        """Whether a stream that the allocator does not know of has yet to use it."""
        known = {self.stream, *self.recorded}
        uses = self.last_uses.items()
        return any(stream.finished < count for stream, count in uses if stream not in known)


class Allocator:
    def __init__(self, gpu):
        self._gpu = gpu
        self._live = {}
        # Finalizers run at any moment, so they only add to this.
        self._dropped = deque()
        self.allocated = 0
        self.peak = 0

    def allocate(self, size, stream):
        with self._gpu.lock():
            block = self._gpu.memory.allocate(size, junk=not self._gpu.idle)
            allocation = self._live[block] = Allocation(block, stream)
            if stream:
                self.allocated += size
                self.peak = max(self.peak, self.allocated)
            return allocation

    def free_with(self, owner, allocation):
        weakref.finalize(owner, self._dropped.append, allocation).atexit = False

    def find(self, address):
        return self._live.get(self._gpu.memory.nearest(address))

    def collect(self):
        """Free what has been dropped. Returns the streams that should now run ahead."""
        hurried = []
        while self._dropped:
            allocation = self._dropped.popleft()
            del self._live[allocation.block]
            if allocation.stream is None:
                self._free(allocation.block)
                continue
            self.allocated -= allocation.block.size
            self._free_in_turn(allocation)
            if allocation.is_in_danger():
                hurried += [allocation.stream, *allocation.recorded]
        return hurried

    def _free_in_turn(self, allocation):
        """Free it once its own stream and the recorded ones have done the work that they have."""
        waiting = {allocation.stream, *allocation.recorded}

        def arrive(stream):
            waiting.remove(stream)
            if not waiting:
                self._free(allocation.block)

        for stream in waiting:
            stream.append(partial(arrive, stream))

    def _free(self, block):
        self._gpu.memory.free(block, junk=not self._gpu.idle)
