"""Fetching the bytes of coming batches on threads of their own, within a budget.

Read-ahead is only ever a short cut: whatever it does not have, or has wrong, a batch reads itself.
So it cannot change a result, and no batch waits for room in the budget.

The coming batches are planned in stretches that are called legs. Time is counted in samples that
the consumer has had, and bytes are let go once the time of their last use has passed. Each of
a source's readers gets a plan for its part of a leg, and they all share the threads and the budget.
"""

import dataclasses
import heapq
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import DataError, RowError
from .._data.columns import Column
from .._data.contents import Contents
from .._data.fields import NAME
from .._order.schedule import BatchSpec, Steps
from .._pipeline.region_op import narrowed_fields
from .._sources.source import Source
from .._sources.stored import StoredSource, stored_readers, stored_sample_bytes, with_layers
from .._storage.staged import StagedStore
from .._storage.store import Parts
from .._system.arena import Arena
from .._system.buffers import reuse_scratch
from .._system.interrupted_locks import release_if_held, start_thread
from .read_plan import Agenda, Coming, Plan, plan_reads
from .recipe import Recipe

# Legs are long, because under shuffle="blocks" the end of one cuts many large reads in two.
_LEG_BUDGETS = 16
_LEG_SAMPLES = 1 << 19
# The next epoch may never come, so its start is fetched only if that is a small part of this one.
_CROSSING_BUDGETS = 16
_LARGEST_PIECE = 16 << 20  # Of the arena.
_JOIN_SECONDS = 1.0


class _Leg:
    """Some steps of an epoch. Its state changes under the ReadAhead's lock."""

    def __init__(self, schedule: Steps, epoch: int, steps: range, origin: int) -> None:
        self.schedule, self.epoch, self.steps = schedule, epoch, steps
        self.origin = origin  # Its first sample's time, which runs on from leg to leg.
        self._first, self._last = (schedule.batch(epoch, steps[n]) for n in (0, -1))
        self.wanted = self.claimed = self.planned = self.dropped = False
        self.plan: Agenda | None = None
        self.next_task = 0
        self.fetching: set[int] = set()
        self.held: dict[int, tuple[list[Any], int]] = {}  # By task: its memory, and the size.
        self.spans: dict[int, np.ndarray] = {}  # By reader: the held spans' addresses and lengths.
        self.recipe: Recipe | None = None

    @property
    def end(self) -> int:
        return self.origin + self.schedule.rows(self.steps)

    def covers(self, spec: BatchSpec) -> bool:
        return spec.epoch == self.epoch and self._first.first <= spec.first <= self._last.first


