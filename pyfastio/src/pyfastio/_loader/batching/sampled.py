"""The batches of a torch batch sampler, or of anything else that gives lists of ids.

A position counts this rank's steps, since only the sampler knows what the other ranks get.
"""

import itertools
import operator
import time
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._data.columns import starts_of
from ..._order.order import Order, Runs, digest
from ..._order.plan import ListedPlan
from ..._order.ranks import Ranks
from ..._order.schedule import Steps
from ..._system.launchers import variable
from .base import Batching, Layout, Pass
from .sampler_epochs import SamplerEpochs

_BY = "a batch sampler"
_END = 1 << 52  # Stands for an epoch's end, which is not known before it comes.
# A sampler may be endless, so it is drawn from in parts. Nothing is prefetched between two.
_BATCHES_AT_ONCE = 4096
_SECONDS_AT_ONCE, _FEWEST_AT_ONCE = 0.5, 64  # For a slow sampler.
_NEARLY_ALL = 0.05  # A rank that is within this share of all the samples seems not to be sharded.


def _checked_ids(batch: Any, count: int) -> np.ndarray:
    try:
        ids = np.asarray(batch)
    except ValueError:
        ids = np.array(None)
    if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu":
        raise UsageError(
            f"batch_size must be an integer, a fio.Budget, a fio.Grouped, a fio.Repeated, or a "
            f"batch sampler that gives non-empty lists of sample ids, but this gave {batch!r:.60}. "
            "Put a sampler of single ids in torch's BatchSampler"
        )
    if ids.min() < 0 or ids.max() >= count:
        outside = ids[(ids < 0) | (ids >= count)][0]
        raise UsageError(f"the batch sampler gave {outside}, but the ids are 0 to {count - 1}")
    return ids.astype(np.int64)  # This copies, as a sampler may fill the same array again.


def _a_part_of(coming: Iterator[np.ndarray]) -> list[np.ndarray]:
    """Where a part ends changes no batch, so it may depend on the clock."""
    batches, deadline = [], time.monotonic() + _SECONDS_AT_ONCE
    for batch in itertools.islice(coming, _BATCHES_AT_ONCE):
        batches.append(batch)
        if len(batches) >= _FEWEST_AT_ONCE and time.monotonic() > deadline:
            break
    return batches


