"""Tensors on their way to user code that runs on a device, and back. None of them is read."""

from typing import Any

import numpy as np

from .._base.arguments import carrier_dtype
from .._base.errors import BadValueError, map_rows
from .._data.fields import Image, Numeric
from .._data.ragged import Ragged
from .._device.columns import Tensors
from .._device.devices import Device
from .device_chunk import DeviceChunk
from .user_values import batch_value, checked_value, is_channels_last


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def holds_tensors(values: Any) -> bool:
    return _is_tensor(values) or all(map(_is_tensor, values))


def _carrier(tensor: Any) -> np.dtype[Any]:
    try:
        return carrier_dtype(str(tensor.dtype).removeprefix("torch."))
    except TypeError:
        raise BadValueError(f"no field can hold {tensor.dtype}") from None


def stand_in(value: Any) -> Any:
    """Replace a tensor with numpy zeros of its shape and dtype, which is enough to find a kind."""
    if not _is_tensor(value):
        return value
    return np.broadcast_to(np.zeros((), _carrier(value)), tuple(value.shape))


def batch_tensors(chunk: DeviceChunk, name: str, ragged: bool) -> Any:
    """A copy of a field for user code, as from `batch_value`, but in tensors on the device."""
    if not isinstance(field := chunk.fields[name], Numeric):
        return batch_value(chunk, name)
    column = chunk.tensors(name)
    if column.uniform and not (ragged or field._always_ragged):
        copied = column.flat().clone().view(len(chunk), *column.shapes[0].tolist())
        return copied.movedim(3, 1) if is_channels_last(field) else copied
    if is_channels_last(field):
        column = Tensors.of_samples([sample.movedim(2, 0) for sample in column.samples()])
    return Ragged(column.flat().clone(), column.shapes)


def _fitted(device: Device, field: Numeric, batch: Any) -> Any:
    """A copy of samples of one shape, as `field` holds them."""
    sample = stand_in(batch[0])
    wanted = checked_value(field, sample)
    floats = wanted.dtype.kind == "f" and sample.dtype.kind != "c"
    if sample.size and not (floats or np.can_cast(sample.dtype, wanted.dtype)):
        raise BadValueError(
            f"{sample.dtype} may not fit {wanted.dtype}, which cannot be checked on a device; "
            "cast it in the function"
        )
    if is_channels_last(field) and batch.ndim == 4:
        batch = batch.movedim(1, 3)
    if isinstance(field, Image) and batch.ndim == 3:
        batch = batch[..., None]
    dtype = getattr(device.torch, wanted.dtype.name)
    if device.device.type == "mps" and wanted.dtype == np.float64:  # which it lacks
        dtype = device.torch.float32
    result = device.torch.empty((len(batch), *wanted.shape), dtype=dtype, device=device.device)
    # Broadcasting turns grey into RGB, as on the host.
    return result.copy_(batch.detach()) if sample.size else result


def tensors_of(device: Device, field: Numeric, values: Any) -> Tensors:
    """Check and copy what user code returned: one tensor for the batch, or one for each row."""
    if _is_tensor(values):
        return Tensors.of_dense(_fitted(device, field, values))
    return Tensors.of_samples(map_rows(lambda each: _fitted(device, field, each[None])[0], values))