class ReadAhead:
    def __init__(self, recipe: Recipe, budget: int, every: int) -> None:
        """The consumer makes one batch in `every`, as worker processes take turns."""
        self._recipe, self._budget, self._every = recipe, budget, every
        self._readers = stored_readers(recipe.source)
        self._sample_bytes = max(stored_sample_bytes(self._readers.values()), 1)
        self._lock = threading.RLock()  # The garbage collector may close this on any thread.
        self._work_changed = threading.Condition(self._lock)
        self._arrived = threading.Condition(self._lock)
        self._legs: list[_Leg] = []
        self._now = 0  # The time of the first sample that the consumer has not had.
        self._held = 0
        self._arena = Arena(budget)
        self._expiries: list[tuple[int, int, _Leg, int]] = []  # a heap, by last use
        self._serial = itertools.count()
        self._threads: list[threading.Thread] = []
        self.most_threads = 1
        self.always_crosses = False  # Whether to start on the next epoch, however short this is.
        self._idle = 0
        self.crosses_epochs = False
        self._closed = False
        self._pid = os.getpid()

    @property
    def safe_lead(self) -> int:
        """By how many samples the workers may lead the consumer, and still find bytes here."""
        # Under "blocks", the lanes may take three quarters of the budget.
        parts = 4 if self._recipe.order.shuffle == "blocks" else 2
        return self._budget // (parts * self._sample_bytes)

    def _next_epoch(self, schedule: Steps, epoch: int, step: int) -> tuple[Steps, int, int]:
        """The same step, counted from the next epoch if it lies there and that is read ahead."""
        if step >= len(schedule) and self.crosses_epochs:
            if (following := schedule.following) is not None:
                return following, epoch + 1, step - len(schedule)
        return schedule, epoch, step

    def follow(self, schedule: Steps, epoch: int, step: int) -> None:
        """The consumer's next batch is this one."""
        share = schedule.share // self._every * self._sample_bytes
        self.crosses_epochs = self.always_crosses or share >= _CROSSING_BUDGETS * self._budget
        schedule, epoch, step = self._next_epoch(schedule, epoch, step)
        with self._lock:
            while self._legs and not (
                (leg := self._legs[0]).epoch == epoch
                and step in leg.steps
                and leg.schedule == schedule
            ):
                self._drop(self._legs.pop(0))
            if step >= len(schedule) or self._closed:
                return
            if not self._legs:
                self._add_leg(schedule, epoch, step, self._now)
            leg = self._legs[0]
            self._now = leg.origin + schedule.rows(leg.steps[: leg.steps.index(step)])
            if len(self._legs) == 1:
                following = leg.steps[-1] + self._every
                self._add_leg(*self._next_epoch(schedule, epoch, following), leg.end)
            while self._expiries and self._expiries[0][0] < self._now:
                self._release(*heapq.heappop(self._expiries)[2:])
            self._rouse()

    def _add_leg(self, schedule: Steps, epoch: int, step: int, origin: int) -> None:
        samples = min(_LEG_BUDGETS * self._budget // self._sample_bytes, _LEG_SAMPLES)
        steps = range(step, len(schedule), self._every)[: max(samples // schedule.batch_size, 4)]
        if steps:
            leg = _Leg(schedule, epoch, steps, origin)
            views = {number: _StagedSource(self, leg, number) for number in self._readers}
            source = with_layers(self._recipe.source, views)
            leg.recipe = dataclasses.replace(self._recipe, source=source)
            self._legs.append(leg)

    def recipe_for(self, spec: BatchSpec) -> Recipe:
        covering = (leg.recipe for leg in self._legs if leg.covers(spec))
        return next(covering, None) or self._recipe

    def _release(self, leg: _Leg, task: int) -> None:
        self._held -= leg.held.pop(task)[1]

    def _drop(self, leg: _Leg) -> None:
        leg.dropped, leg.recipe = True, None
        for task in list(leg.held):
            self._release(leg, task)
        self._expiries = [entry for entry in self._expiries if entry[2] is not leg]
        heapq.heapify(self._expiries)
        self._arrived.notify_all()

    def _due(self) -> tuple[_Leg, int | None] | None:
        """The next task, if there is room for it, or a leg to plan."""
        for leg in self._legs:
            if leg.wanted and not leg.claimed:
                return leg, None
        for leg in self._legs:
            if not leg.planned:
                return None if leg.claimed else (leg, None)
            while leg.plan and (task := leg.next_task) < len(leg.plan.sizes):
                size = leg.plan.sizes[task]
                if size <= self._budget and leg.origin + leg.plan.last_uses[task] >= self._now:
                    return (leg, task) if self._held + size <= self._budget else None
                leg.next_task += 1
        return None

    def _rouse(self) -> None:
        if self._closed or not self._due():
            return
        if self._idle:
            self._work_changed.notify()
        elif len(self._threads) < self.most_threads:
            name = f"fastio-read-{len(self._threads)}"
            thread = threading.Thread(target=self._work, name=name, daemon=True)
            start_thread(thread)
            self._threads.append(thread)

    def _claim(self) -> Callable[[], None] | None:
        with self._lock:
            while not self._closed and not (due := self._due()):
                self._arrived.notify_all()  # whoever waits for a span may as well read it
                self._idle += 1
                self._work_changed.wait()
                self._idle -= 1
            if self._closed or not due:
                return None
            leg, task = due
            if task is None:
                leg.claimed = True
                return partial(self._plan, leg)
            assert leg.plan
            leg.next_task += 1
            leg.fetching.add(task)
            self._held += leg.plan.sizes[task]
            self._rouse()
            return partial(self._fetch, leg, task)

    def _work(self) -> None:
        reuse_scratch(self._arena.allocate, _LARGEST_PIECE)
        while task := self._claim():
            task()
            del task

    def _coming(self, leg: _Leg) -> dict[int, Coming]:
        ids = self._recipe.ids(leg.epoch, leg.schedule.positions(leg.steps))
        shares = [each for each in self._recipe.source._shares(ids) if each.reader in self._readers]
        sizes = [len(s.ids) * max(self._readers[s.reader]._sample_bytes(), 1) for s in shares]
        total = sum(sizes)
        return {
            share.reader: Coming(share.ids, share.rows, len(ids), size / total)
            for share, size in zip(shares, sizes, strict=True)
        }

    def _plan_for(self, leg: _Leg, source: StoredSource, coming: Coming) -> Plan:
        pipeline = self._recipe.pipeline
        narrowed = narrowed_fields(pipeline) if self._recipe.fuse else ()
        names, first = list(pipeline.inputs), not leg.origin
        if NAME in self._recipe.names and NAME in source._cells:
            names.append(NAME)
        plan = plan_reads(source, names, coming, self._budget, narrowed, first)
        if len(plan.sizes) and (leg.origin or leg.epoch):
            source._store.base.check_unchanged()
        return plan

    def _plan(self, leg: _Leg) -> None:
        plans: dict[int, Plan] = {}
        agenda = None
        try:
            # The batch that needs these bytes will meet the cause of any failure, and raise it.
            with suppress(Exception):
                for number, coming in self._coming(leg).items():
                    with suppress(Exception):
                        plans[number] = self._plan_for(leg, self._readers[number], coming)
                leg.spans = {
                    n: np.zeros((2, len(each.tasks)), np.int64) for n, each in plans.items()
                }
                agenda = Agenda(plans)
        finally:
            with self._lock:
                leg.plan, leg.planned = agenda, True
                self._arrived.notify_all()

    def _fetch(self, leg: _Leg, task: int) -> None:
        agenda = leg.plan
        assert agenda
        plan = agenda.plans[reader := int(agenda.readers[task])]
        spans, contents = plan.spans_of(agenda.own_tasks[task]), None
        try:
            starts, storage = plan.spans.starts[spans], self._readers[reader]._store.base
            contents = storage.fetch(Parts(starts, plan.spans.ends[spans] - starts))
        except Exception:  # As in planning, the batch will meet the cause.
            pass
        finally:
            with self._lock:
                leg.fetching.remove(task)
                self._held -= agenda.sizes[task]
                if contents and not leg.dropped:
                    addresses, lengths = leg.spans[reader]
                    addresses[spans], lengths[spans], owners = contents
                    size = int(contents.sizes.sum())  # For whole files the plan had an estimate.
                    leg.held[task], self._held = (owners, size), self._held + size
                    last_use = leg.origin + agenda.last_uses[task]
                    heapq.heappush(self._expiries, (last_use, next(self._serial), leg, task))
                self._arrived.notify_all()

    def plan_of(self, leg: _Leg, reader: int) -> Plan | None:
        with self._lock:
            leg.wanted = True
            self._rouse()
            while not (leg.planned or leg.dropped):
                self._arrived.wait(0.5)
            return leg.plan.plans.get(reader) if leg.plan else None

    def _owners(self, leg: _Leg, tasks: list[int]) -> dict[int, list[Any]]:
        """The memory of those tasks that are done, after waiting for any that are on their way."""

        def coming(task: int) -> bool:
            return task in leg.fetching or (task >= leg.next_task and self._due() is not None)

        with self._lock:
            for task in tasks:
                while not leg.dropped and coming(task):
                    self._arrived.wait(0.5)
            return {task: leg.held[task][0] for task in tasks if task in leg.held}

    def find(self, leg: _Leg, reader: int, parts: Parts) -> Contents:
        """The contents of the parts that have been read ahead. The others get an address of 0."""
        assert leg.plan
        plan, span_tasks = leg.plan.plans[reader], leg.plan.tasks[reader]
        held_at, lengths = leg.spans[reader]
        addresses, sizes = np.zeros(len(parts.sizes), np.int64), parts.sizes.copy()
        spans = plan.spans.of(parts.offsets)
        places = ((sizes > 0) & (spans >= 0)).nonzero()[0]
        places = places[(parts.offsets + sizes)[places] <= plan.spans.ends[spans[places]]]
        tasks = np.unique(span_tasks[spans[places]]).tolist()
        owners = self._owners(leg, tasks)
        if len(owners) < len(tasks):
            places = places[np.isin(span_tasks[spans[places]], list(owners))]
        spans = spans[places]
        addresses[places] = held_at[spans] + parts.offsets[places] - plan.spans.starts[spans]
        if self._readers[reader]._store.whole_files:
            sizes[places] = lengths[spans]
        return Contents(addresses, sizes, list(owners.values()))

    def interrupted(self) -> None:
        """The consumer's thread calls this once an interruption has unwound its other calls."""
        release_if_held(self._lock)

    def close(self) -> None:
        """Safe to call twice, and from the garbage collector on any thread."""
        # The lock may be held by a thread that stayed with the parent, or that Python has stopped.
        if self._pid != os.getpid() or sys.is_finalizing():
            return
        with self._lock:
            self._closed = True
            while self._legs:
                self._drop(self._legs.pop())
            self._arena = Arena(self._budget)  # The old one's memory goes with the threads.
            self._work_changed.notify_all()

    def join(self) -> None:
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads if self._pid == os.getpid() else ():
            thread.join(max(deadline - time.monotonic(), 0))


class _StagedSource(Source):
    """One of a source's readers, as the batches of one leg read it."""

    def __init__(self, read_ahead: ReadAhead, leg: _Leg, reader: int) -> None:
        self._read_ahead, self._leg, self._reader = read_ahead, leg, reader
        self._source = source = read_ahead._readers[reader]
        self.fields, self.classes = source.fields, source.classes
        layer = partial(StagedStore, partial(read_ahead.find, leg, reader))
        self._staged = source._through(source._store.around(layer))

    def __len__(self) -> int:
        return len(self._source)

    @property
    def _title(self) -> str:
        return self._source._title

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        return self._source._values(index, names)

    def _name(self, index: int) -> str | None:
        return self._source._name(index)

    def _describe(self, index: int) -> str:
        return self._source._describe(index)

    def _data_error(self, index: int, error: RowError) -> DataError:
        return self._source._data_error(index, error)

    def _doubts(self) -> Doubts:
        return self._source._doubts()

    def _planned_rows(self, ids: np.ndarray) -> np.ndarray | None:
        if plan := self._read_ahead.plan_of(self._leg, self._reader):
            places = np.minimum(plan.ids.searchsorted(ids), len(plan.ids) - 1)
            if (plan.ids[places] == ids).all():
                return plan.rows.take(places)
        return None

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        if NAME not in self._source._cells or (rows := self._planned_rows(ids)) is None:
            return self._source._names(ids)
        return self._staged._names_of_rows(ids, rows)

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        if (rows := self._planned_rows(ids)) is None:
            return self._source._read(ids, names)
        return self._staged._columns(ids, rows, names)
