"""Letting idle workers take some rows of a long native call, so that they need no chunk each."""

import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Self

from .._base.errors import among_rows

# Does the rows from a start to a stop. A RowError counts from that start.
RowWork = Callable[[int, int], None]


class _Done(NamedTuple):
    start: int
    cpu_seconds: float
    seconds: float
    error: BaseException | None


class _Pieces:
    """Whoever comes first does a piece, so the owner never waits for a thread that is busy."""

    def __init__(self, rows: int, count: int, work: RowWork) -> None:
        cuts = itertools.pairwise(rows * number // count for number in range(count + 1))
        self._unclaimed = deque((work, start, stop) for start, stop in cuts)
        self.done: queue.SimpleQueue[_Done] = queue.SimpleQueue()

    def do_some(self) -> None:
        while True:
            try:
                work, start, stop = self._unclaimed.popleft()
            except IndexError:
                return
            cpu, clock, error = time.thread_time(), time.perf_counter(), None
            try:
                with among_rows(range(start, stop)):
                    work(start, stop)
            except BaseException as caught:
                error = caught
            self.done.put(
                _Done(start, time.thread_time() - cpu, time.perf_counter() - clock, error)
            )
            del error  # Its traceback holds this frame.


class Helpers:
    """Inside its `with` block, this thread's `in_pieces` makes `pieces`, and keeps an account."""

    def __init__(self, ask: Callable[[Callable[[], None]], None], pieces: int) -> None:
        """`ask` has some other thread call a function, sooner or later or never."""
        self._ask, self._pieces = ask, pieces
        self.divisible_cpu_seconds = 0.0  # All that `in_pieces` has cost, on any thread.
        self.extra_cpu_seconds = 0.0  # The part of that which other threads have spent.
        self.extra_seconds = 0.0  # The same by the clock, less this thread's waiting for them.

    def __enter__(self) -> Self:
        _thread.helpers = self
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.helpers = None

    def run(self, rows: int, work: RowWork) -> None:
        cpu, clock = time.thread_time(), time.perf_counter()
        if (count := min(self._pieces, rows)) < 2:
            work(0, rows)
            self.divisible_cpu_seconds += time.thread_time() - cpu
            return
        pieces = _Pieces(rows, count, work)
        for _ in range(count - 1):
            self._ask(pieces.do_some)
        pieces.do_some()
        # Even after an error, since the pieces write to memory that only the caller keeps valid.
        _, cpu_seconds, seconds, errors = zip(
            *sorted(pieces.done.get() for _ in range(count)), strict=True
        )
        self.divisible_cpu_seconds += sum(cpu_seconds)
        self.extra_cpu_seconds += sum(cpu_seconds) - (time.thread_time() - cpu)
        self.extra_seconds += sum(seconds) - (time.perf_counter() - clock)
        try:
            for error in errors:
                if error is not None:
                    raise error
        finally:
            del errors, error  # Or the traceback would keep the chunk's memory alive in a cycle.


class _Thread(threading.local):
    helpers: Helpers | None = None


_thread = _Thread()


def in_pieces(rows: int, work: RowWork) -> None:
    """Do `work` for all these rows, perhaps on several threads. The first row's error is raised."""
    if helpers := _thread.helpers:
        helpers.run(rows, work)
    else:
        work(0, rows)


def work_clock() -> float:
    """A clock for this thread that also counts the time which others spend on its pieces."""
    helpers = _thread.helpers
    return time.perf_counter() + (helpers.extra_seconds if helpers else 0.0)
