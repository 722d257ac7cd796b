"""Fetching the bytes of coming batches on threads of their own, within a budget.

Read-ahead is only ever a short cut: whatever it does not have, or has wrong, a batch reads itself.
So it cannot change a result, and no batch waits for room in the budget.
"""

import dataclasses
import heapq
import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._data.columns import Column
from .._native import NativeError, address
from .._order.schedule import BatchSpec, Schedule
from .._pipeline.region_op import narrowed_fields
from .._sources.packed.file import PackedFile
from .._sources.source import Source
from .._storage.spans import Spans
from .._storage.store import Layer, Store, check_ranges
from .read_plan import Plan, plan_reads
from .recipe import Recipe

_THREADS = {True: 32, False: 8}  # for remote and for local stores
# A leg is planned in one go, and its end cuts every lane's block in two.
_LEG_BUDGETS = 16
_LEG_SAMPLES = 1 << 19
# The next epoch may never come, so its start is fetched only if that is a small part of this one.
_CROSSING_BUDGETS = 16
_JOIN_SECONDS = 1.0


class _Leg:
    """Some consecutive steps of an epoch. Its state changes under the ReadAhead's lock."""

    def __init__(self, schedule: Schedule, epoch: int, steps: range, origin: int) -> None:
        self.schedule, self.epoch, self.steps = schedule, epoch, steps
        self.origin = origin  # its first sample's time, which runs on from leg to leg
        self._first, self._last = (schedule.batch(epoch, steps[n]) for n in (0, -1))
        self.wanted = self.claimed = self.planned = self.dropped = False
        self.plan: Plan | None = None
        self.queue: list[int] = []  # the spans not yet started, the soonest last
        self.contents: dict[int, np.ndarray | None] = {}  # None while it is being fetched
        self.recipe: Recipe | None = None

    @property
    def end(self) -> int:
        return self.origin + len(self.steps) * self.schedule.batch_size

    def covers(self, spec: BatchSpec) -> bool:
        return spec.epoch == self.epoch and self._first.first <= spec.first <= self._last.first

    def positions(self) -> np.ndarray:
        first, last = self._first, self._last
        end = last.first + max(last.valid_rows - 1, 0) * last.stride
        return np.arange(min(first.first, end), end + 1, first.stride, dtype=np.int64)


