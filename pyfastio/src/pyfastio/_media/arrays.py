"""The codecs of the kinds whose values are arrays of numbers."""

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._base.errors import BadValueError, UsageError, require
from .._data.columns import Column, from_samples
from .._data.fields import (
    Array,
    Boxes,
    Field,
    Float,
    Int,
    Keypoints,
    Mask,
    Numeric,
    Shape,
    is_scalar,
)
from .._system.checksum import block_checksums
from .codec import Codec, Payloads
from .given_files import given_file, is_file_cell
from .npy import MAGIC as NPY_MAGIC
from .npy import array_in, parse_header
from .objects import json_value
from .tiff.pages import SIGNATURES as TIFF_SIGNATURES
from .tiff.reading import read_array as read_tiff
from .tv_tensors import as_corners

_Kind = TypeVar("_Kind", bound=Numeric, covariant=True)
# Packed arrays longer than this also get a checksum per block, so that a part can be read alone.
_BLOCKS_ABOVE = 64 << 10
ARRAY_SIGNATURES = (NPY_MAGIC, *TIFF_SIGNATURES)  # How the files of arrays start.


class NarrowKindError(BadValueError):
    """A number does not fit its field's dtype."""

    def __init__(self, fault: str, wider: str | None = None) -> None:
        cure = "declare a kind that holds every sample in the fields= of the source or the Writer"
        super().__init__(f"{fault}; {cure}" + (f", such as {wider}" if wider else ""))
        self.fault = fault


def as_array(value: Any) -> np.ndarray:
    try:
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadValueError(f"not an array: {error}") from None
    if array.dtype.kind not in "biufc":
        raise BadValueError(f"expected numbers of up to 64 bits, got {value!r:.60}")
    return array


def _wider_mask(field: Numeric, array: np.ndarray) -> str | None:
    """The declaration of a mask that holds these labels too, if the field is a plain one."""
    if not isinstance(field, Mask) or field.per or field.colors:
        return None
    ends = (array.min(), array.max()) if array.dtype.kind in "iu" else ()
    needed = [np.min_scalar_type(end) for end in ends] or [array.dtype]
    return f'fio.fields.Mask(dtype="{np.result_type(field.dtype, *needed)}")'


def _cast(array: np.ndarray, field: Numeric) -> np.ndarray:
    """A fresh C-ordered copy. Floats may round to the declared width; nothing else may change."""
    dtype = np.dtype(field._dtype)
    if array.dtype == dtype:
        return array.copy()
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise BadValueError(f"{array.dtype} values do not fit the field's {dtype}")
    with np.errstate(invalid="ignore", over="ignore"):
        result = array.astype(dtype, order="C")
    inexact = dtype.kind in "fc"
    changed = np.isinf(result) != np.isinf(array) if inexact else result != array
    if changed.any():
        fault = f"{array[changed].flat[0]} does not fit the field's {dtype}"
        raise NarrowKindError(fault, _wider_mask(field, array))
    return result


def fitted(field: Numeric, array: np.ndarray) -> np.ndarray:
    """A copy in the field's dtype, if the array has the field's shape."""
    shape = field._shape
    assert shape is not None
    if array.shape == (0,) and shape[:1] == (None,):
        array = array.reshape([axis or 0 for axis in shape])
    if array.ndim != len(shape) or any(
        wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True)
    ):
        raise BadValueError(f"shape {array.shape} does not fit the field's {shape}")
    return _cast(array, field)


def _load_array(data: bytes) -> np.ndarray:
    if data.startswith(TIFF_SIGNATURES):
        return read_tiff(data)
    header = parse_header(data)
    return array_in(data, header).astype(header.dtype, copy=False)


def _given_array(value: Any) -> np.ndarray:
    """An array as users give it, which may be as the contents or the path of its file."""
    if isinstance(value, np.ndarray):
        is_file = False
    elif isinstance(value, str | os.PathLike):
        is_file = os.fsdecode(value).lower().endswith((".npy", ".tif", ".tiff"))
    else:
        is_file = is_file_cell(value) or (
            isinstance(value, bytes) and value.startswith(ARRAY_SIGNATURES)
        )
    file = given_file(value) if is_file else None
    return _load_array(file.data) if file else as_array(value)


