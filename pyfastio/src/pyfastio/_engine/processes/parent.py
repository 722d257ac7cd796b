"""The loader's side of its worker processes."""

import contextlib
import copy
import itertools
import json
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections import deque

from ..._base import limits as _limits
from ..._base.errors import FastioError, UsageError, describe_exception
from ..._order.schedule import BatchSpec
from ..._system import memory_maps
from ..._system.blame import pass_on_interruption
from ..._system.interrupted_locks import start_thread
from ..executor import Executor, Job
from ..pacing import Pace, Room
from ..recipe import Recipe
from . import system
from .channel import Failure, Request, open_pipe, receive, send
from .transport import Borrower

# Not multiprocessing's spawn, which runs the user's script again: that is slow, needs a __main__
# guard and fails in notebooks. cloudpickle sends what the script defined instead.
_BOOTSTRAP = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import json, sys; "
    "sys.path[:], settings = json.loads(sys.argv[1]); "
    "from pyfastio._engine.processes.worker import main; main(*settings, sys.argv[2:])"
)
# A worker is ended by a kill, so its POSIX shared memory is the tracker's to remove, in silence.
_PYTHON_OPTIONS = ("-P", "-W", "ignore:resource_tracker")
_SINGLE_THREADED = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_REQUESTS_AT_ONCE = 2  # one to work on and one waiting; the rest can still be cancelled
_PREFETCH_BYTES_PER_WORKER = 32 << 20
_EXIT_SECONDS = 2.0
_Order = tuple[Job, bytes, BatchSpec, dict[str, int]]  # with the pickled recipe and the limits


class WorkerTracebackError(Exception):
    """Carries a traceback from another process, as the cause of the error raised here."""


class _SentJob(Job):
    """It keeps what was asked for, in case it has to be sent again."""

    def __init__(self, recipe: Recipe, spec: BatchSpec) -> None:
        super().__init__()
        self.request = recipe, spec

    def reopen(self) -> None:
        super().__init__()

    def adopt_error(self) -> None:
        """Put a copy that this thread has made in the place of the error, if there is one.

        Free-threaded Python would leave the freeing of the original, and through its traceback of
        the loader, to the thread that made it, which is asleep on the pipe.
        """
        if (error := self.error) is not None:
            own = copy.copy(error)
            own.__cause__ = error.__cause__
            self._outcome = own


