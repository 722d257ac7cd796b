"""Changing the scale, dtype and layout of values."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    DeviceChunk,
    Scale,
    carrier_dtype,
    choice,
    dtype_name,
    flat,
    from_flat,
    import_torch,
    is_foreign,
    rounded_to_bfloat16,
    shapes_of,
    warn,
)
from pyfastio.fields import Array, Audio, Field, Float, Image, Int, Mask

from .._on_device.casts import cast, is_bulky, stays_on_host
from .._shared.settings import On, number, numbers


def _max_value(value: Any) -> float:
    if isinstance(value, bool):
        raise UsageError(f"max_value must be a number, not {value}; Normalize has no `inplace`")
    return number("max_value", value)


class Normalize(ChunkOp):
    """Compute `(image / max_value - mean) / std` for each channel, in a given dtype and layout.

    Args:
        mean: One value, or one per channel, on torchvision's scale of 0 to 1.
        std: One value, or one per channel, on the same scale.
        max_value: The value that stands for 1. `None` is the maximum of an integer image's dtype. A
            float image must state it. With 1, `mean` and `std` are in the image's own units.
        dtype: The result's dtype: `"float32"` or `"float16"`. For another, add a `Convert`.
        layout: `"CHW"`, `"HWC"` or `"channels_last"`. The last has the shape of CHW and the memory
            order of HWC, except in a `fio.Ragged`, and is not for clips. Later operations respect
            the layout.
        on: The field or fields to change. By default every image.

    Example:
        normalize = T.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
        pipeline = [T.Resize(256), T.CenterCrop(224), normalize]
    """

    _kinds = (Image,)

    def __init__(
        self,
        mean: float | Sequence[float],
        std: float | Sequence[float],
        max_value: float | None = None,
        dtype: Any = "float32",
        layout: str = "CHW",
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.mean, self.std = numbers("mean", mean), numbers("std", std)
        self.max_value = None if max_value is None else _max_value(max_value)
        if 0 in self.std or self.max_value == 0:
            raise UsageError("std and max_value cannot be zero")
        self.dtype = dtype_name(dtype)
        if self.dtype not in ("float32", "float16"):
            raise UsageError(
                f"dtype must be one of 'float32', 'float16', not {self.dtype!r}; leave it out, and "
                f'put T.Convert("{self.dtype}") after Normalize'
            )
        layout = "channels_last" if layout == "channels-last" else layout
        self.layout = choice("layout", layout, ("CHW", "HWC", "channels_last"))

    def _scale(self, name: str, field: Field) -> Scale:
        assert isinstance(field, Image)
        if not {len(self.mean), len(self.std)} <= {1, field.channels}:
            raise UsageError(f"mean and std need 1 or {field.channels} values for {name!r}")
        max_value = self.max_value
        if max_value is None:
            if carrier_dtype(field.dtype).kind not in "iu":
                raise UsageError(
                    f"{name!r} is {field.dtype}, whose range is unknown: pass max_value=255 for "
                    "pixel values, or max_value=1 for values from 0 to 1, or for a mean and std "
                    "in the image's own units"
                )
            max_value = np.iinfo(field.dtype).max
            if max(self.mean) > 1:
                raise UsageError(
                    f"mean {self.mean} is not on the 0 to 1 scale; divide mean and std by "
                    f"{max_value}, or pass max_value=1 to use them as they are"
                )
            if field.dtype != "uint8" and (min(self.mean) < -1 or max(self.std) > 1):
                warn(
                    f"Normalize divides {name!r} by {max_value} first, but mean {self.mean} and "
                    f"std {self.std} seem to be in its own units; if so pass max_value=1, or else "
                    f"max_value={max_value}"
                )
        std = np.broadcast_to(self.std, field.channels)
        scale, bias = 1 / (max_value * std), -np.array(self.mean) / std
        planar = self.layout == "CHW"
        return Scale(scale.astype(np.float32), bias.astype(np.float32), self.dtype, planar)

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._scale_by_field = {name: self._scale(name, fields[name]) for name in names}
        settings: dict[str, Any] = {"dtype": self.dtype, "layout": self.layout}
        return {**fields, **{name: dataclasses.replace(fields[name], **settings) for name in names}}

    def _scales(self) -> Mapping[str, Scale]:
        return self._scale_by_field

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Accept every field, since `chunk.scale` works on a device too."""

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        for name in names:
            chunk.scale(name, self._scale_by_field[name])


def _cast(values: np.ndarray, dtype: str) -> np.ndarray:
    result = values.astype(carrier_dtype(dtype))
    if dtype == "bfloat16":
        # Keep the top 16 bits, rounding ties to even.
        missing, bits = np.isnan(result), result.view(np.uint32)
        bits += 0x7FFF + (bits >> 16 & 1)
        bits &= 0xFFFF0000
        result[missing] = np.nan
    return result


class Convert(ChunkOp):
    """Cast to another dtype without scaling, anywhere in a pipeline.

    As in numpy, a float that an integer dtype cannot hold gives an undefined value. An instance can
    also be called on an array or a tensor.

    Args:
        dtype: A numpy, torch or JAX dtype, or its name. Without torch output, `"bfloat16"` needs
            ml_dtypes.
        on: The field or fields to cast. By default every image, array and sound. Masks, scalars
            such as labels, and per-box fields are cast only if they are named here.

    Example:
        pipeline = [T.CenterCrop(224), T.Convert("float16"), T.Convert("int32", on="label")]
    """

    _kinds = (Image, Array, Audio, Mask, Int, Float)
    _is_last = False

    def __init__(self, dtype: Any, *, on: On = None) -> None:
        super().__init__(on=on)
        self.dtype = dtype_name(dtype)

    def _acts_on(self, field: Field) -> bool:
        # A label that an earlier Convert named is an Array of no axes.
        return isinstance(field, Image | Array | Audio) and field.per is None and field._shape != ()

    def _converted(self, field: Any) -> Field:
        if isinstance(field, Int | Float):
            return Array(self.dtype, field._shape, per=field.per)
        converted: Field = dataclasses.replace(field, dtype=self.dtype)
        return converted

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._bulky = [name for name in names if is_bulky(fields[name])]
        narrowed = self._bulky if self.dtype == "bfloat16" else []
        self._floats = [
            name for name in narrowed if getattr(fields[name], "dtype", "") == "float32"
        ]
        return {**fields, **{name: self._converted(fields[name]) for name in names}}

    def _for_delivery(self) -> "Convert":
        last = copy.copy(self)
        last._is_last = True
        return last

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        for name in names:
            if name in self._floats and not isinstance(chunk, DeviceChunk):
                chunk.columns[name] = rounded_to_bfloat16(chunk.chain(name), self._is_last)
            elif not chunk.widen(name, self.dtype):
                column = chunk.arrays(name)
                chunk.columns[name] = from_flat(_cast(flat(column), self.dtype), shapes_of(column))

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Accept every field. Those that a device would cast wrongly are cast on the host."""

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return self._bulky

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: None) -> None:
        for name in names:
            if stays_on_host(chunk, name):
                self._apply(chunk, [name], parameters)
            else:
                chunk.columns[name] = cast(chunk.device, chunk.tensors(name), self.dtype)

    def __call__(self, value: Any) -> Any:
        if is_foreign(value, "torch", "Tensor"):
            return value.to(getattr(import_torch(), self.dtype))
        if self.dtype == "bfloat16":
            raise UsageError("numpy has no bfloat16; pass a tensor")
        return _cast(np.asarray(value), self.dtype)
