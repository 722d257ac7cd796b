"""Getting samples to draw: a loader's next batch, or a few of a source's."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import PIL.Image

from .._base.errors import UsageError
from .._data.fields import INDEX, NAME, VALID
from .._engine.device.delivery import Delivery
from .._engine.device.placement import place
from .._engine.device.stage import DeviceStage
from .._engine.form import Form
from .._loader.loader import Loader
from .._loader.prefetch import Prefetcher
from .._media.arrays import as_array
from .._order.schedule import Steps
from .._pipeline.op import Op
from .._sources.source import Source
from . import sheet
from .drawing import Drawing


def _on_host(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if hasattr(value, "detach"):
        return as_array(value)
    return np.asarray(value, np.float32 if value.dtype.name == "bfloat16" else None)


def _sample(batch: Mapping[str, Any], row: int) -> dict[str, Any]:
    return {name: _on_host(values[row]) for name, values in batch.items()}


def _plain_delivery(loader: Loader, names: Sequence[str]) -> Delivery:
    """One that runs the loader's steps on its device, and gives a dict with the fields' names."""
    pipeline, recipe, device, stage = loader._pipeline, loader._recipe, loader._device, None
    if device and recipe.unfinished:
        # Without a decoder the workers decode, to the same pixels, and no stats are counted.
        stage = DeviceStage(device, place(pipeline, device, recipe.ragged).device, None)
    fields = {name: kind for name, kind in pipeline.outputs.items() if name in names}
    return Delivery(Form(fields, device is not None, False), device, stage, None)


def _next_batch(loader: Loader, names: Sequence[str]) -> dict[str, Any]:
    """These fields of the batch that `peek` would give, before any renaming or collating."""
    executor, progress = loader._executor(), loader._progress
    for epoch, start in ((progress.next_epoch, progress.next_start), (progress.next_epoch + 1, 0)):
        route = loader._batching.lay_out(progress.order, epoch, start, progress.layout, True)
        steps: Steps = route.steps
        if len(steps):
            recipe = dataclasses.replace(loader._recipe_for(route), names=names, collation=None)
            # The loader's own workers make it, since a dataset may not bear another thread.
            prefetcher = Prefetcher(executor, recipe, _plain_delivery(loader, names))
            prefetcher.extend(iter([steps.batch(epoch, 0)]), steps)
            prefetcher.wait()
            return dict(prefetcher.take()[1])
    raise UsageError(f"the Loader for {loader._source._title} has no batches on this rank")


def sheet_of_loader(loader: Loader, count: int) -> PIL.Image.Image:
    loader._refresh()
    outputs, title = loader._pipeline.outputs, f"the Loader for {loader._source._title}"
    delivered = {name: outputs[name] for name in loader._recipe.names if name in outputs}
    drawing = Drawing(delivered, loader._source, title)
    batch = _next_batch(loader, list(dict.fromkeys([*drawing.needs(), INDEX, NAME, VALID])))
    if not (rows := np.flatnonzero(_on_host(batch[VALID]))[:count].tolist()):
        raise UsageError(f"the next batch of {title} has only padding or substitutes")
    levels = loader._pipeline.levels({})
    return sheet.grid([drawing.cells(_sample(batch, row), levels) for row in rows])


def _one_by_one(loader: Loader, drawing: Drawing, count: int) -> Iterator[list[PIL.Image.Image]]:
    levels = loader._pipeline.levels({})
    for _, batch in zip(range(count), loader, strict=False):
        yield drawing.cells(_sample(batch, 0), levels)


def sheet_of_source(
    source: Source, count: int, seed: int = 0, pipeline: Sequence[Op] = ()
) -> PIL.Image.Image:
    """`pipeline` must leave the fields' kinds as they are."""
    drawing, count = Drawing(source.fields, source, source._title), min(count, len(source))
    fields = list(dict.fromkeys([*drawing.needs(), INDEX, NAME]))
    ids = np.sort(np.random.default_rng(seed).choice(len(source), count, replace=False))
    order: dict[str, Any] = {"shuffle": True} if source._only_for_loaders else {"indices": ids}
    # One at a time: sizes differ, and a photo may be large.
    with Loader(
        source, 1, pipeline=pipeline, fields=fields, seed=seed, threads=0, world_size=1, **order
    ) as loader:
        return sheet.grid(list(_one_by_one(loader, drawing, count)))
