"""The order of a `Mix`.

Each source is an endless series of cycles, in each of which every sample comes once. The series
does not depend on the weights, so one number for each source says where it stands.
"""

import copy
import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import UsageError
from .._base.random import hashed, stream_key
from .interleaving import MOST_POSITIONS, Interleaving
from .order import Order, Runs, checked_shuffle, cut_into_blocks, digest, permute

# Sources take turns, so none can keep a table. Above this size a Feistel network mixes well enough.
_SORTED_UP_TO = 1 << 10
_interleaving = lru_cache(maxsize=16)(Interleaving)


def shares_of(weights: Sequence[float], length: int) -> tuple[int, ...]:
    """Whole numbers that add up to `length`, each less than one from its exact share."""
    total = sum(map(Fraction, weights))
    exact = [divmod(Fraction(weight) * length, total) for weight in weights]
    shares = [whole for whole, _ in exact]
    by_remainder = sorted(range(len(exact)), key=lambda source: -exact[source][1])
    for source in by_remainder[: length - sum(shares)]:
        shares[source] += 1
    return tuple(shares)


class Member(NamedTuple):
    """What the order has to know of one source."""

    samples: int
    sample_bytes: int
    borders: np.ndarray | None  # As `Order` takes them.


class _Cycles:
    """The series of one source, of `among` that are read at once."""

    def __init__(self, member: Member, shuffle: Any, seed: int, among: int) -> None:
        self._size, self._shuffle, self._seed = member.samples, shuffle, seed
        self.blocks = None
        if shuffle == "blocks" and member.samples:
            self.blocks = cut_into_blocks(*member, among=among)

    def ids(self, places: np.ndarray) -> np.ndarray:
        cycles, within = np.divmod(places, self._size)
        if not self._shuffle:
            return np.asarray(within)
        if self._size <= _SORTED_UP_TO and not self.blocks:
            numbers, rows = np.unique(cycles, return_inverse=True)
            counters = numbers[:, None] * self._size + np.arange(self._size)
            return np.asarray(hashed(np.uint64(self._seed), counters).argsort(1)[rows, within])
        for start, end in _equal_runs(cycles):
            within[start:end] = self._shuffled(int(cycles[start]), within[start:end])
        return np.asarray(within)

    def _shuffled(self, cycle: int, places: np.ndarray) -> np.ndarray:
        shuffle = partial(permute, sorted_up_to=_SORTED_UP_TO)
        if self.blocks:
            return self.blocks.slots(self._seed, cycle, places, shuffle)
        return shuffle(places, self._size, stream_key(self._seed, cycle, "order"))


def _equal_runs(ascending: np.ndarray) -> list[tuple[int, int]]:
    if ascending[0] == ascending[-1]:
        return [(0, len(ascending))]
    starts = (ascending[1:] != ascending[:-1]).nonzero()[0] + 1
    return list(itertools.pairwise([0, *starts.tolist(), len(ascending)]))


class _Phase(NamedTuple):
    """The rest of an epoch from `start`, as it is unless the weights change again."""

    start: int
    cursors: tuple[int, ...]  # Where each source stands in its series.
    counts: tuple[int, ...]


