"""Several versions of a sample from one read."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    BlameField,
    Chunk,
    ChunkOp,
    Column,
    Deferred,
    Draws,
    EncodedBoxes,
    Images,
    LevelsByField,
    Pipeline,
    Sizes,
    checked_operations,
    flat,
    from_flat,
    is_field_name,
    lineage,
    run_steps,
    shapes_of,
)
from pyfastio._ops import Crop as CropMove
from pyfastio.fields import Array, Audio, Boxes, Field, Image, Keypoints, Mask

from .._geometry.crops import CenterCrop, Crop, RandomResizedCrop
from .._geometry.padding import RandomCrop
from .._shared.settings import On
from .base import Container, nested_pipeline


def _first_plan(pipeline: Pipeline, chunk: Chunk, name: str, seed: str) -> Any:
    """The plan of a view's first step, if that is a crop outside which the view never looks."""
    if not pipeline.steps:
        return None
    op, names, _, stream, _ = pipeline.steps[0]
    plain = type(op) in (RandomResizedCrop, CenterCrop, Crop)
    if name not in names or not (plain or (type(op) is RandomCrop and not op._pads)):
        return None
    return op._plan(chunk, names, Draws((seed, chunk.epoch, *stream), chunk.positions))


def _hull(crops: Sequence[CropMove], sizes: Sizes) -> CropMove:
    """The smallest crop that holds all `crops`, or the whole picture where one sticks out."""
    top, left, height, width = np.array(crops).swapaxes(0, 1)
    bottom, right = (top + height).max(axis=0), (left + width).max(axis=0)
    top, left = top.min(axis=0), left.min(axis=0)
    hull = CropMove(top, left, bottom - top, right - left)
    if not (outside := hull.outside(sizes)).any():
        return hull
    return CropMove(*np.where(outside, [0 * top, 0 * left, *sizes], hull))


