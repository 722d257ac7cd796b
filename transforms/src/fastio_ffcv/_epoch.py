"""One epoch: a plan as two operations of a `pyfastio.Loader`."""

import dataclasses
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

import pyfastio as fio
from fastio_transforms._shared.pending import Pending
from pyfastio import UsageError
from pyfastio._ffcv import TRIAL, interruption_behind, is_scalar
from pyfastio._ops import BlameField, Chunk, ChunkOp, Column, Deferred, Numeric
from pyfastio.fields import Array, Field, Json

from ._pinning import pinning_for
from ._steps import Plan, Stage, Work
from ._tensors import as_on_a_new_thread

_WORK = "fastio_ffcv's work"


class _Turns:
    """Lets Python operations see batches one at a time and in order, as they do in FFCV.

    Workers take chunks in order, so every earlier batch is already in some worker's hands.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._next = 0
        self._done: set[int] = set()
        self._stopped = False

    def wait(self, batch: int) -> None:
        with self._changed:
            # After an interruption, a batch that has had its turn may be made again.
            self._changed.wait_for(lambda: self._next >= batch or self._stopped)
            if self._stopped:
                raise UsageError("the epoch was closed")

    def finish(self, batch: int) -> None:
        with self._changed:
            self._done.add(batch)
            while self._next in self._done:
                self._done.remove(self._next)
                self._next += 1
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()


def _blaming(field: str, column: Column) -> Column:
    """Make a deferred column's errors name the file's field, rather than the step's column."""
    if not isinstance(column, Deferred):
        return column

    def write(out: np.ndarray) -> None:
        with BlameField(field):
            column.write(out)

    return Pending(column.shapes, column.dtype, write)


class _Part(ChunkOp):
    def __init__(self, plan: Plan, order: np.ndarray, stream: tuple[int, ...]) -> None:
        super().__init__()
        self._epoch_plan, self._order, self._stream = plan, order, stream
        self.columns = {f"fastio_ffcv's step {step.number}": step for step in plan.joined}

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        return []

    def _work(self, chunk: Chunk) -> Work:
        return Work(self._order[chunk.positions], chunk.positions, self._stream)


class _Chunks(_Part):
    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        """Images and arrays of a .fio file, which the executor can then fetch ahead."""
        names = (s.stored.name for s in self._epoch_plan.steps if s.stage is Stage.CHUNK)
        kinds = {name: available[name] for name in names if name in available}
        return [n for n, kind in kinds.items() if isinstance(kind, Numeric) and not is_scalar(kind)]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        TRIAL.get().met_user_code = True  # which keeps the executor from starting on a next epoch
        return dict.fromkeys(self.columns, Array())

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        work = self._work(chunk)
        work.ready = chunk.columns
        self._epoch_plan.run(Stage.CHUNK, work)
        chunk.columns = {
            name: _blaming(step.stored.name, work.values[step.number])
            for name, step in self.columns.items()
        }


class _Batches(_Part):
    _whole_batch = True
    turns: _Turns
    batch_size: int
    unpinned: Collection[int] = ()  # The steps whose batches must leave the executor's memory.

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        return {**fields, _WORK: Json()}

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        work, number = self._work(chunk), int(chunk.positions[0]) // self.batch_size
        work.values = {step.number: chunk.columns[name] for name, step in self.columns.items()}
        for step in self.unpinned:
            work.values[step] = work.values[step].copy()
        work.wait_for_turn = partial(self.turns.wait, number)
        try:
            self._epoch_plan.run(Stage.BATCH, work)
        finally:
            self.turns.finish(number)
        work.wait_for_turn = None
        chunk.columns[_WORK] = [work]


def _stop(turns: _Turns, engine: fio.Loader | None) -> None:
    turns.stop()
    if engine is not None:
        engine.close()


class EpochIterator:
    """Its workers stop when it ends, fails, is closed or is dropped."""

    def __init__(
        self, plan: Plan, order: np.ndarray, batch_size: int, threads: int, stream: tuple[int, ...]
    ) -> None:
        self._plan = plan
        self._batches: Iterator[Any] = iter(())
        self._taken: Work | None = None  # It is kept until delivered, as a signal may come between.
        chunks, batches = _Chunks(plan, order, stream), _Batches(plan, order, stream)
        batches.turns, batches.batch_size = _Turns(), batch_size
        engine = None
        if len(order):
            engine = fio.Loader(
                plan.source,
                batch_size,
                pipeline=[chunks, batches],
                # The columns too, as the executor budgets its prefetching by their size.
                fields=[_WORK, *chunks.columns],
                indices=order,
                world_size=1,
                threads=threads,
            )
        self._stop = weakref.finalize(self, _stop, batches.turns, engine)
        if engine is not None:
            if pinning := pinning_for(plan):
                engine._workers.fill_for(pinning.gpu)
                batches.unpinned = pinning.exposed
            self._batches = iter(engine)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, ...]:
        try:
            if self._taken is None:
                (self._taken,) = next(self._batches)[_WORK]
            work = dataclasses.replace(self._taken, values=dict(self._taken.values))
            if any(step.stage is Stage.DEVICE for step in self._plan.steps):
                with as_on_a_new_thread():
                    self._plan.run(Stage.DEVICE, work)
        except (Exception, SystemExit) as error:
            if interruption_behind(error) is None:
                self.close()
            raise
        outputs, self._taken = self._plan.outputs(work), None
        return outputs

    def close(self) -> None:
        self._batches, self._taken = iter(()), None
        self._stop()
