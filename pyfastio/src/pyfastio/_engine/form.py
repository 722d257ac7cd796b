"""The form in which the user asked for a batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._data.fields import Field, long_double_fields
from .._data.ragged import Ragged
from .._device.devices import Device


class Form:
    """It knows no device, so that worker processes can have it too."""

    def __init__(self, fields: Mapping[str, Field], tensors: bool, as_tuple: bool) -> None:
        self.tensors, self._as_tuple = tensors, as_tuple
        self._channels_last = {
            name for name, kind in fields.items() if getattr(kind, "layout", "") == "channels_last"
        }
        self._bfloat16 = [
            name for name, kind in fields.items() if getattr(kind, "dtype", "") == "bfloat16"
        ]
        if self._bfloat16 and not tensors:
            raise UsageError(
                f"field {self._bfloat16[0]!r} is bfloat16, which numpy lacks; pass output='torch'"
            )
        if tensors and (names := long_double_fields(fields)):
            raise UsageError(
                f"field {names[0]!r} holds long doubles, which torch lacks; narrow them with "
                "T.Convert"
            )

    def _convert(self, name: str, value: Any, device: Device | None) -> Any:
        def converted(array: np.ndarray) -> Any:
            result: Any = array if device is None else device.upload(array)
            return result.bfloat16() if name in self._bfloat16 else result

        if isinstance(value, list):
            return value
        if isinstance(value, Ragged):
            if name in self._channels_last:
                value = Ragged._from_arrays([sample.transpose(2, 0, 1) for sample in value])
            return Ragged(converted(value._data), value._shapes)
        result = converted(value)
        return result.swapaxes(1, 3).swapaxes(2, 3) if name in self._channels_last else result

    def converted(self, values: Mapping[str, Any], device: Device | None) -> dict[str, Any]:
        """The values as tensors on `device`, or without one as arrays."""
        if device is None and not self._channels_last:
            return dict(values)
        return {name: self._convert(name, value, device) for name, value in values.items()}

    def packed(self, values: Mapping[str, Any]) -> Any:
        return tuple(values.values()) if self._as_tuple else values
