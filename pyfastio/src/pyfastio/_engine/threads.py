"""Running batches on threads: one batch in several chunks, or several batches in one."""

import math
import os
import queue
import sysconfig
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from .._order.schedule import BatchSpec
from .._system.buffers import Allocate, BufferPool, Gauge, reuse_scratch
from .._system.interrupted_locks import start_thread
from .._system.launchers import local_ranks
from .._system.memory import usable_memory
from .._system.sharing import Helpers
from .executor import Executor, Job, Postponed, exit_if_forked
from .pacing import Costs, Pace, Room, choose_pace, hurried, memory_budget, span_ceiling
from .recipe import Batch, BatchBuilder, Recipe
from .spans import make_span

_SCRATCH_BLOCKS_PER_THREAD = 4
_LARGEST_SCRATCH_BLOCK = 256 << 20
_LEAST_SECONDS = 1e-4  # On Windows a thread's CPU time moves in steps, so it may not move at all.
_BATCHES_WEIGHED = 16  # Of a span.
_JOIN_SECONDS = 2.0
# Free-threaded Python has an object freed by the thread that made it, when that thread next runs.
# A worker that slept for good would keep its batches, and through an error's traceback the loader.
_LONGEST_SLEEP = 0.25 if sysconfig.get_config_var("Py_GIL_DISABLED") else None

_T = TypeVar("_T")
_Task = Callable[[], None]


class _Effort(NamedTuple):
    """What some work has taken."""

    cpu_seconds: float
    seconds: float
    divisible_cpu_seconds: float
    scratch_bytes: int


