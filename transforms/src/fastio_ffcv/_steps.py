"""Running an epoch's operations on some samples."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from pyfastio import FastioError, Source, UsageError
from pyfastio._ffcv import pass_on_interruption
from pyfastio._ops import BlameField, Column, RowError, describe_exception

from ._allocation import Allocator
from ._builtin import CURRENT, ArrayTransform, BuiltIn, concrete
from ._data import StoredData
from ._functions import Function
from ._stored import Rows, StoredField
from ._tensors import is_tensor


class Stage(IntEnum):
    CHUNK = 0  # on the workers, a few samples at a time, fused with the decoder where possible
    BATCH = 1  # on the worker that finishes a batch
    DEVICE = 2  # in the caller, whose CUDA stream the work must join


@dataclass
class Work:
    """A chunk or a batch on its way through the steps."""

    ids: np.ndarray  # with the dtype that the order gave them
    positions: np.ndarray
    stream: tuple[int, ...]
    values: dict[int, Any] = field(default_factory=dict)  # by the step that made each
    ready: dict[str, Column] = field(default_factory=dict)
    shared: dict[int, Any] = field(default_factory=dict)  # by operation
    wait_for_turn: Callable[[], None] | None = None


@dataclass
class Step(ABC):
    title: str
    number: int
    parent: int | None  # None for a decoder
    stage: Stage
    stored: StoredField

    @abstractmethod
    def run(self, value: Any, rows: Rows, work: Work) -> Any: ...


@dataclass
class NativeStep(Step):
    op: BuiltIn

    def run(self, value: Any, rows: Rows, work: Work) -> Any:
        if self.stage is not Stage.CHUNK and isinstance(self.op, ArrayTransform):
            rows = rows.stretched(len(value))
        result = self.op._run(value, rows)
        return result if self.stage is Stage.CHUNK else concrete(result)


@dataclass
class CustomStep(Step):
    owner: int
    function: Function
    prepare_shared: Function | None
    allocate: Allocator
    allocate_shared: Allocator | None
    data: StoredData

    def _call(self, function: Function, work: Work, *arguments: Any) -> Any:
        function.settle(*arguments)
        if not function.compiled and work.wait_for_turn:
            work.wait_for_turn()
        return function(*arguments)

    def _transform(self, value: Any, buffer: Any, work: Work) -> Any:
        more = [work.ids] if self.function.with_indices else []
        if self.allocate_shared is not None:
            if self.owner not in work.shared:
                work.shared[self.owner] = self.allocate_shared(len(work.ids))
                if self.prepare_shared:
                    self._call(self.prepare_shared, work, work.shared[self.owner])
            more.append(work.shared[self.owner])
        return self._call(self.function, work, value, buffer, *more)

    def run(self, value: Any, rows: Rows, work: Work) -> Any:
        buffer, outer = self.allocate(len(work.ids)), CURRENT.set(rows)
        try:
            if self.parent is not None:
                return self._transform(value, buffer, work)
            with self.data.storage_state() as state:
                return self._call(self.function, work, work.ids, buffer, self.stored.cells, state)
        finally:
            CURRENT.reset(outer)


def _duplicate(value: Any) -> Any:
    return value.clone() if is_tensor(value) else copy.deepcopy(value)


class Plan:
    def __init__(self, source: Source, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self.source = source
        self.steps = sorted(steps, key=lambda step: step.stage)
        self.output_steps = outputs
        # Operations work in place, so where pipelines branch, all but the last get a copy.
        takers = Counter([*(step.parent for step in steps), *outputs])
        self._copying = set()
        for step in self.steps:
            takers[step.parent] -= 1
            if takers[step.parent]:
                self._copying.add(step.number)
        later = {*outputs, *(step.parent for step in steps if step.stage is not Stage.CHUNK)}
        # The results of chunks that the executor puts together.
        self.joined = [s for s in steps if s.stage is Stage.CHUNK and s.number in later]

    def _input(self, step: Step, work: Work) -> Any:
        if step.parent is None:
            return None
        if step.number not in self._copying:
            return work.values.pop(step.parent)
        work.values[step.parent] = concrete(work.values[step.parent])
        return _duplicate(work.values[step.parent])

    def run(self, stage: Stage, work: Work) -> None:
        ids = work.ids.astype(np.int64)
        for step in self.steps:
            if step.stage is not stage:
                continue
            rows = Rows(ids, work.positions, (*work.stream, step.number), step.stored, work.ready)
            try:
                with BlameField(step.stored.name):
                    work.values[step.number] = step.run(self._input(step, work), rows, work)
            except UsageError as error:
                raise UsageError(f"{step.title}: {error}") from error.__cause__
            except (RowError, FastioError, MemoryError):
                raise
            except Exception as error:
                pass_on_interruption(error)
                raise FastioError(
                    f"{step.title} failed on samples {ids.tolist()!s:.100}: "
                    f"{describe_exception(error)}"
                ) from error

    def outputs(self, work: Work) -> tuple[Any, ...]:
        return tuple(work.values[number] for number in self.output_steps)
