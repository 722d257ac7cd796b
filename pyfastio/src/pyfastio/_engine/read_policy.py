"""When to read ahead, and how far."""

import weakref

from .._sources.source import Source
from .._sources.stored import stored_readers, stored_sample_bytes
from .._storage.store import Store
from .._system.cpus import default_threads
from .._system.platform import blocks_read
from .read_ahead import ReadAhead
from .recipe import ReadWish, Recipe

_BUDGET = 1 << 30  # It holds a block of every lane, and those that follow them.
_BUDGET_ON_DEMAND = 128 << 20
_LOOK_EVERY = 32 << 20  # Bytes delivered, between looks at whether they came from a disk.
_SMALLEST_COLD_SAMPLE = 32 << 10  # Below it, handing a read to a thread costs as much as the read.
# Storage is slow once 4 in 32 of libfastio's probes are, and until fewer than 4 in 128 are.
_SLOW_PROBES, _PROBES_TO_START, _PROBES_TO_STOP = 4, 32, 128
_DISK_THREADS = 8
_REMOTE_THREADS = 32
_MOST_THREADS = 128


class _Pace:
    """Whether a store's reads have been waiting, as on a network's file system."""

    def __init__(self, store: Store) -> None:
        self._counts = store.pace
        self._slow = False
        self._before = store.pace.prompt, store.pace.slow

    def is_slow(self) -> bool:
        now = self._counts.prompt, self._counts.slow
        prompt, slow = now[0] - self._before[0], now[1] - self._before[1]
        among = _PROBES_TO_STOP if self._slow else _PROBES_TO_START
        if slow >= _SLOW_PROBES or prompt >= among:
            self._slow = slow * among >= _SLOW_PROBES * (slow + prompt)
            self._before = now
        return self._slow


class _Disk:
    """Whether this process's reads have been coming from a disk, and not from the page cache."""

    def __init__(self) -> None:
        self._delivered, self._blocks_read, self._cold = 0, blocks_read(), False

    def is_cold(self, delivered: int) -> bool:
        self._delivered += delivered
        if self._delivered >= _LOOK_EVERY:
            before, self._blocks_read = self._blocks_read, blocks_read()
            from_disk = 512 * (self._blocks_read - before) / self._delivered
            self._cold, self._delivered = from_disk > (0 if self._cold else 0.25), 0
        return self._cold


class ReadPolicy:
    """The page cache is best read by the workers, so by default only slow storage is read ahead.

    Each process that reads has one.
    """

    def __init__(self, source: Source, wish: ReadWish) -> None:
        stored, self._readers = stored_readers(source).values(), max(wish.processes, 1)
        stores = [each._store.base for each in stored]
        remote = any(store.remote for store in stores)
        self._sample_bytes = stored_sample_bytes(stored)
        self._paces = [_Pace(store) for store in stores if not store.remote]
        self._disk = _Disk() if self._sample_bytes >= _SMALLEST_COLD_SAMPLE else None
        blocks = wish.blocks and not all(store.whole_files for store in stores)
        # Only one reader of all the batches can take a block in one piece.
        in_one_piece = any(each._reads_blocks_ahead for each in stored) and not wish.processes
        at_once = remote or (blocks and in_one_piece)
        self._budget = wish.budget or (_BUDGET if at_once else 0)
        self._budget_on_demand = _BUDGET if blocks else _BUDGET_ON_DEMAND
        self._threads = _REMOTE_THREADS if remote else _DISK_THREADS
        self._slow_threads = min(max(8 * default_threads(), _REMOTE_THREADS), _MOST_THREADS)
        self._started: weakref.WeakSet[ReadAhead] = weakref.WeakSet()

    def renewed(self, current: ReadAhead | None, recipe: Recipe, samples: int) -> ReadAhead | None:
        """The read-ahead to go on with, now that `samples` more have been delivered."""
        slow = sum(pace.is_slow() for pace in self._paces) > 0  # Each must get its look.
        budget = self._budget
        if not budget and (
            slow or (self._disk and self._disk.is_cold(samples * self._sample_bytes))
        ):
            budget = self._budget_on_demand
        if not budget:
            if current is not None:
                current.close()
            return None
        if current is None:
            current = ReadAhead(recipe, max(budget // self._readers, 1), self._readers)
            self._started.add(current)
        threads = self._slow_threads if slow else self._threads
        current.most_threads = max(threads // self._readers, _DISK_THREADS)
        current.always_crosses = slow
        return current

    def stop(self) -> None:
        started = list(self._started)
        for read_ahead in started:
            read_ahead.close()
        for read_ahead in started:
            read_ahead.join()
