"""The iterator over one epoch."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._device.modes import records_gradients, restore_gradients
from .._engine.executor import Executor
from .._engine.read_policy import ReadPolicy
from .._engine.replacing import ErrorLog, Fault
from .._order.schedule import BatchSpec
from .._system.blame import interruption_behind
from .batching.base import Pass
from .prefetch import Prefetcher
from .progress import Progress
from .stats import Stats


class Owner(NamedTuple):
    """What an epoch needs of its loader, which stays alive for as long as its methods are held."""

    progress: Progress
    stats: Stats
    log: ErrorLog
    read_policy: ReadPolicy | None
    executor: Callable[[], Executor]
    hand_on: Callable[[Prefetcher | None], None]  # It takes the start of the next epoch.
    begin: Callable[[], "Epoch"]


class Epoch:
    """One pass. A batch that fails is raised at its turn, and the pass can go on after it."""

    def __init__(self, owner: Owner, number: int, route: Pass, prefetcher: Prefetcher) -> None:
        self._owner = owner
        self._number = number
        self._pass = route
        self._schedule = route.steps
        self._steps = len(route.steps)
        self._step = 0
        self._replaced = 0
        self._faults: Sequence[Fault] = ()  # Of the latest batch.
        self._waiting = False
        self._prefetcher = prefetcher
        self._delivered_at: float | None = None
        self._ticket = -1  # lets the latest pass, and no other, record the loader's progress
        self._check_executor()
        self._prefetcher.keep(self._coming(0))
        self._refill()

    def _coming(self, skip: int) -> Iterator[BatchSpec]:
        for step in range(self._step + skip, self._steps):
            yield self._schedule.batch(self._number, step)
        recipe, read_ahead = self._prefetcher.recipe, self._prefetcher.read_ahead
        if read_ahead and not read_ahead.crosses_epochs:
            return
        if not recipe.runs_user_code and (whole := self._schedule.following) is not None:
            for step in range(max(self._step + skip - self._steps, 0), len(whole)):
                yield whole.batch(self._number + 1, step)

    def _check_executor(self) -> None:
        executor = self._owner.executor()
        if self._prefetcher.executor is not executor:  # after a fork, or the death of a worker
            self._prefetcher = self._prefetcher.afresh(executor)

    def _refill(self) -> None:
        self._prefetcher.epoch = self._number
        if policy := self._owner.read_policy:
            self._read_ahead(policy)
        prefetcher = self._prefetcher
        if prefetcher.under_way <= prefetcher.refill_at:
            prefetcher.extend(self._coming(prefetcher.under_way), self._schedule)

    def _read_ahead(self, policy: ReadPolicy) -> None:
        prefetcher = self._prefetcher
        delivered = self._schedule.batch_size if self._step else 0
        prefetcher.read_ahead = policy.renewed(prefetcher.read_ahead, prefetcher.recipe, delivered)
        if prefetcher.read_ahead:
            prefetcher.read_ahead.follow(self._schedule, self._number, self._step)

    def _peek(self) -> Any:
        self._prefetcher.wait()
        return self._prefetcher.take()[1]

    def _cancel(self) -> None:
        self._prefetcher.stop()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._pass.total() if self._pass.total else self._steps

    @property
    def _is_over(self) -> bool:
        return self._schedule.consumed(self._step) >= self._schedule.length

    def _latest_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row of the latest batch: its position, the id due there, and `"__valid__"`."""
        spec = self._schedule.batch(self._number, self._step - 1)
        valid = np.arange(spec.rows) < spec.valid_rows
        valid[[fault.row for fault in self._faults]] = False
        positions = spec.positions(0, spec.rows)
        return positions, self._prefetcher.recipe.ids(self._number, positions), valid

    def _go_on(self) -> None:
        """Turn to the next part of a pass that is planned in parts, if there is one."""
        if self._pass.more and (plan := self._pass.more(self._schedule)) is not None:
            recipe = dataclasses.replace(self._prefetcher.recipe, plan=plan)
            prefetcher = self._prefetcher.afresh(self._prefetcher.executor, recipe)
            # All at once, so that no interruption can come between them.
            vars(self).update(_schedule=plan, _steps=len(plan), _step=0, _prefetcher=prefetcher)

    def __next__(self) -> Any:
        if self._step >= self._steps:
            self._go_on()
        step, replaced, self._waiting = self._step, self._replaced, False
        recording = records_gradients()
        try:
            delivered = self._deliver()
            # Last of all, as no handler can run between this and the return. So a state that a
            # handler takes never counts a batch that the caller will not get.
            self._owner.progress.advance(self._ticket, self._schedule.consumed(self._step))
            return delivered
        except BaseException as error:
            interruption = interruption_behind(error)
            if interruption is None and isinstance(error, Exception):
                raise  # The batch has failed, and the pass goes on after it.
            restore_gradients(recording, error)
            if self._prefetcher.read_ahead:
                self._prefetcher.read_ahead.interrupted()
            if not self._waiting:  # which disturbs nothing, so the work under way is kept
                self._rewind(step, replaced)
            if interruption in (None, error):
                raise
            raise interruption from None  # type: ignore[misc]
        finally:
            interruption = None  # Its traceback holds this frame, and in a cycle the loader too.

    def _rewind(self, step: int, replaced: int) -> None:
        """An interruption can leave the jobs in any state, but batches can be made again."""
        self._step, self._replaced = step, replaced
        self._owner.progress.advance(self._ticket, self._schedule.consumed(step))
        self._owner.hand_on(None)
        spoiled = self._prefetcher
        self._prefetcher = spoiled.afresh(spoiled.executor)
        spoiled.stop()

    def _begin_anew(self) -> None:
        """Become the pass that `iter()` would give now, with the work under way if it fits."""
        self._owner.hand_on(self._prefetcher)
        vars(self).update(vars(self._owner.begin()))

    def _deliver(self) -> Any:
        owner = self._owner
        if not self._step and owner.progress.postponed == self._ticket:
            self._begin_anew()
        asked_at = time.perf_counter()
        if self._delivered_at is not None:
            owner.stats.record_consumer(asked_at - self._delivered_at)
            self._delivered_at = None
        if self._step >= self._steps:
            owner.progress.finish(self._ticket, self._schedule.length)
            raise StopIteration
        self._check_executor()
        if not self._prefetcher.under_way:
            self._refill()
        self._waiting = True
        self._prefetcher.wait()
        self._waiting = False
        self._step += 1
        batch, delivered = self._prefetcher.take()
        self._refill()
        if self._step == self._steps:
            owner.hand_on(warm := self._prefetcher)
            self._prefetcher = warm.afresh(warm.executor)
        self._faults = batch.faults
        if batch.faults:
            self._replaced += len(batch.faults)
            owner.log.record(batch.faults, self._number, self._replaced, self._schedule.share)
        self._delivered_at = time.perf_counter()
        owner.stats.record(batch, self._delivered_at - asked_at)
        return delivered