class _Workshop:
    """What the threads share."""

    def __init__(self, allocate: Allocate) -> None:
        self.allocate = allocate
        self.tasks: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self.costs: Costs | None = None
        self.failure: BaseException | None = None  # Why a thread could not be prepared.

    def next_task(self) -> _Task | None:
        while True:
            try:
                return self.tasks.get(timeout=_LONGEST_SLEEP)
            except queue.Empty:
                pass

    def measure(
        self, work: Callable[[], _T], pace: Pace, efforts: list[_Effort], ceiling: float = math.inf
    ) -> _T:
        """Do `work` with the help that `pace` allows, and add what it took to `efforts`."""
        cpu, clock = time.thread_time(), time.perf_counter()
        with Helpers(self.tasks.put, pace.pieces) as helpers, Gauge(ceiling) as gauge:
            result = work()
        cpu = time.thread_time() - cpu + helpers.extra_cpu_seconds
        clock = time.perf_counter() - clock
        efforts.append(_Effort(cpu, clock, helpers.divisible_cpu_seconds, gauge.largest))
        return result

    def record(self, efforts: Sequence[_Effort], batches: Sequence[Batch]) -> None:
        cpu, seconds, divisible, scratch_bytes = map(math.fsum, zip(*efforts, strict=True))
        cpu, seconds = max(cpu, _LEAST_SECONDS), max(seconds, _LEAST_SECONDS)
        rows = sum([batch.rows for batch in batches])
        some = batches[:: len(batches) // _BATCHES_WEIGHED + 1]
        size = sum(batch.nbytes / batch.rows for batch in some) / len(some) + scratch_bytes / rows
        costs = Costs(cpu / rows, seconds / rows, min(divisible / cpu, 1), max(size, 1))
        self.costs = costs.after(self.costs)


class _Chunks:
    """The making of one batch. The thread that does the last chunk finishes it."""

    def __init__(
        self, shop: _Workshop, recipe: Recipe, spec: BatchSpec, job: Job, pace: Pace
    ) -> None:
        self._shop, self._job, self._pace, self._rows = shop, job, pace, spec.rows
        self._builder = BatchBuilder(recipe, spec, shop.allocate)
        self._count = self._left = min(pace.chunks, spec.rows)
        self._errors: dict[int, BaseException] = {}
        self._efforts: list[_Effort] = []
        self._lock = threading.Lock()
        self.batch_bytes = 0  # Once it is made.

    def tasks(self) -> list[_Task]:
        return [partial(self._run, number) for number in range(self._count)]

    def _run(self, number: int) -> None:
        if self._job.cancelled:
            return
        process = os.getpid()
        start, stop = (self._rows * end // self._count for end in (number, number + 1))
        try:
            if self._shop.failure:
                raise self._shop.failure
            self._shop.measure(partial(self._builder.run, start, stop), self._pace, self._efforts)
        except BaseException as error:
            exit_if_forked(process, error)
            self._errors[start] = error
        with self._lock:
            self._left -= 1
            if self._left:
                return
        outcome: Batch | BaseException
        try:
            outcome = self._errors[min(self._errors)] if self._errors else self._finish()
        except BaseException as error:
            exit_if_forked(process, error)
            outcome = error
        # Before the consumer wakes, so that only it holds the batch's buffers.
        del self._builder, self._errors
        self._job.complete(outcome)
        del outcome  # an error's traceback holds this frame, and in a cycle the loader too

    def _finish(self) -> Batch:
        batch = self._shop.measure(self._builder.finish, self._pace, self._efforts)
        self._shop.record(self._efforts, [batch])
        self.batch_bytes = batch.nbytes
        return batch


class _Span(NamedTuple):
    """The making of several batches by one task."""

    shop: _Workshop
    recipe: Recipe
    specs: Sequence[BatchSpec]
    jobs: Sequence[Job]
    pace: Pace
    ceiling: float  # In bytes. Rows may prove far larger than those that settled the pace.

    def run(self) -> None:
        if self.jobs[0].cancelled:  # The last jobs are cancelled first.
            return
        if batches := self._together():
            for job, batch in zip(self.jobs, batches, strict=True):
                job.complete(batch)
        else:
            self._one_by_one()

    def _together(self) -> list[Batch] | None:
        shop, efforts = self.shop, list[_Effort]()
        make = partial(make_span, self.recipe, self.specs, shop.allocate, self.ceiling)
        if not shop.failure:
            with suppress(BaseException):  # The batch that is to blame will meet the cause again.
                batches = shop.measure(make, self.pace, efforts, self.ceiling)
                shop.record(efforts, batches)
                return batches
        return None

    def _one_by_one(self) -> None:
        room = self.ceiling
        for spec, job in zip(self.specs, self.jobs, strict=True):
            chunks = None
            with suppress(MemoryError):
                if room > 0:
                    chunks = _Chunks(self.shop, self.recipe, spec, job, self.pace)
            if chunks is None:
                job.complete(Postponed())
                continue
            for task in chunks.tasks():
                task()
            room -= chunks.batch_bytes


class ThreadExecutor(Executor):
    def __init__(self, threads: int, pool: BufferPool, prepare_thread: Callable[[], None]) -> None:
        super().__init__(threads)
        self._pool = pool
        self._budget = memory_budget(threads, usable_memory() // local_ranks().count)
        # One pool for all, since few threads have a chunk at a time when they share its rows.
        self._scratch = BufferPool(_SCRATCH_BLOCKS_PER_THREAD * threads)
        self._shop = _Workshop(pool.allocate)
        self._threads: list[threading.Thread] = []
        try:
            for number in range(threads):
                thread = threading.Thread(
                    target=self._work, args=[prepare_thread], name=f"fastio-{number}", daemon=True
                )
                start_thread(thread)
                self._threads.append(thread)
        except BaseException:
            self.close()
            raise

    def _work(self, prepare_thread: Callable[[], None]) -> None:
        reuse_scratch(self._scratch.allocate, _LARGEST_SCRATCH_BLOCK)
        try:
            prepare_thread()
        except BaseException as error:
            self._shop.failure = error
        while task := self._shop.next_task():
            if not self.closed:  # Otherwise it is only let go of, with all that it holds.
                task()
            del task

    def pace(self, batch_size: int, room: Room) -> Pace:
        return choose_pace(self._shop.costs, self.workers, self._budget, batch_size, room)

    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        pace = hurried(self._shop.costs, self.workers, spec.rows)
        return self.submit_ahead(recipe, [spec], pace)[0]

    def submit_ahead(self, recipe: Recipe, specs: Sequence[BatchSpec], pace: Pace) -> list[Job]:
        shop, jobs = self._shop, [Job() for _ in specs]
        self._pool.expect(pace.depth * len(recipe.pipeline.outputs))
        if len(specs) > 1:
            ceiling = span_ceiling(shop.costs, sum([spec.rows for spec in specs]))
            shop.tasks.put(_Span(shop, recipe, specs, jobs, pace, ceiling).run)
        else:
            for task in _Chunks(shop, recipe, specs[0], jobs[0], pace).tasks():
                shop.tasks.put(task)
        return jobs

    def close(self) -> None:
        was_closed, self.closed = self.closed, True
        if was_closed or self.forked:
            return
        self._pool.close()
        self._scratch.close()
        for _ in self._threads:
            self._shop.tasks.put(None)
        if threading.current_thread() not in self._threads:
            # A thread stuck in a user's dataset is left behind rather than waited for.
            deadline = time.monotonic() + _JOIN_SECONDS
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))