class _Drawing:
    """One pass over the sampler, from step `start` on."""

    def __init__(self, sampler: Any, count: int, start: int, rank: int, ranks: int) -> None:
        self._sampler, self._count, self._rank, self._ranks = sampler, count, rank, ranks
        self._step, self._rows = start, 0  # Of the first batch that no plan has had.
        self._coming: Iterator[np.ndarray] | None = None
        self._latest: ListedPlan | None = None
        self.opening = np.empty(0, np.int64)  # The epoch's first batch.

    def _from_step(self) -> Iterator[np.ndarray]:
        self._rows = 0
        for step, batch in enumerate(self._sampler):
            if not step:
                self.opening = _checked_ids(batch, self._count)
            if step < self._step:
                self._rows += len(batch)
            else:
                yield _checked_ids(batch, self._count)

    def after(self, part: Steps) -> ListedPlan | None:
        if part.consumed(len(part)) == _END:
            return None
        # An interruption may have kept the caller from taking the latest part.
        return self.next_part() if part is self._latest else self._latest

    def next_part(self) -> ListedPlan:
        # If the sampler fails or is interrupted, the next call starts it again and skips.
        coming, self._coming = self._coming or self._from_step(), None
        batches = _a_part_of(coming)
        following = next(coming, None)
        counts = np.array(list(map(len, batches)), np.int64)
        reached = np.arange(self._step, self._step + len(batches) + 1, dtype=np.int64)
        if following is None:
            reached[-1] = _END
        plan = ListedPlan(
            samples=np.concatenate([counts[:0], *batches]),
            counts=counts,
            firsts=(self._rows + starts_of(counts)) * self._ranks + self._rank,
            reached=reached,
            length=_END,
            share=-(-self._count // self._ranks),
            stride=self._ranks,
            spares={0: self.opening.tolist()},
        )
        step, rows = self._step + len(batches), self._rows + int(counts.sum())
        rest = None if following is None else itertools.chain([following], coming)
        self._step, self._rows, self._coming, self._latest = step, rows, rest, plan
        return plan


class BySampler(Batching):
    def __init__(self, sampler: Any, ranks: Ranks) -> None:
        # Some samplers are their own iterators, and start again in `__iter__`.
        restarts = isinstance(sampler, Sized) or hasattr(sampler, "set_epoch")
        if isinstance(sampler, Iterator) and not restarts:
            raise UsageError(
                "batch_size is an iterator, which would give batches for only one epoch; pass "
                "the batch sampler itself, or a list of batches"
            )
        self._sampler, self._ranks = sampler, ranks
        self.size = getattr(sampler, "batch_size", None)
        self._epochs = SamplerEpochs(sampler)
        self._warned = False
        self._peeked: tuple[object, Pass] | None = None

    def end(self, order: Order) -> int:
        return _END

    def epoch_set_elsewhere(self) -> int | None:
        epoch = self._epochs.set_by_user()
        return None if epoch is None else arguments.integer("a sampler's epoch", epoch, 0)

    def count(self, order: Order, epoch: int) -> int:
        return len(self._sampler)

    def _place(self) -> tuple[int, int]:
        """The rank serves only to give each its own draws, so it need not be certain."""
        if self._ranks.known:
            return self._ranks.resolve()
        return variable("RANK") or 0, variable("WORLD_SIZE") or 1

    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        wanted = epoch, start, *self._place()
        peeked, self._peeked = self._peeked, None
        laid_out = (
            peeked[1] if peeked and peeked[0] == wanted else self._draw(order, saved, *wanted)
        )
        if peeking:
            self._peeked = wanted, laid_out
        return laid_out

    def _draw(
        self, order: Order, saved: Layout, epoch: int, start: int, rank: int, ranks: int
    ) -> Pass:
        resumed = saved.notes if 0 < start < _END else {}
        if resumed and resumed["ranks"] != ranks:
            raise UsageError(
                f"the state is from the middle of an epoch on {resumed['ranks']} rank(s), and a "
                f"batch sampler cannot go on from there on {ranks}. Begin the epoch again with a "
                f"new loader and set_epoch({epoch}), or use fio.Budget or fio.Grouped"
            )
        self._epochs.tell(epoch)
        drawing = _Drawing(self._sampler if start < _END else (), order.length, start, rank, ranks)
        plan = drawing.next_part()
        # The rank and its digest are one value, which no checkpoint can merge from two ranks.
        opening = [rank, digest(drawing.opening)]
        notes = {"by": _BY, "ranks": ranks, "opening": opening}
        if resumed and resumed["opening"][0] == rank and list(resumed["opening"]) != opening:
            warn(
                f"the batch sampler does not give the batches that it gave when the state was "
                f"saved, so epoch {epoch} repeats some samples and misses others. To resume "
                "exactly, a sampler must depend on nothing but its seed and set_epoch"
            )
        if ranks > 1 and not start:
            self._warn_if_unsharded(plan, order.length, ranks)
        if plan.consumed(len(plan)) == _END:
            return Pass(plan, Layout(Runs(), notes))
        return Pass(
            plan, Layout(Runs(), notes), "", drawing.after, lambda: len(self._sampler) - start
        )

    def _warn_if_unsharded(self, first_part: ListedPlan, count: int, ranks: int) -> None:
        steps = len(first_part)
        if first_part.consumed(steps) != _END:
            steps = operator.length_hint(self._sampler)  # It is 0 for an endless one.
        rows = len(first_part.samples) * steps / max(len(first_part), 1)
        if abs(rows - count) < _NEARLY_ALL * count and not self._warned:
            self._warned = True
            warn(
                f"the batch sampler gives this rank about as many samples as the source has, so "
                f"all {ranks} ranks may get the same. A sampler must do its own sharding, as one "
                "around torch's DistributedSampler does; if this is meant, pass world_size=1"
            )

    def blank_notes(self) -> dict[str, Any]:
        return {"by": _BY, "ranks": 0, "opening": []}

    def _check_notes(self, notes: Mapping[str, Any], position: int) -> None:
        opening = notes.get("opening")
        if not (type(notes.get("ranks")) is int and isinstance(opening, Sequence) and opening):
            raise UsageError(f"the state is damaged: batching {notes!r:.200}")
