"""Trying user code on a real sample while a loader is built, to learn what it returns."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._base.errors import FastioError, RowError
from .._base.spread import spread_over
from .._device.devices import Device
from .._device.modes import outside_callers_modes
from .._order.order import Order
from .._sources.source import Source
from .chunk import Chunk
from .device_chunk import DeviceChunk
from .steps import LEAD_UP, LeadUp, run_steps

_T = TypeVar("_T")
_PARTNERS = 4  # How many samples are tried beside the first.


@dataclass
class Trial:
    source: Source
    order: Order
    seed: int
    device: Device | None
    ragged: Collection[str] = ()  # the loader's option
    met_user_code: bool = False

    @contextmanager
    def chunk(self, places: list[int], lead_up: LeadUp) -> Iterator[Chunk]:
        """The samples at these positions, as the step after `lead_up` would get them."""
        positions, rows = np.array(places, np.int64), len(places)
        ids = self.order.ids(0, positions)
        columns = self.source._read(ids, list(lead_up[0][0]))
        chunk = Chunk(columns, {}, ids, positions, np.ones(rows, bool), 0, fuse=True)
        with ExitStack() as modes:
            for inputs, steps in lead_up:
                chunk.fields = inputs
                for step in steps:
                    run_steps([step], chunk, self.seed)
                    if step.op._marks_device and self.device:
                        # The caller's autocast would change the dtypes that the trial finds.
                        modes.enter_context(self.device.working())
                        chunk = DeviceChunk.of(chunk, self.device)
            yield chunk

    def joined_as_ragged(self) -> set[str]:
        """The fields that reach a step for whole batches as a Ragged, whatever their shapes.

        Those that `ragged=` names are joined into one, and stay so until a step acts on them.
        """
        ragged, joined = set(self.ragged), False
        for fields, steps in LEAD_UP.get():
            for step in steps:
                joined = joined or step.op._whole_batch
                if joined and not step.op._marks_device:
                    ragged -= {*step.names, *(step.outputs.keys() - fields.keys())}
                fields = step.outputs
        return ragged

    def _attempt_at(self, attempt: Callable[[Chunk], _T], position: int, rows: int) -> _T:
        """Try the sample with copies of itself and beside others, which may have another shape.

        What is more like a real batch is tried first. The error is always that of the copies.
        """
        copies = [position] * rows
        others = [place for place in spread_over(self.order.length) if place != position]
        mixed = [[position, *[other] * (rows - 1)] for other in others[:_PARTNERS] if rows > 1]
        for places in [*mixed, copies] if self.ragged else [copies, *mixed]:
            try:
                with outside_callers_modes(), self.chunk(places, LEAD_UP.get()) as chunk:
                    return attempt(chunk)
            except (FastioError, RowError) as error:
                if places is copies:
                    failure = error
        raise failure

    def run(self, attempt: Callable[[Chunk], _T], rows: int) -> _T:
        """Return `attempt`'s result for the first sample that works, or raise the first failure.

        Bad samples are passed over here, since each fails again when the epoch reaches it.
        """
        failures = []
        for position in spread_over(self.order.length):
            try:
                return self._attempt_at(attempt, position, rows)
            except RowError as error:
                index = int(self.order.ids(0, np.array([position]))[0])
                failures.append(self.source._data_error(index, error))
        raise failures[0]


# Not an argument, since it must reach through operations that hold pipelines of their own.
TRIAL: ContextVar[Trial] = ContextVar("trial")


@contextmanager
def building_with(trial: Trial) -> Iterator[None]:
    outer_trial, outer_steps = TRIAL.set(trial), LEAD_UP.set(())
    try:
        yield
    finally:
        LEAD_UP.reset(outer_steps)
        TRIAL.reset(outer_trial)
