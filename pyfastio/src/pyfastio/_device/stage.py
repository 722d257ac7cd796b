"""Running a batch's last steps on the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._blame import is_samples_fault
from .._columns import Column
from .._devices import Device, Transfer
from .._errors import RowError
from .._fields import INDEX, VALID, Field
from .._pipeline import Step, run_steps
from .._ragged import Ragged
from .._recipe import Recipe, Remake
from .._schedule import BatchSpec
from .chunk import DeviceChunk
from .columns import Tensors


class DeviceStage:
    def __init__(self, device: Device, steps: Sequence[Step]) -> None:
        self._device = device
        self._steps = steps

    def send(self, recipe: Recipe, spec: BatchSpec, values: Mapping[str, Column]) -> Transfer:
        return self._device.send(values, lambda: self._run(recipe, spec, values))

    def _run(self, recipe: Recipe, spec: BatchSpec, values: Mapping[str, Column]) -> dict[str, Any]:
        """The fields to deliver, as tensors, Ragged tensors and lists. May raise Remake."""
        columns = dict(values)
        ids, valid = np.asarray(columns[INDEX]), np.asarray(columns[VALID])
        positions, fields = spec.positions(0, spec.rows), recipe.pipeline.outputs
        chunk = DeviceChunk(
            columns, fields, ids, positions, valid, spec.epoch, fuse=True, device=self._device
        )
        with self._device.working():
            self._run_steps(self._steps, recipe, spec, chunk)
            return {name: _delivered(recipe, chunk, name) for name in recipe.names}

    def _run_steps(
        self, steps: Sequence[Step], recipe: Recipe, spec: BatchSpec, chunk: DeviceChunk
    ) -> None:
        # As on the host, a sample can be replaced only until a step has mixed it with the others.
        replaceable = recipe.replace and not recipe.pipeline.batch_steps
        for step in steps:
            replaceable = replaceable and not step.op.whole_batch
            try:
                run_steps([step], chunk, recipe.seed)
            except RowError as error:
                sample = int(chunk.ids[error.row])
                if replaceable and is_samples_fault(error):
                    fault = error.row, sample, str(recipe.source._data_error(sample, error))
                    raise Remake(spec._replace(rejected=(*spec.rejected, fault))) from None
                raise recipe.source._data_error(sample, error)  # noqa: B904


def _delivered(recipe: Recipe, chunk: DeviceChunk, name: str) -> Any:
    if isinstance(column := chunk.columns[name], list):
        return column
    tensors = chunk.tensors(name)
    field: Field | None = chunk.fields.get(name)
    channels_last = getattr(field, "layout", "") == "channels_last"
    if getattr(field, "dtype", "") == "bfloat16":
        tensors = Tensors(tensors.flat().bfloat16(), tensors.shapes)
    if field and not recipe.is_dense(name, field):
        if channels_last:
            tensors = Tensors.of_samples([sample.permute(2, 0, 1) for sample in tensors.samples()])
        return Ragged(tensors.flat(), tensors.shapes)
    if not tensors.uniform:
        raise recipe.shape_clash(chunk.ids, name, chunk.fields[name], tensors.shapes)
    dense = tensors.dense().contiguous()
    return dense.permute(0, 3, 1, 2) if channels_last else dense