class Views(Container):
    """Replace the image with several versions of it, from one read and one decoding.

    Masks, boxes, keypoints, further images and per-box fields go into every view too, and come out
    as `{view}_{field}`. Inside a view, `on=` takes the original names. If every view begins with a
    crop, only the rectangle around those crops is decoded.

    Args:
        views: A dict from the name of each new field to its list of operations. None of them may be
            an operation on whole batches.
        on: The field or fields to make views of, which may be sounds, arrays or clips. The first
            gets the view's own name. By default every image, mask, boxes and keypoints field.

    Example:
        augment = [T.RandomResizedCrop(96), T.RandomHorizontalFlip()]
        pipeline = [T.Views({"first": augment, "second": augment})]
        batch = fio.Loader("train.fio", 4, pipeline=pipeline).peek()  # "first", "second", "label"
    """

    _kinds = (Image, Mask, Boxes, Keypoints, Audio, Array)

    def __init__(self, views: Mapping[str, Iterable[ChunkOp]], *, on: On = None) -> None:
        super().__init__(on=on)
        if not isinstance(views, Mapping) or not views:
            raise UsageError(f"Views takes a dict from names to lists of operations, not {views!r}")
        self.views = {name: checked_operations(operations) for name, operations in views.items()}
        for name in self.views:
            if not is_field_name(name):
                raise UsageError(f"{name!r} cannot be the name of a view")

    def _branches(self) -> Sequence[Sequence[ChunkOp]]:
        return list(self.views.values())

    def _matches(self, original: ChunkOp) -> bool:
        return super()._matches(original) and list(self._renamed) == list(self.views)

    def _acts_on(self, field: Field) -> bool:
        return isinstance(field, Image | Mask | Boxes | Keypoints)

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        # The user asks for views, which the source does not have.
        own = self.on or [name for name, field in available.items() if self._acts_on(field)]
        return [name for name in available if not set(own).isdisjoint(lineage(available, name))]

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        """The fields that go into each view. The first is the one that takes the view's name."""
        names = list(super()._select(fields))
        if self.on is None:
            names.sort(key=lambda name: not isinstance(fields[name], Image))
        for name in names:
            if missing := set(lineage(fields, name)).difference(names):
                raise UsageError(f"{name!r} follows {min(missing)!r}, so on= must name that too")
        followers = [name for name in fields if not set(names).isdisjoint(lineage(fields, name))]
        return list(dict.fromkeys([*names, *followers]))

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        for view, operations in self.views.items():
            if batchwise := [op._title for op in operations if op._whole_batch]:
                raise UsageError(
                    f"view {view!r} holds {batchwise[0]}, which needs the whole batch; put it "
                    f"after Views, with on={view!r}"
                )
        for name, kind in fields.items():
            if isinstance(kind, EncodedBoxes) and self.on is None:
                raise UsageError(f"{name!r} cannot move once encoded; put BoxEncoder in each view")
        inputs = {name: fields[name] for name in names}
        self._pipelines = [
            nested_pipeline(f"view {view!r}", operations, inputs)
            for view, operations in self.views.items()
        ]
        self._renamed: dict[str, dict[str, str]] = {}
        made: dict[str, Field] = {}
        for view, pipeline in zip(self.views, self._pipelines, strict=True):
            renamed = {n: view if n == names[0] else f"{view}_{n}" for n in pipeline.outputs}
            self._renamed[view] = renamed
            for name, new in renamed.items():
                if new in made or (new in fields and new not in names):
                    raise UsageError(f"there is already a field {new!r}; rename view {view!r}")
                field: Any = pipeline.outputs[name]
                per = getattr(field, "per", None)
                made[new] = dataclasses.replace(field, per=renamed[per]) if per else field
        outputs: dict[str, Field] = {}
        for name, kind in fields.items():
            outputs.update(made if name == names[0] else {} if name in names else {name: kind})
        return outputs

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        after = dict(before)
        for renamed, pipeline in zip(self._renamed.values(), self._pipelines, strict=True):
            after |= {renamed[name]: levels for name, levels in pipeline.levels(before).items()}
        return after

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> list[str]:
        return [draws.nested(view) for view in self._renamed]

    def _first_plans(self, chunk: Chunk, name: str, seeds: Sequence[str]) -> list[Any]:
        """A `_first_plan` for each view, if the field is yet to be decoded."""
        column = chunk.columns[name]
        if not (isinstance(column, Images) and column.dtype == np.uint8):
            return [None] * len(seeds)
        pairs = zip(self._pipelines, seeds, strict=True)
        return [_first_plan(pipeline, chunk, name, seed) for pipeline, seed in pairs]

    def _shared(self, chunk: Chunk, name: str, plans: Sequence[Any]) -> Column:
        """Read or decode a field once, and of a picture only what some view shows."""
        column = chunk.columns[name]
        if not (isinstance(column, Images) and all(plans)):
            return chunk.arrays(name) if isinstance(column, Deferred) else column
        crops = [moves[0] for plan in plans for members, _, moves in plan if name in members]
        hull = _hull(crops, column.sizes)
        chunk.stopwatch.lap("transform")
        with BlameField(name):
            decoded = column.decoded_within(hull)
        chunk.stopwatch.lap(column.stage)
        return decoded

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: list[str]) -> None:
        inputs = self._pipelines[0].inputs
        whole, shared = dataclasses.replace(chunk, fields=inputs), {}
        for name in names:
            plans = self._first_plans(whole, name, parameters)
            shared[name] = self._shared(whole, name, plans)
        if len(names) > 1:  # Planning may change other fields, which each view must see.
            plans = [None] * len(parameters)
        for name in names:
            del chunk.columns[name]
        views = zip(self._renamed.values(), self._pipelines, parameters, plans, strict=True)
        for renamed, pipeline, seed, plan in views:
            part = dataclasses.replace(chunk, columns=dict(shared), fields=inputs)
            run_steps(pipeline.steps, part, seed, plan)
            for name, new in renamed.items():
                column = part.columns[name]
                if column is shared.get(name) and not isinstance(column, Deferred | list):
                    # A later step may change one view in place.
                    column = from_flat(flat(column).copy(), shapes_of(column))
                chunk.columns[new] = column
