"""The form in which the user asked for a batch."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._base.extras import missing_extra
from .._data.bfloat16 import BFLOAT16_BITS
from .._data.fields import Field, long_double_fields
from .._data.ragged import Ragged
from .._device.devices import Device


def _numpy_bfloat16(name: str) -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        subject = f"field {name!r} is bfloat16, which numpy lacks. Without output='torch', it"
        raise missing_extra(subject, "bfloat16", error) from error
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


class Form:
    """It knows no device, so that worker processes can have it too."""

    def __init__(
        self,
        fields: Mapping[str, Field],
        tensors: bool,
        as_tuple: bool,
        new_names: Mapping[str, list[str]] | None = None,
    ) -> None:
        """`new_names` has those of each field that is renamed."""
        self.tensors, self._as_tuple, self._new_names = tensors, as_tuple, new_names
        self._channels_last = {
            name for name, kind in fields.items() if getattr(kind, "layout", "") == "channels_last"
        }
        self._bfloat16 = [
            name for name, kind in fields.items() if getattr(kind, "dtype", "") == "bfloat16"
        ]
        if self._bfloat16 and not tensors:
            _numpy_bfloat16(self._bfloat16[0])
        if tensors and (names := long_double_fields(fields)):
            raise UsageError(
                f"field {names[0]!r} holds long doubles, which torch lacks; narrow them with "
                "T.Convert"
            )

    def _convert(self, name: str, value: Any, device: Device | None) -> Any:
        def converted(array: np.ndarray) -> Any:
            result: Any = array if device is None else device.upload(array)
            if name not in self._bfloat16:
                return result
            dtype = _numpy_bfloat16(name) if device is None else device.torch.bfloat16
            if array.dtype == BFLOAT16_BITS:
                return result.view(dtype)
            return result.astype(dtype) if device is None else result.to(dtype)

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
        if device is None and not (self._channels_last or self._bfloat16):
            return dict(values)
        return {name: self._convert(name, value, device) for name, value in values.items()}

    def packed(self, values: Mapping[str, Any]) -> Any:
        if self._as_tuple:
            return tuple(values.values())
        if not self._new_names:
            return values
        # A field with two names is copied, as people mask their labels in place.
        return {
            new: copy.deepcopy(value) if place else value
            for name, value in values.items()
            for place, new in enumerate(self._new_names.get(name, [name]))
        }