class NumericCodec(Codec[_Kind]):
    """Canonical values are arrays. A file is a .npy file or a TIFF, and text is JSON."""

    axis_dtype: ClassVar[str] = "<i8"  # of the lengths that a pack's table holds
    shortest_axis: ClassVar[int] = 0

    @property
    def shape(self) -> Shape:
        if self.field._shape is None or self.field._dtype is None:
            raise ValueError("it has no dtype or shape")
        return self.field._shape

    def settled_by_file(self, data: bytes, declared: bool) -> Field:
        return self.settled(_load_array(data))

    def canonical(self, value: Any) -> Any:
        return self.from_array(as_array(value))

    def from_array(self, array: np.ndarray) -> np.ndarray:
        return fitted(self.field, array)

    def from_file(self, data: bytes) -> Any:
        return self.from_array(_load_array(data))

    def from_text(self, data: bytes) -> Any:
        return self.from_array(as_array(json_value(data)))

    def file_extension(self, value: Any) -> str:
        return ".npy"

    def shape_of(self, value: Any) -> tuple[int, ...]:
        """The shape of a canonical value, or `()` if only decoding would tell."""
        return np.shape(value)

    def column(self, values: Sequence[Any]) -> Column:
        return from_samples(values)

    def table_columns(self) -> list[tuple[str, str]]:
        return [(f"axis{axis}", self.axis_dtype) for axis, n in enumerate(self.shape) if n is None]

    @property
    def side_data(self) -> str | None:
        size = np.dtype(self.field._dtype).itemsize * math.prod(n or 0 for n in self.shape)
        return "blocks" if None in self.shape or size > _BLOCKS_ABOVE else None

    def _varying(self, shape: Sequence[int]) -> list[int]:
        return [length for length, fixed in zip(shape, self.shape, strict=True) if fixed is None]

    def packed(self, value: Any) -> list[Any]:
        blocks = block_checksums(value) if value.nbytes > _BLOCKS_ABOVE else b""
        return [value, *self._varying(value.shape), *([blocks] if self.side_data else [])]

    def _packed_shapes(self, payloads: Payloads, raw: np.ndarray | np.bool_) -> np.ndarray:
        """Each row's shape, which must agree with its size where it is stored `raw`."""
        stored_sizes = payloads.cell("size")
        shapes = np.empty((len(stored_sizes), len(self.shape)), np.int64)
        for axis, length in enumerate(self.shape):
            shapes[:, axis] = payloads.cell(f"axis{axis}") if length is None else length
        # Floats cannot wrap round.
        sizes = shapes.prod(axis=1, dtype=np.float64) * np.dtype(self.field._dtype).itemsize
        valid = ~raw | (sizes == stored_sizes)
        if None in self.shape:
            valid &= shapes.min(axis=1) >= self.shortest_axis
            if not sizes.all():  # numpy limits the other axes of an empty array too.
                valid &= shapes.clip(1).prod(axis=1, dtype=np.float64) <= 2**48
        require(valid, "the table holds a shape that does not fit the data")
        return shapes

    def _raw_array(self, data: bytes, shape: list[int]) -> np.ndarray:
        return np.frombuffer(data, self.field._dtype).reshape(shape)

    def packed_values(self, payloads: Payloads) -> list[Any]:
        contents = payloads.contents().each()
        return list(
            map(self._raw_array, contents, self._packed_shapes(payloads, np.True_).tolist())
        )

    def packed_column(self, payloads: Payloads) -> Column:
        return payloads.arrays(self._packed_shapes(payloads, np.True_), np.dtype(self.field._dtype))


class NumberCodec(NumericCodec[Int | Float]):
    @property
    def has_lengths(self) -> bool:
        return is_scalar(self.field)

    def length(self, value: Any) -> float:
        return float(value)

    def from_text(self, data: bytes) -> Any:
        if not is_scalar(self.field):
            return super().from_text(data)
        try:
            number = float(data) if isinstance(self.field, Float) else int(data)
            return np.array(number, self.field._dtype)
        except (ValueError, OverflowError):
            raise BadValueError(
                f"{data[:40]!r} is not a number of this kind; declare another in the source's "
                "`fields`, such as Text"
            ) from None


class ArrayCodec(NumericCodec[Array]):
    extensions = (".npy",)

    def canonical(self, value: Any) -> Any:
        return self.from_array(_given_array(value))

    @property
    def unsettled(self) -> bool:
        return self.field.dtype is None or self.field.shape is None

    def settled(self, value: Any) -> Field:
        field = self.field
        if not self.unsettled:
            return field
        array = _given_array(value)
        shape = (None,) * array.ndim if field.shape is None else field.shape
        try:
            return dataclasses.replace(field, dtype=field.dtype or array.dtype, shape=shape)
        except UsageError as error:
            raise BadValueError(str(error)) from None

    @property
    def has_lengths(self) -> bool:
        return self.shape[:1] == (None,)


class BoxesCodec(NumericCodec[Boxes]):
    def canonical(self, value: Any) -> Any:
        return super().canonical(as_corners(value))

    def from_array(self, array: np.ndarray) -> np.ndarray:
        """A lone box may lack its first axis."""
        return super().from_array(array[None] if array.shape == (4,) else array)


class KeypointsCodec(NumericCodec[Keypoints]):
    @property
    def unsettled(self) -> bool:
        return self.field.shape is None

    def settled(self, value: Any) -> Field:
        if not self.unsettled:
            return self.field
        shape = as_array(value).shape
        try:
            return dataclasses.replace(self.field, shape=(None,) * (len(shape) - 1) + shape[-1:])
        except UsageError:
            raise BadValueError(
                f"shape {shape} is not (..., points, 2 or 3); if the first sample can be empty, "
                "declare Keypoints(shape=...)"
            ) from None
