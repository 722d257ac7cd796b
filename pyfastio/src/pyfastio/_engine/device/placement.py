"""Which steps of a pipeline the workers run, and which the device."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..._data.fields import Image
from ..._device.devices import CudaDevice, Device
from ..._media.image.decoding import runs_in_c
from ..._pipeline.pipeline import Pipeline
from ..._pipeline.steps import Step


class Placement(NamedTuple):
    host: Pipeline
    device: Sequence[Step] = ()
    staged: Sequence[str] = ()  # the image fields that CUDA's kernels decode


def _fused_into_decoding(steps: Sequence[Step]) -> int:
    """How many of the first steps make up one job of the decoder: crops, flips and one resize."""
    resizes = 0
    for count, step in enumerate(steps):
        move = step.op._decoder_move
        resizes += move == "resize"
        if move is None or resizes > 1:
            return count
    return len(steps)


def _ends_by_widening(pipeline: Pipeline, ragged: Collection[str]) -> bool:
    """Whether the last step only turns bytes into floats, so that its input is cheaper to send."""
    if not pipeline.steps or not (scales := pipeline.steps[-1].op._scales()):
        return False
    inputs = pipeline.head(len(pipeline.steps) - 1).outputs
    return all(runs_in_c(inputs[name]) and name not in ragged for name in scales)


def place(pipeline: Pipeline, device: Device | None, ragged: Collection[str]) -> Placement:
    steps, marker = pipeline.steps, pipeline.marker
    if device is None:
        return Placement(pipeline.for_delivery())
    if marker is None:
        if device.device.type != "cpu" and _ends_by_widening(pipeline, ragged):
            return Placement(pipeline.head(len(steps) - 1), steps[-1:])
        return Placement(pipeline.for_delivery())
    staged = [
        name
        for name, field in pipeline.inputs.items()
        if isinstance(field, Image) and runs_in_c(field) and field.channels == 3
    ]
    if marker == 0 and staged and isinstance(device, CudaDevice):
        # The workers plan these steps, since they send only the bytes that the crop needs.
        count = 1 + _fused_into_decoding(steps[1:])
        return Placement(pipeline.head(count), steps[count:], staged)
    return Placement(pipeline.head(marker), steps[marker + 1 :])
