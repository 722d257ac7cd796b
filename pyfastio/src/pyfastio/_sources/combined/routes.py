"""Where each sample of a source that is made of sources really is.

Any nesting is flattened into one table of runs, so finding a chunk's samples takes a few numpy
calls however many members there are. Only ids that were given one by one take memory each.
"""

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.columns import starts_of
from ..._order.grouping import ranges
from ..source import Source

_LISTED = -1  # The leaf of a run that leads into the lists.


class Leaf(NamedTuple):
    """A source that is not made of sources."""

    source: Source
    labels: tuple[int, ...] | None = None  # The new number of each label, unless they all stay.


def as_array(ids: np.ndarray | range) -> np.ndarray:
    return (
        np.arange(ids.start, ids.stop, ids.step, dtype=np.int64) if isinstance(ids, range) else ids
    )


def _end_to_end(lists: Sequence[np.ndarray]) -> np.ndarray:
    """A lone list is shared rather than copied, since many sources may wrap one large parent."""
    filled = [each for each in lists if len(each)]
    return filled[0] if len(filled) == 1 else np.concatenate(lists)


def firsts_within(firsts: np.ndarray, ids: range) -> np.ndarray:
    """For each of `firsts`, the first place in an ascending range whose id is not below it."""
    return np.asarray(np.clip(-((ids.start - firsts) // ids.step), 0, len(ids)))


@dataclass(frozen=True, eq=False)
class Routes:
    """Sample `firsts[run] + i` is sample `origins[run] + i * steps[run]` of that run's leaf.

    If the run is a listed one, that number is a place in `listed_leaves` and `listed_ids` instead.
    """

    leaves: list[Leaf]  # They are distinct.
    length: int
    firsts: np.ndarray
    origins: np.ndarray
    steps: np.ndarray
    run_leaves: np.ndarray
    listed_leaves: np.ndarray
    listed_ids: np.ndarray

    @classmethod
    def whole(cls, source: Source) -> "Routes":
        run = np.array([[0], [0], [1], [0]], np.int64)
        lists = np.empty(0, np.int32), np.empty(0, np.int64)
        return cls([Leaf(source)], len(source), run[0], run[1], run[2], run[3], *lists)

    def of(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each sample's leaf, and its id there."""
        runs = self.firsts.searchsorted(ids, "right") - 1
        leaves = self.run_leaves[runs]
        own = self.origins[runs] + (ids - self.firsts[runs]) * self.steps[runs]
        if len(self.listed_ids):
            places = own[listed := leaves == _LISTED]
            leaves[listed], own[listed] = self.listed_leaves[places], self.listed_ids[places]
        return leaves, own

    def picked(self, ids: np.ndarray | range) -> "Routes":
        """The routes of these samples, in this order.

        They hold no more than these samples need, since many may be picked of one large parent.
        """
        return self._picked(ids)._without_unused_leaves()

    def _picked(self, ids: np.ndarray | range) -> "Routes":
        if not isinstance(ids, range) or len(ids) < len(self.listed_ids):
            leaves, own = self.of(as_array(ids))
            run = np.array([[0], [0], [1], [_LISTED]], np.int64)
            lists = leaves.astype(np.int32), own
            return Routes(self.leaves, len(ids), run[0], run[1], run[2], run[3], *lists)
        if ids.step < 0:
            last = self.length - 1
            return self._reversed()._picked(range(last - ids.start, last - ids.stop, -ids.step))
        firsts = firsts_within(self.firsts, ids)
        kept = np.diff(firsts, append=len(ids)) > 0
        origins = self.origins + (ids.start + firsts * ids.step - self.firsts) * self.steps
        runs = firsts[kept], origins[kept], self.steps[kept] * ids.step, self.run_leaves[kept]
        return Routes(self.leaves, len(ids), *runs, self.listed_leaves, self.listed_ids)

    def _without_unused_leaves(self) -> "Routes":
        used = np.zeros(len(self.leaves) + 1, bool)  # The last place takes `_LISTED`.
        used[self.run_leaves] = used[self.listed_leaves] = True
        if used[:-1].all():
            return self
        numbers = np.append(used[:-1].cumsum(dtype=np.int64) - 1, _LISTED)
        return dataclasses.replace(
            self,
            leaves=[self.leaves[number] for number in np.flatnonzero(used[:-1]).tolist()],
            run_leaves=numbers[self.run_leaves],
            listed_leaves=numbers.astype(np.int32)[self.listed_leaves],
        )

    def _reversed(self) -> "Routes":
        lengths = np.diff(self.firsts, append=self.length)
        return dataclasses.replace(
            self,
            firsts=starts_of(lengths[::-1]),
            origins=(self.origins + (lengths - 1) * self.steps)[::-1],
            steps=-self.steps[::-1],
            run_leaves=self.run_leaves[::-1],
        )

    @classmethod
    def joined(cls, parts: Sequence["Routes"], which: np.ndarray) -> "Routes":
        """The parts that `which` numbers, end to end. Repeating one costs no Python."""
        numbers: dict[Leaf, int] = {}
        origins, run_leaves, listed_leaves, listed = [], [], [], 0
        for part in parts:
            own = [numbers.setdefault(leaf, len(numbers)) for leaf in part.leaves]
            renumbered = np.array([*own, _LISTED], np.int64)
            origins.append(part.origins + listed * (part.run_leaves == _LISTED))
            run_leaves.append(renumbered[part.run_leaves])
            same = own == list(range(len(own)))
            listed_leaves.append(
                part.listed_leaves if same else renumbered.astype(np.int32)[part.listed_leaves]
            )
            listed += len(part.listed_ids)
        counts = np.array([len(part.firsts) for part in parts], np.int64)
        lengths = np.array([part.length for part in parts], np.int64)[which]
        repeats = counts[which]
        runs = ranges(starts_of(counts)[which], repeats)
        firsts = np.concatenate([part.firsts for part in parts])[runs]
        return cls(
            list(numbers),
            int(lengths.sum()),
            firsts + starts_of(lengths).repeat(repeats),
            np.concatenate(origins)[runs],
            np.concatenate([part.steps for part in parts])[runs],
            np.concatenate(run_leaves)[runs],
            _end_to_end(listed_leaves),
            _end_to_end([part.listed_ids for part in parts]),
        )

    def relabelled(self, labels: Sequence[int]) -> "Routes":
        """The same samples, with `labels[n]` wherever they had the label `n`."""

        def renumbered(leaf: Leaf) -> Leaf:
            own = (
                labels if leaf.labels is None else [labels[n] if n >= 0 else n for n in leaf.labels]
            )
            return Leaf(leaf.source, tuple(own))

        return dataclasses.replace(self, leaves=list(map(renumbered, self.leaves)))

    def with_leaves(self, leaves: list[Leaf]) -> "Routes":
        """The same runs with one of these in place of each leaf. Those that repeat become one."""
        return Routes.joined([dataclasses.replace(self, leaves=leaves)], np.zeros(1, np.int64))

    @property
    def runs_forward(self) -> bool:
        """Whether reading the samples in order seldom goes back in a leaf."""
        turns = np.count_nonzero(self.listed_ids[1:] < self.listed_ids[:-1])
        return bool((self.steps > 0).all() and turns <= len(self.firsts) + len(self.leaves))

    def digest(self) -> str:
        digest = hashlib.sha256(repr([leaf.labels for leaf in self.leaves]).encode())
        runs = self.firsts, self.origins, self.steps, self.run_leaves
        for numbers in (*runs, self.listed_leaves, self.listed_ids):
            digest.update(np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("<")).data)
        return digest.hexdigest()[:16]