class WorkerProcess:
    """One thread writes to the worker and one reads, so that a full pipe never stops the user."""

    def __init__(self, settings: list[int | None]) -> None:
        self.outbox: queue.SimpleQueue[_Order | None] = queue.SimpleQueue()
        self._sent: deque[Job] = deque()
        self._permits: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._borrower = Borrower()
        self._lost: BaseException | None = None
        self._crash_log = tempfile.TemporaryFile(buffering=0)
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        self._requests, self._replies = open_pipe(requests, "wb"), open_pipe(replies, "rb")
        arguments = json.dumps([[str(entry) for entry in sys.path], [os.getpid(), *settings]])
        try:
            self._process = system.spawn(
                [sys.executable, *_PYTHON_OPTIONS, "-c", _BOOTSTRAP, arguments],
                [their_requests, their_replies, self._crash_log.fileno()],
                {**_SINGLE_THREADED, **os.environ},
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)
        for _ in range(_REQUESTS_AT_ONCE):
            self._permits.put(None)
        self._threads = [
            threading.Thread(target=target, name="fastio-pipe", daemon=True)
            for target in (self._write, self._read)
        ]
        for thread in self._threads:
            start_thread(thread)

    def _write(self) -> None:
        known = None
        with self._requests, contextlib.suppress(OSError):  # `failure` reports a dead worker
            send(self._requests, pickle.dumps(sys.argv))
            while item := self.outbox.get():
                job, recipe, spec, limits = item
                self._permits.get()
                if job.cancelled:
                    self._permits.put(None)
                else:
                    self._sent.append(job)
                    released = self._borrower.released()
                    request = Request(spec, None if recipe is known else recipe, released, limits)
                    known = recipe
                    send(self._requests, pickle.dumps(request))
                del item, job

    def _read(self) -> None:
        try:
            with self._replies:
                while True:
                    self._complete(receive(self._replies))
        except BaseException as error:
            self._lost = error.with_traceback(None)
        self._borrower.close()

    def _complete(self, reply: bytes) -> None:
        outcome = self._borrower.loads(reply)
        if isinstance(outcome, Failure):
            cause = WorkerTracebackError("\n" + outcome.traceback)
            outcome = outcome.kind(outcome.argument)
            outcome.__cause__ = cause
        self._sent.popleft().complete(outcome)
        self._permits.put(None)

    def failure(self) -> FastioError | None:
        if self._lost is None and self._process.poll() is None:
            return None
        try:
            fate = system.describe_exit(self._process.wait(_EXIT_SECONDS))
        except subprocess.TimeoutExpired:
            assert self._lost is not None
            fate = f"could not hand over a batch: {describe_exception(self._lost)}"
        self._crash_log.seek(0)
        log = self._crash_log.read().decode(errors="replace")[-8000:].strip()
        return FastioError(f"worker process {self._process.pid} {fate}\n{log}".strip())

    def stop(self) -> None:
        self._process.kill()
        self.outbox.put(None)
        self._permits.put(None)

    def join(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        if threading.current_thread() not in self._threads:
            for thread in self._threads:
                thread.join(_EXIT_SECONDS)
        self._crash_log.close()


class ProcessExecutor(Executor):
    """Deals whole batches to the workers in turn."""

    def __init__(self, processes: int, threads: int, node: int | None, spare: int) -> None:
        super().__init__(processes)
        self._pickled: tuple[Recipe, bytes] | None = None
        self._copies_maps = False
        self._batch_bytes = 0  # of the latest batch
        self._processes: list[WorkerProcess] = []
        try:
            for _ in range(processes):
                self._processes.append(WorkerProcess([threads, node, spare]))
        except BaseException:
            self.close()
            raise
        self._turns = itertools.cycle(self._processes)

    def _pickle(self, recipe: Recipe) -> bytes:
        if self._pickled is None or self._pickled[0] is not recipe:
            try:
                self._pickled = recipe, memory_maps.dumps(recipe, copies=self._copies_maps)
            except Exception as error:
                pass_on_interruption(error)
                raise UsageError(
                    f"cannot send {recipe.source._title} and its pipeline to worker processes: "
                    f"{describe_exception(error)}. Open files and make locks at first use, "
                    "or use threads"
                ) from error
        return self._pickled[1]

    def _worker_for(self, spec: BatchSpec) -> WorkerProcess:
        """A worker that reads ahead must get every so many batches of each iterator."""
        if not (spec.place and spec.asker):
            return next(self._turns)
        schedule, step = spec.place
        turn = spec.asker.number + spec.epoch * len(schedule or ()) + step
        return self._processes[turn % self.workers]

    def submit(self, recipe: Recipe, spec: BatchSpec) -> Job:
        job = _SentJob(recipe, spec)
        self._send(job, self._pickle(recipe))
        return job

    def _send(self, job: _SentJob, recipe: bytes) -> None:
        spec = job.request[1]
        self._worker_for(spec).outbox.put((job, recipe, spec, _limits.limits()))

    def wait(self, job: Job) -> None:
        assert isinstance(job, _SentJob)
        super().wait(job)
        # A mapped file was removed or replaced before the worker could open it.
        if isinstance(job.error, memory_maps.LostMapError):
            if not self._copies_maps:
                self._pickled, self._copies_maps = None, True
            recipe = self._pickle(job.request[0])
            job.reopen()
            self._send(job, recipe)
            super().wait(job)
        job.adopt_error()
        if batch := job.ready:
            self._batch_bytes = batch.nbytes

    def pace(self, batch_size: int, room: Room) -> Pace:
        affordable = _PREFETCH_BYTES_PER_WORKER * self.workers // max(self._batch_bytes, 1)
        return Pace(max(min(_REQUESTS_AT_ONCE * self.workers, affordable), self.workers + 1))

    def check(self) -> None:
        super().check()
        for process in self._processes:
            if failure := process.failure():
                self.close()  # whoever goes on gets new workers
                raise failure

    def close(self) -> None:
        was_closed, self.closed = self.closed, True
        if not was_closed and not self.forked:
            for process in self._processes:
                process.stop()
            for process in self._processes:
                process.join()
