"""A list of operations, checked against the fields that they will meet."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextvars import ContextVar
from typing import NamedTuple

from . import _op
from ._chunk import Chunk
from ._chunk_op import ChunkOp
from ._clips import for_clips
from ._errors import FastioError, RowError, UsageError, describe_exception
from ._fields import Field
from ._random import Draws


class Step(NamedTuple):
    op: ChunkOp
    names: Sequence[str]
    outputs: dict[str, Field]
    # The class's name and its occurrence, so that adding a step leaves others' draws alone.
    stream: tuple[str, int]


# While a step is being declared: the inputs and the earlier steps of each pipeline around it.
LEAD_UP: ContextVar[tuple[tuple[dict[str, Field], Sequence[Step]], ...]] = ContextVar(
    "lead_up", default=()
)


def _steps_from_marker() -> list[Step]:
    """While a step is being declared: T.ToDevice() and the steps since, if it has come."""
    earlier = (step for _, steps in LEAD_UP.get() for step in steps)
    return list(itertools.dropwhile(lambda step: not step.op.marks_device, earlier))


def check_still_on_host(name: str) -> None:
    """For the `check_device` of a step that reads the values of a field to plan its work."""
    for step in _steps_from_marker():
        if name in step.op.replaces_on_device(step.names):
            raise UsageError(
                f"it must read {name!r} on the host, but {step.op._title} has left that on the "
                f"device; move T.ToDevice() after {step.op._title}"
            )


def checked_operations(operations: Iterable[_op.Op]) -> tuple[ChunkOp, ...]:
    from ._user.step import as_step  # which runs pipelines itself

    if not isinstance(operations, Iterable) or isinstance(operations, Mapping | Set):
        raise UsageError(f"pipeline must be a list of operations, not {operations!r}")
    checked = tuple(operations)
    for op in checked:
        if not isinstance(op, _op.Op):
            hint = "call it" if isinstance(op, type) else "use those of fastio_transforms"
            if callable(op) and not isinstance(op, type):
                hint += ", or wrap it in T.Map, T.MapBatch or T.Torchvision"
            raise UsageError(f"the pipeline holds {op!r}, which is not an operation: {hint}")
    return tuple(map(as_step, checked))


class Pipeline:
    """Holds copies of the operations, so that a change to one takes effect between epochs."""

    def __init__(self, operations: Sequence[ChunkOp], fields: Mapping[str, Field]) -> None:
        self.inputs = dict(fields)
        self.outputs = dict(fields)
        steps: list[Step] = []
        self.marker: int | None = None  # the place of T.ToDevice() among the steps
        occurrences: Counter[str] = Counter()
        for number, op in enumerate(map(copy.copy, operations), 1):
            op = for_clips(op, self.outputs)
            name = op._title
            around = LEAD_UP.set((*LEAD_UP.get(), (self.inputs, steps)))
            try:
                names = op.select(self.outputs)
                if _steps_from_marker():
                    op.check_device(self.outputs, names)
                elif op.marks_device:
                    self.marker = len(steps)
                self.outputs = dict(op.declare(self.outputs, names))
            except UsageError as error:
                message = f"{name} (step {number} of the pipeline): {error}"
                raise UsageError(message) from error.__cause__
            finally:
                LEAD_UP.reset(around)
            stream = op._stream_name
            steps.append(Step(op, names, self.outputs, (stream, occurrences[stream])))
            occurrences[stream] += 1
        split = next((i for i, step in enumerate(steps) if step.op.whole_batch), len(steps))
        self.chunk_steps, self.batch_steps = steps[:split], steps[split:]

    @property
    def steps(self) -> list[Step]:
        return self.chunk_steps + self.batch_steps

    def head(self, count: int) -> "Pipeline":
        """The first `count` steps."""
        shorter, steps = copy.copy(self), self.steps[:count]
        split = len(self.chunk_steps)
        shorter.chunk_steps, shorter.batch_steps = steps[:split], steps[split:]
        shorter.outputs = steps[-1].outputs if steps else self.inputs
        return shorter

    def matches(self, operations: Sequence[ChunkOp]) -> bool:
        """Whether no attribute of `operations` has been assigned since they were copied."""
        return len(operations) == len(self.steps) and all(
            step.op._matches(op) for op, step in zip(operations, self.steps, strict=True)
        )


def run_steps(steps: Sequence[Step], chunk: Chunk, seed: int | str) -> None:
    for op, names, outputs, stream in steps:
        if not chunk.fuse:
            chunk.stop_fusing()
        try:
            draws = Draws((seed, chunk.epoch, *stream), chunk.positions)
            chunk.perform(op, names, op.plan(chunk, names, draws))
        except (RowError, FastioError, MemoryError):
            raise
        except Exception as error:
            raise FastioError(
                f"{op!r} failed on samples {chunk.ids.tolist()!s:.100}: {describe_exception(error)}"
            ) from error
        chunk.fields = outputs
    chunk.stopwatch.lap("transform")
