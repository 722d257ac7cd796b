"""Keeping pipelines ready between the calls of `fio.apply`.

Checking one tries the user's code on a sample, and may compile it or make filter banks.
"""

import weakref
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._data.fields import NAME, Audio, Image
from .._device.devices import Device, choose_device
from .._order.order import Order
from .._pipeline.chunk_op import ChunkOp
from .._pipeline.op import Op
from .._pipeline.pipeline import Pipeline, checked_operations
from .._pipeline.suspects import set_watches
from .._pipeline.trial import Trial, building_with
from .._pipeline.user_step import Subclass, UserStep
from .._sources.source import Source

ONLY_SAMPLE = Order(1, False, 0, None, None)
_MOST_KEPT = 32  # So many lists of operations, and for each so many sets of kinds.


class Prepared(NamedTuple):
    pipeline: Pipeline
    device: Device | None
    runs_user_code: bool
    is_new: bool = True  # Whether it was tried on the sample of this very call.


class _Kept(NamedTuple):
    references: list[weakref.ref[Op]]  # When any of their operations dies, this is dropped.
    by_kinds: dict[Hashable, Prepared]


# By the operations' ids. Threads need no lock, as the worst that a race does is to prepare twice.
_kept: dict[tuple[int, ...], _Kept] = {}


def _at_any_depth(steps: Sequence[ChunkOp]) -> Iterator[ChunkOp]:
    for op in steps:
        yield op
        for branch in getattr(op, "_branches", tuple)():
            yield from _at_any_depth(branch)


def _has_user_code(steps: Sequence[ChunkOp]) -> bool:
    return any(isinstance(op, UserStep) for op in _at_any_depth(steps))


def _device_for(steps: Sequence[ChunkOp]) -> Device | None:
    """The host runs the steps after T.ToDevice(), unless user code there expects tensors."""
    marker = next((place for place, op in enumerate(steps) if op._marks_device), len(steps))
    if _has_user_code(steps[marker:]):
        return choose_device("torch", None)
    return None


def _prepare(steps: Sequence[ChunkOp], source: Source, seed: int) -> Prepared:
    trial = Trial(source, ONLY_SAMPLE, seed, _device_for(steps))
    with building_with(trial):
        pipeline = Pipeline(steps, source.fields)
    set_watches(pipeline, source, pipeline.outputs)
    return Prepared(pipeline, trial.device, trial.met_user_code)


def _weakly_holding(step: ChunkOp) -> ChunkOp:
    """A pipeline has copies of other steps, but would keep a user's `fio.Op` itself alive."""
    return Subclass(weakref.proxy(step._op)) if isinstance(step, Subclass) else step


class Operations:
    """The user's list, for as long as one call lasts."""

    def __init__(self, pipeline: Any) -> None:
        self._steps = checked_operations(pipeline)
        self._given = [step._op if isinstance(step, Subclass) else step for step in self._steps]

    @property
    def medium(self) -> str | None:
        """The name that a folder has for what they take, if they leave no choice."""
        if any(op._needs_sounds() for op in self._steps):
            return "audio"
        kinds = (op._kinds for op in _at_any_depth(self._steps))
        return "image" if any(Image in each and Audio not in each for each in kinds) else None

    def _table(self) -> dict[tuple[int, ...], _Kept]:
        """The last step with a function of the user's keeps the pipeline, if there is one.

        The function may be a method of the list's owner, which `_kept` would keep alive for good.
        """
        for op in reversed(self._given):
            if isinstance(op, ChunkOp) and _has_user_code([op]):
                if not hasattr(op, "_kept_pipelines"):
                    op._kept_pipelines = {}
                return op._kept_pipelines
        return _kept

    def _kept_for_them(self) -> dict[Hashable, Prepared]:
        table, ids = self._table(), tuple(map(id, self._given))
        if (kept := table.get(ids)) is None:
            if len(table) >= _MOST_KEPT:
                table.clear()
            # The callback is no Python code, in which a signal handler's exception would be lost.
            references = [weakref.ref(op, partial(table.pop, ids)) for op in self._given]
            kept = table[ids] = _Kept(references, {})
        return kept.by_kinds

    def _are_those_of(self, pipeline: Pipeline) -> bool:
        """Whether no setting has been assigned since. The step for a `fio.Op` sees its own."""
        return all(
            kept.op.on == op.on if isinstance(op, Subclass) else kept.op._matches(op)
            for op, kept in zip(self._steps, pipeline.steps, strict=True)
        )

    def prepared_for(self, source: Source, seed: int, anew: bool) -> Prepared:
        if any(NAME in (op.on or ()) for op in _at_any_depth(self._steps)):
            return _prepare(self._steps, source, seed)  # Such a step holds on to the source.
        kept, kinds = self._kept_for_them(), (*source.fields.items(), source._declared_fields)
        prepared = None if anew else kept.get(kinds)
        if prepared is None or not self._are_those_of(prepared.pipeline):
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            prepared = _prepare(list(map(_weakly_holding, self._steps)), source, seed)
            kept[kinds] = prepared._replace(is_new=False)
        return prepared
