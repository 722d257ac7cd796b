"""What every way of running batches has in common, and running them in the caller."""

import os
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from .._base.errors import UsageError
from .._device.modes import outside_callers_modes
from .._order.schedule import BatchSpec
from .._system.blame import pass_on_interruption
from .._system.buffers import BufferPool
from .._system.signals import without_losing_interruptions
from .pacing import FIRST_CHUNK_ROWS, Pace, Room
from .recipe import Batch, BatchBuilder, Recipe

_POLL_SECONDS = 0.1  # on Windows, a wait without a timeout ignores Ctrl-C


def exit_if_forked(worker: int, error: BaseException) -> None:
    """End a child that user code forked from process `worker`, or it would go on as a worker."""
    if os.getpid() == worker:
        return
    code = error.code if isinstance(error, SystemExit) else 1
    try:
        if not isinstance(error, SystemExit):
            traceback.print_exception(error)
        sys.stdout.flush()
    finally:
        os._exit(code if isinstance(code, int) else int(code is not None))


class Postponed(Exception):
    """The outcome of a job for which memory was short. It is to be submitted again at its turn."""


class Job:
    """A batch that is on its way."""

    def __init__(self) -> None:
        self.cancelled = False
        self._outcome: Batch | BaseException | None = None
        self._pending = threading.Lock()
        self._pending.acquire()

    def complete(self, outcome: Batch | BaseException) -> None:
        pending = self._pending  # Once it has an outcome, the job may be reopened with another.
        self._outcome = outcome
        pending.release()

    def wait(self, timeout: float) -> bool:
        return self._outcome is not None or self._pending.acquire(timeout=timeout)

    @property
    def ready(self) -> Batch | None:
        return self._outcome if isinstance(self._outcome, Batch) else None

    @property
    def error(self) -> BaseException | None:
        return self._outcome if isinstance(self._outcome, BaseException) else None

    def take(self) -> Batch:
        outcome, self._outcome = self._outcome, None
        if isinstance(outcome, Batch):
            return outcome
        assert outcome is not None
        try:
            raise outcome
        finally:
            del outcome  # or the traceback would keep the loader alive in a cycle


class Executor(ABC):
    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.closed = False
        self.askers: set[int] = set()  # The numbers of the iterators that have work under way.
        self._pid = os.getpid()

    @property
    def forked(self) -> bool:
        """Whether this is a forked child's copy, whose workers stayed with the parent."""
        return self._pid != os.getpid()

    @abstractmethod
    def pace(self, batch_size: int, room: Room) -> Pace:
        """How to go about the coming batches."""

    @abstractmethod
    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        """Start on one batch."""

    def submit_ahead(self, recipe: Recipe, specs: Sequence[BatchSpec], pace: Pace) -> list[Job]:
        """Start on up to `pace.span` batches, of which each follows the one before."""
        return [self.submit(recipe, spec) for spec in specs]

    def check(self) -> None:
        """Raise if the jobs under way can no longer finish."""
        if self.closed:
            raise UsageError("the Loader's workers were stopped while this batch was being made")

    def wait(self, job: Job) -> None:
        while not job.wait(_POLL_SECONDS):
            self.check()
        if self.closed:  # which also takes away the jobs that are done
            self.check()

    def close(self) -> None:
        """Safe to call twice, and from the garbage collector on any thread."""
        self.closed = True


class _InlineJob(Job):
    def __init__(self, make: Callable[[], Batch]) -> None:
        super().__init__()
        self._make = make

    def wait(self, timeout: float) -> bool:
        try:
            # An interrupted wait is repeated.
            self._outcome = self._outcome or without_losing_interruptions(self._make)
        except Exception as error:
            pass_on_interruption(error)
            self._outcome = error
        return True


def build_inline(recipe: Recipe, spec: BatchSpec, pool: BufferPool) -> Batch:
    builder = BatchBuilder(recipe, spec, pool.allocate)
    with outside_callers_modes() if recipe.runs_user_code else nullcontext():
        for start in range(0, spec.rows, FIRST_CHUNK_ROWS):
            builder.run(start, min(start + FIRST_CHUNK_ROWS, spec.rows))
        return builder.finish()


class InlineExecutor(Executor):
    """Does a batch's work when it is asked for, on the thread that asks."""

    def __init__(self, pool: BufferPool) -> None:
        super().__init__(0)
        self._pool = pool

    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        return _InlineJob(lambda: build_inline(recipe, spec, self._pool))

    def pace(self, batch_size: int, room: Room) -> Pace:
        return Pace(depth=1)

    def close(self) -> None:
        super().close()
        self._pool.close()
