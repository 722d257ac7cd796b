"""When a loader reads ahead, and how far."""

import weakref
from typing import TYPE_CHECKING

from .._base import arguments
from .._base.errors import UsageError
from .._sources.packed.file import PackedFile
from .._sources.source import Source
from .._system.platform import blocks_read
from .recipe import Recipe

if TYPE_CHECKING:
    from .read_ahead import ReadAhead

_BUDGET = 1 << 30  # holds a block of every lane, and those that follow them
_COLD_FILE_BUDGET = 128 << 20
_LOOK_EVERY = 32 << 20  # bytes delivered, between looks at whether they came from a disk
_SMALLEST_COLD_SAMPLE = 32 << 10  # below it, handing a read to a thread costs as much as the read


class Reading:
    """A file in the page cache is best read by the workers, so by default it is not read ahead."""

    def __init__(
        self, cache: str | None, budget: int | None, inline: bool, processes: bool
    ) -> None:
        self._cache = arguments.choice("cache", cache, (None, "memory"))
        self._asked = None if budget is None else arguments.integer("read_ahead", budget, 0)
        if self._asked and processes:
            raise UsageError(
                "read_ahead does not go with processes, which each read for themselves"
            )
        self._automatic = budget is None and not (inline or processes)
        self._budget = self._asked or 0
        self._watching = self.possible = False
        self._delivered = self._sample_bytes = 0
        self._blocks_read = blocks_read()
        self._cached: Source | None = None
        self._started: weakref.WeakSet[ReadAhead] = weakref.WeakSet()

    def prepare(self, source: Source, blocks: bool) -> Source:
        """The source as the loader should read it."""
        self._sample_bytes = source._sample_bytes()
        if not isinstance(source, PackedFile):
            if self._asked:
                raise UsageError(f"read_ahead is for packed data; pack {source._title} first")
        elif self._automatic and (blocks or source._store.remote):
            self._budget = _BUDGET
        elif self._automatic:
            self._watching = self._sample_bytes >= _SMALLEST_COLD_SAMPLE
        self.possible = self._watching or self._budget > 0
        if self._cache:
            self._cached = source = source._in_memory()
        return source

    def stop(self) -> None:
        started = list(self._started)
        for read_ahead in started:
            read_ahead.close()
        for read_ahead in started:
            read_ahead.join()
        if self._cached is not None:
            self._cached._leave_memory()

    def _watch(self, samples: int) -> None:
        self._delivered += samples * self._sample_bytes
        if self._delivered >= _LOOK_EVERY:
            before, self._blocks_read = self._blocks_read, blocks_read()
            from_disk = 512 * (self._blocks_read - before) / self._delivered
            self._budget = _COLD_FILE_BUDGET if from_disk > (0 if self._budget else 0.25) else 0
            self._delivered = 0

    def renewed(
        self, current: "ReadAhead | None", recipe: Recipe, samples: int
    ) -> "ReadAhead | None":
        """The read-ahead to go on with, now that `samples` more have been delivered."""
        if self._watching:
            self._watch(samples)
        if self._budget and current is None:
            from .read_ahead import ReadAhead

            self._started.add(current := ReadAhead(recipe, self._budget))
        if not self._budget and current is not None:
            current.close()
            return None
        return current
