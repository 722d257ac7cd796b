"""Running a batch's last steps on the device."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base.doubts import Doubts
from ..._base.errors import RowError
from ..._data.columns import Column
from ..._data.fields import INDEX, VALID, Field
from ..._data.ragged import Ragged
from ..._device.columns import Tensors
from ..._device.devices import Device, Transfer
from ..._media.image.column import can_fuse
from ..._order.schedule import BatchSpec, Ways
from ..._pipeline.device_chunk import DeviceChunk
from ..._pipeline.steps import Step, doubts_of, run_steps
from ..._system.blame import is_samples_fault
from ..recipe import Recipe, Remake
from ..staging import Staged
from .jpeg.decoder import Decoding, GpuDecoder


class DeviceStage:
    def __init__(self, device: Device, steps: Sequence[Step], decoder: GpuDecoder | None) -> None:
        self._device = device
        self._steps = steps
        self._decoder = decoder

    @property
    def trusted_on_gpu(self) -> Ways | None:
        return self._decoder.trusted if self._decoder else None

    def doubts(self) -> Doubts:
        return doubts_of(self._steps)

    def send(self, recipe: Recipe, spec: BatchSpec, values: Mapping[str, Column]) -> Transfer:
        """Start a batch's device steps. This, or the transfer's check, may raise Remake."""
        ids, valid = np.asarray(values[INDEX]), np.asarray(values[VALID])
        about = recipe.pipeline.outputs, ids, spec.positions(0, spec.rows), valid, spec.epoch
        chunk = DeviceChunk(dict(values), *about, fuse=True, device=self._device)
        decodings: list[Decoding] = []

        def work() -> dict[str, Any]:
            with self._device.working():
                steps = self._decode(spec, chunk, decodings)
                self._run_steps(steps, recipe, spec, chunk)
                return {name: _delivered(recipe, chunk, name) for name in recipe.names}

        transfer = self._device.send(values, work)
        return transfer._replace(check=partial(self._check, recipe, spec, decodings))

    def _decode(
        self, spec: BatchSpec, chunk: DeviceChunk, decodings: list[Decoding]
    ) -> Sequence[Step]:
        """Start on the staged images, adding to `decodings`. Returns the steps that are left."""
        staged = {n: column for n, column in chunk.columns.items() if isinstance(column, Staged)}
        if not (staged and self._decoder):
            return self._steps
        steps = self._steps
        scales = steps[0].op._scales() if steps else {}
        if scales and all(name in staged and can_fuse(scale) for name, scale in scales.items()):
            chunk.fields, steps = steps[0].outputs, steps[1:]
        else:
            scales = {}
        for name, column in staged.items():
            if not (decoding := self._decoder.start(column, scales.get(name))):
                raise Remake(spec)
            chunk.columns[name] = decoding.images
            decodings.append(decoding)
        return steps

    def _check(self, recipe: Recipe, spec: BatchSpec, decodings: list[Decoding]) -> None:
        if self._decoder:
            accepted = all(map(self._decoder.accepts, decodings))
            self._decoder.warn_if_given_up()
            if not accepted:
                raise Remake(spec)  # The host has the last word on what is damage.
            self._decoder.count(spec.rows * len(recipe.staged), decodings)

    def _run_steps(
        self, steps: Sequence[Step], recipe: Recipe, spec: BatchSpec, chunk: DeviceChunk
    ) -> None:
        # As on the host, a sample can be replaced only until a step has mixed it with the others.
        replaceable = recipe.replace and not recipe.pipeline.batch_steps
        for step in steps:
            replaceable = replaceable and not step.op._whole_batch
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
