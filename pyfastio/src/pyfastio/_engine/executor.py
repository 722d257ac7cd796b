"""Running batches: in the caller, or in chunks on threads."""

import os
import queue
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext

from .._base.errors import UsageError
from .._device.modes import outside_callers_modes
from .._order.schedule import BatchSpec
from .._system.blame import pass_on_interruption
from .._system.buffers import BufferPool, reuse_scratch
from .._system.signals import without_losing_interruptions
from .recipe import Batch, BatchBuilder, Recipe

# Each chunk takes the GIL a few times, at up to 5 ms each while the training loop runs Python.
_CHUNK_SECONDS = 0.04
_FIRST_CHUNK_ROWS = 16
_PREFETCH_BYTES_PER_WORKER = 32 << 20
# A batch that is held keeps its whole group in memory, so groups are small.
_GROUP_SECONDS = 0.01
_GROUP_BYTES = 8 << 20
_GROUP_BATCHES = 16
_JOIN_SECONDS = 2.0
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


class Job:
    """A batch that is on its way."""

    def __init__(self) -> None:
        self.cancelled = False
        self._outcome: Batch | BaseException | None = None
        self._pending = threading.Lock()
        self._pending.acquire()

    def complete(self, outcome: Batch | BaseException) -> None:
        self._outcome = outcome
        self._pending.release()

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
        self._row_seconds: float | None = None
        self._batch_bytes = 0

    @property
    def forked(self) -> bool:
        """Whether this is a forked child's copy, whose workers stayed with the parent."""
        return self._pid != os.getpid()

    @abstractmethod
    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job: ...

    @abstractmethod
    def depth(self, batch_size: int) -> int:
        """How many batches to have under way."""

    def group_size(self, batch_size: int) -> int:
        """How many batches to make as one, where their recipe allows it."""
        return 1

    def _within_budget(self, wanted: int) -> int:
        budget = _PREFETCH_BYTES_PER_WORKER * self.workers
        return max(min(wanted, budget // max(self._batch_bytes, 1)), 2)

    def check(self) -> None:
        """Raise if the jobs under way can no longer finish."""
        if self.closed:
            raise UsageError("the Loader's workers were stopped while this batch was being made")

    def wait(self, job: Job) -> None:
        while not job.wait(_POLL_SECONDS):
            self.check()
        if self.closed:  # which also takes away the jobs that are done
            self.check()

    def observe(self, batch: Batch) -> None:
        seconds = batch.cpu_seconds / batch.rows
        known = seconds if self._row_seconds is None else self._row_seconds
        self._row_seconds = 0.75 * known + 0.25 * seconds
        self._batch_bytes = batch.nbytes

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
    runs_user_code = recipe.user_steps or recipe.source._runs_user_code
    with outside_callers_modes() if runs_user_code else nullcontext():
        for start in range(0, spec.rows, _FIRST_CHUNK_ROWS):
            builder.run(start, min(start + _FIRST_CHUNK_ROWS, spec.rows))
        return builder.finish()


class InlineExecutor(Executor):
    """Does a batch's work when it is asked for, on the thread that asks."""

    def __init__(self, pool: BufferPool) -> None:
        super().__init__(0)
        self._pool = pool

    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        return _InlineJob(lambda: build_inline(recipe, spec, self._pool))

    def depth(self, batch_size: int) -> int:
        return 1

    def close(self) -> None:
        super().close()
        self._pool.close()


class _ChunkedJob(Job):
    def __init__(self, builder: BatchBuilder, chunks: int) -> None:
        super().__init__()
        self._builder = builder
        self._chunks_left = chunks
        self._errors: dict[int, BaseException] = {}
        self._lock = threading.Lock()

    def run(self, start: int, stop: int, failure: BaseException | None) -> None:
        if self.cancelled:
            return
        process = os.getpid()
        try:
            if failure:
                raise failure
            self._builder.run(start, stop)
        except BaseException as error:
            exit_if_forked(process, error)
            self._errors[start] = error
        with self._lock:
            self._chunks_left -= 1
            if self._chunks_left:
                return
        outcome: Batch | BaseException
        try:
            outcome = self._errors[min(self._errors)] if self._errors else self._builder.finish()
        except BaseException as error:
            exit_if_forked(process, error)
            outcome = error
        # Before the consumer wakes, so that only it holds the batch's buffers.
        del self._builder, self._errors
        self.complete(outcome)
        del outcome  # an error's traceback holds this frame, and in a cycle the loader too


class ThreadExecutor(Executor):
    def __init__(self, threads: int, pool: BufferPool, prepare_thread: Callable[[], None]) -> None:
        super().__init__(threads)
        self._pool = pool
        self._tasks: queue.SimpleQueue[tuple[_ChunkedJob, int, int] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        try:
            for number in range(threads):
                thread = threading.Thread(
                    target=self._work, args=[prepare_thread], name=f"fastio-{number}", daemon=True
                )
                thread.start()
                self._threads.append(thread)
        except BaseException:
            self.close()
            raise

    def _work(self, prepare_thread: Callable[[], None]) -> None:
        failure = None
        reuse_scratch()
        try:
            prepare_thread()
        except BaseException as error:
            failure = error
        while (task := self._tasks.get()) and not self.closed:
            task[0].run(task[1], task[2], failure)
            del task

    def _chunk_rows(self, batch_size: int) -> int:
        if self._row_seconds is None:
            return min(_FIRST_CHUNK_ROWS, -(-batch_size // self.workers))
        return max(min(int(_CHUNK_SECONDS / max(self._row_seconds, 1e-9)), batch_size), 1)

    def depth(self, batch_size: int) -> int:
        rows_wanted = 2 * self.workers * self._chunk_rows(batch_size)
        return self._within_budget(-(-rows_wanted // batch_size) if self._batch_bytes else 2)

    def group_size(self, batch_size: int) -> int:
        if self._row_seconds is None:
            return 1
        by_time = int(_GROUP_SECONDS / max(self._row_seconds * batch_size, 1e-9))
        return max(min(by_time, _GROUP_BYTES // max(self._batch_bytes, 1), _GROUP_BATCHES), 1)

    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        # However few batches the budget allows, every thread gets a chunk.
        chunks = max(
            -(-spec.rows // self._chunk_rows(spec.rows)),
            min(-(-self.workers // max(self.depth(spec.rows) - 1, 1)), spec.rows),
        )
        job = _ChunkedJob(BatchBuilder(recipe, spec, self._pool.allocate), chunks)
        for chunk in range(chunks):
            self._tasks.put((job, spec.rows * chunk // chunks, spec.rows * (chunk + 1) // chunks))
        return job

    def close(self) -> None:
        was_closed, self.closed = self.closed, True
        if was_closed or self.forked:
            return
        self._pool.close()
        for _ in self._threads:
            self._tasks.put(None)
        if threading.current_thread() not in self._threads:
            # A thread stuck in a user's dataset is left behind rather than waited for.
            deadline = time.monotonic() + _JOIN_SECONDS
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))