class MixedOrder(Order):
    may_be_reweighted = True

    def __init__(
        self,
        members: Sequence[Member],
        weights: Sequence[float],
        length: int,
        shuffle: Any,
        seed: int,
    ) -> None:
        super().__init__(length, False, seed, None, None)
        self.shuffle = checked_shuffle(shuffle)
        self._weights, self._shares = weights, shares_of(weights, length)
        self._sizes = np.array([member.samples for member in members], "<i8")
        self._first_ids = self._sizes.cumsum() - self._sizes
        self._series = [
            _Cycles(member, self.shuffle, int(stream_key(seed, "source", number)), len(members))
            for number, member in enumerate(members)
        ]
        self._ranks = 1  # So many positions in a row come from one source.
        # The epoch of the state that was loaded, and its phases.
        self._resumed = 0, [_Phase(0, (0,) * len(members), self._shares)]

    @property
    def _costly(self) -> bool:
        return True

    @property
    def same_every_epoch(self) -> bool:
        return False

    def possible_ids(self) -> np.ndarray:
        return np.array(self._weights, bool).repeat(self._sizes)

    def in_runs_of(self, runs: Runs) -> Order:
        """Under "blocks", a rank keeps to its own lanes only if all ranks take a source at once."""
        order = super().in_runs_of(runs)
        if self.shuffle != "blocks" or runs.ranks == self._ranks:
            return order
        other = copy.copy(order)
        assert isinstance(other, MixedOrder)
        other._ranks = runs.ranks
        return other.without_caches()

    def identity(self) -> dict[str, Any]:
        identity = super().identity() | {"mix": [self.length, digest(self._sizes)]}
        if blocks := [each.blocks.identity() for each in self._series if each.blocks]:
            identity["blocks"] = digest(np.frombuffer(repr(blocks).encode(), np.uint8))
        return identity

    def _phases(self, epoch: int) -> list[_Phase]:
        resumed, phases = self._resumed
        if epoch == resumed:
            return phases
        if epoch < resumed:  # The state does not say how earlier epochs went.
            return [_Phase(0, tuple(epoch * share for share in self._shares), self._shares)]
        ends = zip(phases[-1].cursors, phases[-1].counts, self._shares, strict=True)
        cursors = (cursor + count + (epoch - resumed - 1) * share for cursor, count, share in ends)
        return [_Phase(0, tuple(cursors), self._shares)]

    def _key(self, epoch: int, phase: _Phase) -> np.uint64:
        return stream_key("mix", phase.start, *((self.seed, epoch) if self.shuffle else ()))

    def _slots(self, epoch: int, positions: np.ndarray) -> np.ndarray:
        phases = self._phases(epoch)
        parts = np.split(positions, positions.searchsorted([each.start for each in phases[1:]]))
        pairs = zip(phases, parts, strict=True)
        return np.concatenate([self._in_phase(epoch, *pair) for pair in pairs if len(pair[1])])

    def _in_phase(self, epoch: int, phase: _Phase, positions: np.ndarray) -> np.ndarray:
        interleaving = _interleaving(phase.counts, self._ranks)
        sources, places = interleaving.deal(self._key(epoch, phase), positions - phase.start)
        places += np.array(phase.cursors, np.int64)[sources]
        rows = sources.astype(np.min_scalar_type(len(self._series))).argsort(kind="stable")
        sources, places, ids = sources[rows], places[rows], np.empty_like(places)
        for start, end in _equal_runs(sources):
            places[start:end] = self._series[sources[start]].ids(places[start:end])
        ids[rows] = places + self._first_ids[sources]
        return ids

    def state(self, epoch: int, runs: Runs) -> dict[str, Any]:
        phases = [[start, *map(list, numbers)] for start, *numbers in self._phases(epoch)]
        mix = {"shares": list(self._shares), "phases": phases, "ranks": runs.ranks}
        return super().state(epoch, runs) | {"mix": mix}

    def saved_runs(self, state: Mapping[str, Any]) -> Runs:
        ranks = state["mix"].get("ranks")
        if type(ranks) is not int or not 0 < ranks <= MOST_POSITIONS:
            raise UsageError(f"the state is damaged: ranks {ranks!r}")
        return super().saved_runs(state)._replace(ranks=ranks)

    def as_saved(self, state: Mapping[str, Any]) -> "MixedOrder":
        try:
            shares, saved = tuple(state["mix"]["shares"]), state["mix"]["phases"]
            phases = [_Phase(start, *map(tuple, numbers)) for start, *numbers in saved]
        except (KeyError, TypeError, ValueError):
            shares, phases = (), []
        starts = [phase.start for phase in phases]
        if not (
            phases
            and all(map(self._is_valid, [_Phase(0, shares, shares), *phases]))
            and starts == sorted({0, *starts})
        ):
            raise UsageError(f"the state is damaged: mix {state.get('mix')!r:.200}")
        other = copy.copy(self)
        other._shares, other._resumed = shares, (state["epoch"], phases)
        return other.without_caches()

    def _is_valid(self, phase: _Phase) -> bool:
        numbers = phase.start, *phase.cursors, *phase.counts
        return (
            all(type(number) is int and 0 <= number <= MOST_POSITIONS << 8 for number in numbers)
            and len(phase.cursors) == len(phase.counts) == len(self._sizes)
            and phase.start + sum(phase.counts) == self.length
            and not np.array(phase.counts)[self._sizes == 0].any()
        )

    @property
    def reweighted(self) -> bool:
        return self._shares != shares_of(self._weights, self.length)

    def with_own_weights(self, position: int) -> "MixedOrder":
        epoch, phases = self._resumed
        kept = [phase for phase in phases if phase.start < position]
        last = kept[-1] if kept else phases[0]
        interleaving = _interleaving(last.counts, self._ranks)
        dealt = interleaving.dealt(self._key(epoch, last), position - last.start)
        cursors = tuple((np.array(last.cursors, np.int64) + dealt).tolist())
        rest = _Phase(position, cursors, shares_of(self._weights, self.length - position))
        other = copy.copy(self)
        other._shares, other._resumed = (
            shares_of(self._weights, self.length),
            (epoch, [*kept, rest]),
        )
        return other.without_caches()
