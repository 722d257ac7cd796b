"""How an epoch's positions are dealt to ranks and batches.

Rank r takes the positions equal to r modulo the world size. After any step, what all ranks have
consumed together is a prefix of the epoch, so one number records it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from .._base.doubts import warn
from .._base.errors import UsageError

LAST_BATCH_MODES = ("partial", "drop", "pad", "uneven")

# Ways through the GPU's kernels, each as the values that choose it.
Ways: TypeAlias = frozenset[tuple[int, ...]]


class Asker(NamedTuple):
    """The iterator that wants a batch. Iterators are told apart by numbers."""

    number: int
    epoch: int  # The one that it is in. It may ask for batches of the next.
    alive: frozenset[int]  # All the loader's iterators that may still ask.


class BatchSpec(NamedTuple):
    """Everything that tells one batch from another."""

    epoch: int
    first: int  # the position of the first row
    stride: int
    valid_rows: int
    rows: int  # the rest repeat the last valid row, or `first` if there is none
    # The row, sample and cause of each fault that a step on the device has found.
    rejected: tuple[tuple[int, int, str], ...] = ()
    # None unless a GPU decodes. If it has to take any other way, the host decodes too, to check it.
    trusted_on_gpu: Ways | None = None
    # From these a worker process can tell which batches will come.
    # The place is a schedule and a step. A plan is too large for that, and comes with the recipe.
    place: "tuple[Schedule | None, int] | None" = None
    asker: Asker | None = None

    @property
    def is_planned(self) -> bool:
        return self.place is not None and self.place[0] is None

    def positions(self, start: int, stop: int) -> np.ndarray:
        rows = np.arange(start, stop, dtype=np.int64)
        if self.valid_rows < self.rows:
            rows = np.minimum(rows, max(self.valid_rows - 1, 0))
        return rows * self.stride + self.first


class Steps(Protocol):
    """One rank's batches in a pass: a `Schedule` if they have one size, or else a `Plan`."""

    @property
    def length(self) -> int:
        """The position at which the epoch ends."""

    @property
    def batch_size(self) -> int:
        """The rows of a typical batch."""

    @property
    def share(self) -> int:
        """About how many samples a whole epoch gives this rank."""

    @property
    def following(self) -> "Steps | None":
        """Those of the next epoch, if they are known already."""

    def __len__(self) -> int: ...

    def consumed(self, steps: int) -> int:
        """The position that all ranks together have reached after `steps` steps."""

    def batch(self, epoch: int, step: int) -> BatchSpec: ...

    def positions(self, steps: range) -> np.ndarray:
        """The positions of these steps' rows, in order."""

    def rows(self, steps: range) -> int:
        """About how many rows these steps have."""


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@dataclass(frozen=True)
class Schedule:
    """One rank's batches for positions `start` to `length` of an epoch."""

    length: int
    batch_size: int
    last_batch: str
    rank: int
    world_size: int
    start: int = 0

    @property
    def share(self) -> int:
        return _ceil_div(self.length, self.world_size)

    @property
    def following(self) -> "Schedule":
        return replace(self, start=0)

    @property
    def _remaining(self) -> int:
        return self.length - self.start

    @property
    def _first(self) -> int:
        return self.start + (self.rank - self.start) % self.world_size

    @property
    def _own(self) -> int:
        return max(_ceil_div(self.length - self._first, self.world_size), 0)

    def __len__(self) -> int:
        if self.last_batch == "uneven":
            return _ceil_div(self._own, self.batch_size)
        if self.last_batch == "drop":
            return self._remaining // (self.batch_size * self.world_size)
        return _ceil_div(self._remaining, self.batch_size * self.world_size)

    @property
    def _starved_ranks(self) -> int:
        """How many ranks would have nothing for the last step of a "partial" epoch."""
        tail = self._remaining % (self.batch_size * self.world_size)
        return max(self.world_size - tail, 0) if tail and self.last_batch == "partial" else 0

    @property
    def possible(self) -> bool:
        """A starved rank holds one position back from the step before, if that can spare it."""
        return not self._starved_ranks or (len(self) > 1 and self.batch_size > 1)

    def check(self) -> None:
        sizes = f"{self.length} samples, batch size {self.batch_size}"
        if self.world_size > 1:
            sizes += f", {self.world_size} ranks"
        if not self.possible:
            raise UsageError(
                f"last_batch='partial' cannot give every rank the same number of non-empty batches "
                f"({sizes}); use last_batch='pad' or 'drop', or 'uneven' for evaluation"
            )
        if self.last_batch == "drop" and not len(self):
            warn(
                f"last_batch='drop' leaves no batch at all ({sizes}); use a smaller batch size, "
                "or last_batch='partial' or 'pad'"
            )

    @cached_property
    def _plain_steps(self) -> int:
        """Before this step, every batch is full on every rank."""
        return len(self) - 2

    def consumed(self, steps: int) -> int:
        if steps <= self._plain_steps:
            return self._reach(steps)
        if steps >= len(self):
            # Under "uneven" this rank may be done while others have a step to go.
            others_done = self.last_batch != "uneven"
            return self.length if others_done else min(self._reach(steps), self.length)
        held_back = self._starved_ranks if steps and steps == len(self) - 1 else 0
        return self._reach(steps) - held_back

    def _reach(self, steps: int) -> int:
        return self.start + steps * self.batch_size * self.world_size

    def batch(self, epoch: int, step: int) -> BatchSpec:
        if step < self._plain_steps:
            first = self._reach(step) + (self.rank - self.start) % self.world_size
            size = self.batch_size
            return BatchSpec(epoch, first, self.world_size, size, size, place=(self, step))
        begin, end = self.consumed(step), min(self.consumed(step + 1), self._reach(step + 1))
        first = begin + (self.rank - begin) % self.world_size
        valid_rows = max(_ceil_div(end - first, self.world_size), 0)
        if not valid_rows:
            first = first - self.world_size if first >= self.world_size else self.length - 1
        rows = self.batch_size if self.last_batch == "pad" else valid_rows
        return BatchSpec(epoch, first, self.world_size, valid_rows, rows, place=(self, step))

    def positions(self, steps: range) -> np.ndarray:
        first, last, size = self.batch(0, steps[0]), self.batch(0, steps[-1]), self.batch_size
        end = last.first + max(last.valid_rows - 1, 0) * last.stride
        # The last step may have one row more than the others, which the one before held back.
        batches, rows = np.divmod(np.arange((len(steps) + 1) * size, dtype=np.int64), size)
        positions = min(first.first, end) + (batches * steps.step * size + rows) * first.stride
        return np.asarray(positions[positions <= end])

    def rows(self, steps: range) -> int:
        return len(steps) * self.batch_size
