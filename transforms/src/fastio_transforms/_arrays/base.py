"""What operations on N-dimensional arrays share: their fields, axes and padding."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    DeviceChunk,
    EncodedBoxes,
    Motion,
    PlanarClip,
    Reach,
    RegionOp,
    RowError,
    carrier_dtype,
    integer,
    shapes_of,
)
from pyfastio.fields import Array, Audio, Boxes, Field, Image, Keypoints, Mask

from .._on_device.casts import refuse_long_doubles
from .._on_device.regions import TensorRegions, gathered
from .._shared.settings import as_list

Fill = float | Mapping[str, float]


def axis_list(value: Any, name: str = "axes") -> list[int]:
    return [] if value is None else [integer(f"each of {name}", axis) for axis in as_list(value)]


def shape_of(field: Any) -> tuple[int | None, ...]:
    return tuple(field._shape)


def resolved_axes(axes: Sequence[int], name: str, field: Field) -> list[int]:
    rank = len(shape_of(field))
    if not all(-rank <= axis < rank for axis in axes):
        raise UsageError(
            f"{name!r} has {rank} axes, so not {list(axes)}; choose other fields with on="
        )
    resolved = [axis % rank for axis in axes]
    if len(set(resolved)) < len(resolved):
        raise UsageError(f"{list(axes)} names an axis of {name!r} twice")
    return resolved


def reshaped(field: Field, shape: Sequence[int | None]) -> Field:
    """The kind of arrays whose axes mean what those of `field` did."""
    assert isinstance(field, Array | Image | Mask | Audio)
    if type(field) is Array or isinstance(field, PlanarClip):
        return dataclasses.replace(field, shape=tuple(shape))
    return field if tuple(shape) == field._shape else Array(field.dtype, tuple(shape))


def fill_element(fill: Fill, name: str, field: Any) -> np.ndarray:
    """`fill` in a field's dtype. An integer takes the nearest value, with halves away from zero."""
    value: Any = fill.get(name, 0) if isinstance(fill, Mapping) else fill
    dtype = carrier_dtype(field.dtype)
    if not isinstance(value, Real | np.bool_) or (dtype.kind in "biu" and value != value):
        raise UsageError(f"fill_value must be a number that {name!r} can hold, not {value!r}")
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        value = int(value) if isinstance(value, Integral) else float(value)
        value = min(max(value, limits.min), limits.max)
        value = value if isinstance(value, int) else int(value + math.copysign(0.5, value))
    with np.errstate(over="ignore"):
        return np.array(value).astype(dtype)


def require(valid: np.ndarray, name: str, cause: str, *details: np.ndarray) -> None:
    """Raise RowError for the first row that is not `valid`.

    `cause` has a {} for that row of each of `details`.
    """
    if not valid.all():
        row = int(valid.reshape(len(valid), -1).all(axis=1).argmin())
        raise RowError(row, cause.format(*(each[row].tolist() for each in details)), name)


class ArrayOp(RegionOp):
    _kinds: ClassVar[tuple[type[Field], ...]] = (Array, Image, Mask, Audio)

    def _axis_count(self) -> int:
        """How many axes the arguments speak of, as far as that is known."""
        return 1

    def _acts_on(self, field: Field) -> bool:
        if not isinstance(field, self._kinds) or isinstance(field, EncodedBoxes):
            return False
        # Labels, and vectors beside a volume, are passed over. Any other misfit is an error.
        rank = len(shape_of(field))
        return getattr(field, "per", None) is None and rank >= min(self._axis_count(), 2)

    def _check(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        for name in names:
            field = fields[name]
            if getattr(field, "per", None) or not shape_of(field):
                raise UsageError(f"{name!r} has no axes of its own to act on")
            if getattr(field, "layout", None) == "channels_last":
                raise UsageError(f"{name!r} is 'channels_last'; put this before Normalize")
        pictures = any(isinstance(fields[name], Image | Mask) for name in names)
        for name, field in fields.items():
            if pictures and self.on is None and isinstance(field, Boxes | Keypoints | EncodedBoxes):
                raise UsageError(
                    f"it would leave {name!r} behind; use an image operation such as Crop, or "
                    "choose fields with on="
                )

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        return self._moving(fields, names, Reach.SHIFTS)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        refuse_long_doubles(fields, names)

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return names

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        """Reuse `_apply`, which only describes regions, and then copy those on the device."""
        for name in names:
            chunk.columns[name] = TensorRegions.of(chunk.tensors(name))
        self._apply(chunk, names, parameters)
        for name, column in chunk.columns.items():
            if isinstance(column, TensorRegions):
                chunk.columns[name] = gathered(chunk.device, column)


def lengths_along(chunk: Chunk, name: str, axes: Sequence[int]) -> np.ndarray:
    return np.asarray(shapes_of(chunk._numeric(name))[:, axes])