class ReadAhead:
    def __init__(self, recipe: Recipe, budget: int) -> None:
        assert isinstance(recipe.source, PackedFile)
        self._recipe, self._file, self._budget = recipe, recipe.source, budget
        self._storage = self._file._store.uncached
        self._lock = threading.RLock()  # the garbage collector may close this on any thread
        self._work_changed = threading.Condition(self._lock)
        self._arrived = threading.Condition(self._lock)
        self._legs: list[_Leg] = []
        self._now = 0  # the time of the first sample that the consumer has not had
        self._held = 0
        self._expiries: list[tuple[int, int, _Leg, int]] = []  # a heap, by last use
        self._serial = itertools.count()
        self._threads: list[threading.Thread] = []
        self._idle = 0
        self.crosses_epochs = False
        self._closed = False
        self._pid = os.getpid()

    def follow(self, schedule: Schedule, epoch: int, step: int) -> None:
        """The consumer's next batch is this one."""
        share = schedule.length // schedule.world_size * self._file._sample_bytes()
        self.crosses_epochs = share >= _CROSSING_BUDGETS * self._budget
        if step >= len(schedule) and self.crosses_epochs:
            schedule, epoch, step = dataclasses.replace(schedule, start=0), epoch + 1, 0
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
            self._now = leg.origin + (step - leg.steps.start) * schedule.batch_size
            if len(self._legs) == 1:
                if leg.steps.stop < len(schedule):
                    self._add_leg(schedule, epoch, leg.steps.stop, leg.end)
                elif self.crosses_epochs:
                    self._add_leg(dataclasses.replace(schedule, start=0), epoch + 1, 0, leg.end)
            while self._expiries and self._expiries[0][0] < self._now:
                self._release(*heapq.heappop(self._expiries)[2:])
            self._rouse()

    def _add_leg(self, schedule: Schedule, epoch: int, step: int, origin: int) -> None:
        samples = min(_LEG_BUDGETS * self._budget // self._file._sample_bytes(), _LEG_SAMPLES)
        steps = range(step, len(schedule))[: max(samples // schedule.batch_size, 4)]
        leg = _Leg(schedule, epoch, steps, origin)
        leg.recipe = dataclasses.replace(self._recipe, source=_StagedSource(self, leg))
        self._legs.append(leg)

    def recipe_for(self, spec: BatchSpec) -> Recipe:
        covering = (leg.recipe for leg in self._legs if leg.covers(spec))
        return next(covering, None) or self._recipe

    def _release(self, leg: _Leg, span: int) -> None:
        if leg.contents.get(span) is not None:
            del leg.contents[span]
            self._held -= self._size(leg, span)

    def _drop(self, leg: _Leg) -> None:
        leg.dropped, leg.recipe = True, None
        for span in list(leg.contents):
            self._release(leg, span)
        self._expiries = [entry for entry in self._expiries if entry[2] is not leg]
        heapq.heapify(self._expiries)
        self._arrived.notify_all()

    def _size(self, leg: _Leg, span: int) -> int:
        assert leg.plan
        return int(leg.plan.spans.ends[span] - leg.plan.spans.starts[span])

    def _due(self) -> tuple[_Leg, int | None] | None:
        """The next span to fetch, if there is room for it, or a leg to plan."""
        for leg in self._legs:
            if leg.wanted and not leg.claimed:
                return leg, None
        for leg in self._legs:
            if not leg.planned:
                return None if leg.claimed else (leg, None)
            while leg.plan and leg.queue:
                size = self._size(leg, span := leg.queue[-1])
                if size <= self._budget and leg.origin + leg.plan.last_uses[span] >= self._now:
                    return (leg, span) if self._held + size <= self._budget else None
                leg.queue.pop()
        return None

    def _rouse(self) -> None:
        if self._closed or not self._due():
            return
        if self._idle:
            self._work_changed.notify()
        elif len(self._threads) < _THREADS[self._storage.remote]:
            name = f"fastio-read-{len(self._threads)}"
            thread = threading.Thread(target=self._work, name=name, daemon=True)
            thread.start()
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
            leg, span = due
            if span is None:
                leg.claimed = True
                return partial(self._plan, leg)
            leg.contents[leg.queue.pop()] = None
            self._held += self._size(leg, span)
            self._rouse()
            return partial(self._fetch, leg, span)

    def _work(self) -> None:
        while task := self._claim():
            task()
            del task

    def _plan(self, leg: _Leg) -> None:
        plan = None
        try:
            coming = self._recipe.order.ids(leg.epoch, leg.positions())
            pipeline = self._recipe.pipeline
            narrowed = narrowed_fields(pipeline) if self._recipe.fuse else ()
            plan = plan_reads(self._file, list(pipeline.inputs), coming, self._budget, narrowed)
            if len(plan.first_uses) and (leg.origin or leg.epoch):
                self._storage.check_unchanged()
        except Exception:  # the batch that needs these bytes will meet the cause, and raise it
            plan = None
        finally:
            with self._lock:
                leg.queue = plan.first_uses.argsort()[::-1].tolist() if plan else []
                leg.plan, leg.planned = plan, True
                self._arrived.notify_all()

    def _fetch(self, leg: _Leg, span: int) -> None:
        assert leg.plan
        data, size = None, self._size(leg, span)
        try:
            data = self._storage.read_bytes(int(leg.plan.spans.starts[span]), size)
        except Exception:  # as in planning
            pass
        finally:
            with self._lock:
                if data is None or leg.dropped:
                    del leg.contents[span]
                    self._held -= size
                else:
                    leg.contents[span] = data
                    last_use = leg.origin + int(leg.plan.last_uses[span])
                    heapq.heappush(self._expiries, (last_use, next(self._serial), leg, span))
                self._arrived.notify_all()

    def plan_of(self, leg: _Leg) -> Plan | None:
        with self._lock:
            leg.wanted = True
            self._rouse()
            while not (leg.planned or leg.dropped):
                self._arrived.wait(0.5)
            return leg.plan

    def contents_of(self, leg: _Leg, spans: list[int]) -> list[np.ndarray | None]:
        """Waits for those that are on their way. None stands for one that is not coming soon."""
        assert leg.plan
        first_uses = leg.plan.first_uses

        def coming(span: int) -> bool:
            if span in leg.contents:
                return leg.contents[span] is None
            queued = leg.queue and first_uses[span] >= first_uses[leg.queue[-1]]
            return bool(queued) and self._due() is not None

        with self._lock:
            for span in spans:
                while not leg.dropped and coming(span):
                    self._arrived.wait(0.5)
            return [leg.contents.get(span) for span in spans]

    def close(self) -> None:
        """Safe to call twice, and from the garbage collector on any thread."""
        if self._pid != os.getpid():  # a thread that stayed with the parent may hold the lock
            return
        with self._lock:
            self._closed = True
            while self._legs:
                self._drop(self._legs.pop())
            self._work_changed.notify_all()

    def join(self) -> None:
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads if self._pid == os.getpid() else ():
            thread.join(max(deadline - time.monotonic(), 0))


class _StagedStore(Layer):
    lends = True

    def __init__(self, read_ahead: ReadAhead, leg: _Leg, inner: Store) -> None:
        super().__init__(inner)
        self._read_ahead = read_ahead
        self._leg = leg

    def _held(self, ranges: np.ndarray) -> tuple[np.ndarray, Spans, list[np.ndarray]]:
        """Which ranges have been read ahead, the spans that they lie in, and their contents."""
        assert self._leg.plan
        spans, offsets, sizes = self._leg.plan.spans, ranges["offset"], ranges["size"]
        numbers = spans.of(offsets)
        served = (sizes > 0) & (numbers >= 0)
        served[served] = (offsets + sizes)[served] <= spans.ends[numbers[served]]
        needed = np.unique(numbers[served])
        contents = self._read_ahead.contents_of(self._leg, needed.tolist())
        buffers = [data for data in contents if data is not None]
        if len(buffers) < len(needed):
            needed = needed[[data is not None for data in contents]]
            served &= np.isin(numbers, needed)
        return served, Spans(spans.starts[needed], spans.ends[needed]), buffers

    def lend(self, ranges: np.ndarray, checksums: np.ndarray) -> list[np.ndarray] | None:
        served, spans, buffers = self._held(ranges)
        if not buffers or ranges["size"][~served].any():
            return None
        ranges["dest"] = address(buffers[0])  # for the empty ones
        ranges["dest"][served] = spans.locate(ranges[served], buffers)
        try:
            check_ranges(ranges, checksums)
        except NativeError:
            return None
        return buffers

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        try:
            served, spans, buffers = self._held(ranges)
            if buffers:
                spans.fill(ranges[served], buffers)
            if len(rest := (~served & (ranges["size"] > 0)).nonzero()[0]):
                self.inner.read(ranges[rest], None)
            check_ranges(ranges, checksums)
        except NativeError:
            self.inner.read(ranges, checksums)  # which tries again, and finds out the cause


class _StagedSource(Source):
    """A packed source, as the batches of one leg read it."""

    def __init__(self, read_ahead: ReadAhead, leg: _Leg) -> None:
        self._read_ahead, self._leg = read_ahead, leg
        self._file = file = read_ahead._file
        self.fields, self.classes = file.fields, file.classes
        self._staged = file._through(file._store.around(partial(_StagedStore, read_ahead, leg)))

    def __len__(self) -> int:
        return len(self._file)

    @property
    def _title(self) -> str:
        return self._file._title

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        return self._file._values(index, names)

    def _describe(self, index: int) -> str:
        return self._file._describe(index)

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        if plan := self._read_ahead.plan_of(self._leg):
            places = np.minimum(plan.ids.searchsorted(ids), len(plan.ids) - 1)
            if (plan.ids[places] == ids).all():
                return self._staged._columns(plan.rows.take(places), names)
        return self._file._read(ids, names)
