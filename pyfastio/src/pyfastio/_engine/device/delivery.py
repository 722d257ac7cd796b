"""Handing a finished batch over in the form that the user asked for."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..._base.doubts import Doubts, warn_once
from ..._base.errors import UsageError
from ..._data.fields import Field, long_double_fields
from ..._data.ragged import Ragged
from ..._device.devices import Device, Transfer
from ..._order.schedule import BatchSpec, Ways
from ..recipe import Recipe
from .stage import DeviceStage


class Delivery:
    """Converts batches and sends them to the device.

    `send` may run a batch ahead of `receive`. Either may raise Remake.
    """

    def __init__(
        self,
        fields: Mapping[str, Field],
        device: Device | None,
        stage: DeviceStage | None,
        as_tuple: bool,
    ) -> None:
        self._device = device
        self._stage = stage
        self._as_tuple = as_tuple
        self._told: set[str] = set()
        self._channels_last = {
            name for name, kind in fields.items() if getattr(kind, "layout", "") == "channels_last"
        }
        self._bfloat16 = [
            name for name, kind in fields.items() if getattr(kind, "dtype", "") == "bfloat16"
        ]
        if self._bfloat16 and device is None:
            raise UsageError(
                f"field {self._bfloat16[0]!r} is bfloat16, which numpy lacks; pass output='torch'"
            )
        if device is not None and (names := long_double_fields(fields)):
            raise UsageError(
                f"field {names[0]!r} holds long doubles, which torch lacks; narrow them with "
                "T.Convert"
            )

    def _convert(self, name: str, value: Any) -> Any:
        def converted(array: np.ndarray) -> Any:
            result: Any = array if self._device is None else self._device.upload(array)
            return result.bfloat16() if name in self._bfloat16 else result

        if isinstance(value, list):
            return value
        if isinstance(value, Ragged):
            if name in self._channels_last:
                value = Ragged._from_arrays([sample.transpose(2, 0, 1) for sample in value])
            return Ragged(converted(value._data), value._shapes)
        result = converted(value)
        return result.swapaxes(1, 3).swapaxes(2, 3) if name in self._channels_last else result

    def _converted(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._convert(name, value) for name, value in values.items()}

    def send(self, recipe: Recipe, spec: BatchSpec, values: Mapping[str, Any]) -> Transfer:
        if self._stage is not None:
            return self._stage.send(recipe, spec, values)
        if (device := self._device) is not None:
            # A batch that is sent ahead under inference mode may be trained on outside it.
            with device.working() if device.torch.is_inference_mode_enabled() else nullcontext():
                return device.send(values, partial(self._converted, values))
        return Transfer(self._converted(values) if self._channels_last else dict(values))

    def receive(self, transfer: Transfer) -> Any:
        if transfer.check:
            transfer.check()
        values = transfer.values if self._device is None else self._device.receive(transfer)
        return tuple(values.values()) if self._as_tuple else values

    def warn(self, doubts: Doubts) -> None:
        """Give the workers' warnings, and the device's, on the thread that takes the batches."""
        if self._stage:
            doubts = {**self._stage.doubts(), **doubts}
        warn_once(doubts, self._told)

    @property
    def trusted_on_gpu(self) -> Ways | None:
        return self._stage.trusted_on_gpu if self._stage else None

    @property
    def sends_ahead(self) -> bool:
        return self._device is not None and self._device.cuda_index is not None
