"""A list of operations, checked against the fields that they will meet."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from .._base.errors import UsageError
from .._data.fields import Field
from . import op as _op
from .chunk_op import ChunkOp, Motion
from .clips import for_clips
from .levels import LevelsByField, levels_of
from .steps import LEAD_UP, Step, steps_from_marker
from .user_step import as_step


def checked_operations(operations: Iterable[_op.Op]) -> tuple[ChunkOp, ...]:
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
        of_what = "" if LEAD_UP.get() else " of the pipeline"  # An outer step names its own list.
        for number, op in enumerate(map(copy.copy, operations), 1):
            op = for_clips(op, self.outputs)
            name = op._title
            around = LEAD_UP.set((*LEAD_UP.get(), (self.inputs, steps)))
            try:
                names = op._select(self.outputs)
                if steps_from_marker():
                    op._check_device(self.outputs, names)
                elif op._marks_device:
                    self.marker = len(steps)
                self.outputs = dict(op._declare(self.outputs, names))
            except UsageError as error:
                message = f"{name} (step {number}{of_what}): {error}"
                raise UsageError(message) from error.__cause__
            finally:
                LEAD_UP.reset(around)
            stream = op._stream_name
            steps.append(Step(op, names, self.outputs, (stream, occurrences[stream]), []))
            occurrences[stream] += 1
        split = next((i for i, step in enumerate(steps) if step.op._whole_batch), len(steps))
        self.chunk_steps, self.batch_steps = steps[:split], steps[split:]

    @property
    def steps(self) -> list[Step]:
        return self.chunk_steps + self.batch_steps

    def _with_inputs(self) -> Iterator[tuple[Step, dict[str, Field]]]:
        steps = self.steps
        return zip(steps, [self.inputs, *(step.outputs for step in steps)], strict=False)

    def motions(self) -> Iterator[Motion]:
        for step, fields in self._with_inputs():
            yield from step.op._motions(fields, step.names)

    def levels(self, of_inputs: LevelsByField) -> LevelsByField:
        known = levels_of(self.inputs, of_inputs)
        for step in self.steps:
            known = levels_of(step.outputs, step.op._levels(known, step.names))
        return known

    def only_chains(self) -> bool:
        return all(step.op._only_chains(fields, step.names) for step, fields in self._with_inputs())

    def head(self, count: int) -> "Pipeline":
        """The first `count` steps."""
        shorter, steps = copy.copy(self), self.steps[:count]
        split = len(self.chunk_steps)
        shorter.chunk_steps, shorter.batch_steps = steps[:split], steps[split:]
        shorter.outputs = steps[-1].outputs if steps else self.inputs
        return shorter

    def for_delivery(self) -> "Pipeline":
        """The same steps, when their results go straight into a batch."""
        result = self.head(len(self.steps))
        if steps := result.batch_steps or result.chunk_steps:
            steps[-1] = steps[-1]._replace(op=steps[-1].op._for_delivery())
        return result

    def matches(self, operations: Sequence[ChunkOp]) -> bool:
        """Whether no attribute of `operations` has been assigned since they were copied."""
        return len(operations) == len(self.steps) and all(
            step.op._matches(op) for op, step in zip(operations, self.steps, strict=True)
        )
