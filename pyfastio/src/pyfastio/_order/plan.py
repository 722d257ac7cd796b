"""One rank's batches when they differ in size, or hold what no order can compute on demand.

Ranks take whole batches in turn. So after any step they have together consumed a prefix of the
epoch's positions, as under a `Schedule`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .grouping import ranges
from .schedule import BatchSpec


def evened(borders: np.ndarray, start: int, ranks: int) -> np.ndarray:
    """The borders after `start`, with more if that gives all ranks equally many batches.

    Batches are halved from the last to the first, and then their halves. Which cut is preferred to
    which does not depend on `start`, so a resumed epoch is cut as the whole one was.
    """
    borders = borders[max(int(borders.searchsorted(start, "right")) - 1, 0) :]
    while wanted := -np.count_nonzero(borders > start) % ranks:
        middles = ((borders[:-1] + borders[1:]) // 2)[np.diff(borders) > 1]
        if not len(middles):
            break
        borders = np.sort(np.concatenate([borders, middles[-wanted:]]), kind="stable")
    return np.asarray(borders[borders > start])


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(ABC):
    """It has the members of `Steps`, and gives ids too. Its arrays have an entry for each step."""

    counts: np.ndarray  # Of its rows, without repeats for padding.
    firsts: np.ndarray  # The ascending positions of the first rows.
    reached: np.ndarray  # What `consumed` gives, with one more entry for before the first step.
    length: int
    share: int
    stride: int = 1
    rows_each: int | None = None  # Set if every batch is padded to this many rows.
    only_padding_last: bool = False  # Whether this rank had no batch left for the last step.

    following = None

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def batch_size(self) -> int:
        return self.rows_each or max(int(self.counts.sum()) // max(len(self), 1), 1)

    def consumed(self, steps: int) -> int:
        return int(self.reached[steps])

    def batch(self, epoch: int, step: int) -> BatchSpec:
        count = int(self.counts[step])
        valid = 0 if self.only_padding_last and step == len(self) - 1 else count
        rows, first = self.rows_each or count, int(self.firsts[step])
        return BatchSpec(epoch, first, self.stride, valid, rows, place=(None, step))

    def positions(self, steps: range) -> np.ndarray:
        own = slice(steps.start, steps.stop, steps.step)
        counts = self.counts[own]
        rows = ranges(np.zeros_like(counts), counts)
        return np.asarray(self.firsts[own].repeat(counts) + rows * self.stride)

    def rows(self, steps: range) -> int:
        return int(self.counts[steps.start : steps.stop : steps.step].sum())

    def _steps_and_rows(self, positions: Any) -> tuple[Any, Any]:
        steps = self.firsts.searchsorted(positions, "right") - 1
        return steps, (positions - self.firsts[steps]) // self.stride

    @abstractmethod
    def ids(self, positions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def substitutes(self, position: int) -> Iterator[int]:
        """The samples to try at a position in place of a bad one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ListedPlan(Plan):
    samples: np.ndarray  # The ids of all its batches, without repeats for padding.
    # Each batch's group, and by group some samples that may stand in for a bad one.
    groups: np.ndarray | None = None
    spares: Mapping[int, list[int]] = field(default_factory=dict)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.asarray(self.counts.cumsum() - self.counts)

    def ids(self, positions: np.ndarray) -> np.ndarray:
        steps, rows = self._steps_and_rows(positions)
        return np.asarray(self.samples[self._offsets[steps] + rows])

    def substitutes(self, position: int) -> Iterator[int]:
        """Samples that fit into the batch of a position: its own, and then its group's spares."""
        step, row = self._steps_and_rows(position)
        offset = self._offsets[step]
        yield from np.roll(self.samples[offset : offset + self.counts[step]], -row - 1).tolist()
        yield from self.spares.get(0 if self.groups is None else int(self.groups[step]), ())
