"""The checked steps of a pipeline, and running them on a chunk."""

import itertools
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from .._base.doubts import Doubts
from .._base.errors import FastioError, RowError, UsageError, describe_exception
from .._data.draws import Draws
from .._data.fields import Field
from .._system.blame import pass_on_interruption
from .chunk import Chunk
from .chunk_op import ChunkOp


class Watch:
    """Looks at the chunks that reach a step, and never changes them."""

    def look(self, chunk: Chunk) -> None:
        pass

    def doubts(self) -> Doubts:
        """What it has found so far, by the name of the field."""
        raise NotImplementedError


class Step(NamedTuple):
    op: ChunkOp
    names: Sequence[str]
    outputs: dict[str, Field]
    # The class's name and its occurrence, so that adding a step leaves others' draws alone.
    stream: tuple[str, int]
    watches: list[Watch]


# The inputs and the earlier steps of each pipeline around a step.
LeadUp = tuple[tuple[dict[str, Field], Sequence[Step]], ...]
# That of the step which is being declared.
LEAD_UP: ContextVar[LeadUp] = ContextVar("lead_up", default=())


def steps_from_marker() -> list[Step]:
    """The steps from T.ToDevice() up to the one being declared, or none before the marker."""
    earlier = (step for _, steps in LEAD_UP.get() for step in steps)
    return list(itertools.dropwhile(lambda step: not step.op._marks_device, earlier))


def check_still_on_host(name: str) -> None:
    """Raise UsageError if an earlier step has moved a field to the device.

    A step that plans its work from the field's values calls this in `_check_device`.
    """
    for step in steps_from_marker():
        if name in step.op._replaces_on_device(step.names):
            raise UsageError(
                f"it must read {name!r} on the host, but {step.op._title} has left that on the "
                f"device; move T.ToDevice() after {step.op._title}"
            )


def doubts_of(steps: Sequence[Step]) -> dict[str, str]:
    """For each field, what the first step that has a doubt about it says."""
    watches = [watch for step in steps for watch in step.watches]
    return {name: doubt for watch in watches[::-1] for name, doubt in watch.doubts().items()}


def run_steps(steps: Sequence[Step], chunk: Chunk, seed: int | str, plan: Any = None) -> None:
    """`plan` is the first step's, if the caller has had to make it."""
    for op, names, outputs, stream, watches in steps:
        for watch in watches:
            watch.look(chunk)
        if not chunk.fuse:
            chunk.stop_fusing()
        try:
            if plan is None:
                plan = op._plan(chunk, names, Draws((seed, chunk.epoch, *stream), chunk.positions))
            chunk.perform(op, names, plan)
        except (RowError, FastioError, MemoryError):
            raise
        except Exception as error:
            pass_on_interruption(error)
            raise FastioError(
                f"{op!r} failed on samples {chunk.ids.tolist()!s:.100}: {describe_exception(error)}"
            ) from error
        chunk.fields, plan = outputs, None
    chunk.stopwatch.lap("transform")
