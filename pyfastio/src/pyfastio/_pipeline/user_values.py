"""Values on their way to user code and back, and the kinds of what it returns."""

import copy
import dataclasses
from typing import Any

import numpy as np

from .._base.arguments import carrier_dtype
from .._base.errors import map_rows
from .._data.columns import Column, flat, from_flat, shapes_of
from .._data.fields import (
    INDEX,
    VALID,
    Array,
    Audio,
    Boxes,
    Features,
    Field,
    Float,
    Image,
    Int,
    Json,
    Keypoints,
    Mask,
    Numeric,
    PlanarClip,
)
from .._data.ragged import Ragged
from .._media.arrays import NarrowKindError, as_array
from .._media.image.codecs import is_pillow_image
from .._media.kinds import codec_of
from .._media.values import infer_field
from .chunk import Chunk

_CHANNELS = (1, 3, 4)


def is_channels_last(field: Field | None) -> bool:
    """Whether memory holds HWC, though users see CHW."""
    return isinstance(field, Image) and field.layout == "channels_last"


def batch_value(chunk: Chunk, name: str, ragged: bool = False) -> Any:
    """A field as a loader would deliver it, in a copy that the user may change or keep."""
    if name in (INDEX, VALID):
        return (chunk.ids if name == INDEX else chunk.valid).copy()
    field = chunk.fields[name]
    if not isinstance(field, Numeric):
        return copy.deepcopy(chunk.columns[name])
    column = chunk.arrays(name)
    if isinstance(column, np.ndarray) and not (ragged or field._always_ragged):
        return np.moveaxis(column.copy(), 3, 1) if is_channels_last(field) else column.copy()
    if is_channels_last(field):
        return Ragged._from_arrays([np.moveaxis(sample, 2, 0) for sample in column])
    return Ragged(flat(column).copy(), shapes_of(column))


def detached(value: Any) -> Any:
    """Copy a result, since user code may reuse its buffer for the next sample."""
    value = as_array(value) if hasattr(value, "detach") else value
    return value.copy() if isinstance(value, np.ndarray) else value


def _image_kind(before: Field | None, array: np.ndarray) -> Image | None:
    """The array's kind as an image, if it can be one. If both layouts fit, `before`'s wins."""
    was = before.layout if isinstance(before, Image) else "HWC"
    counts = (*_CHANNELS, before.channels) if isinstance(before, Image) else _CHANNELS
    for layout in (was, "CHW" if was == "HWC" else "HWC"):
        if (channels := array.shape[2 if layout == "HWC" else 0]) in counts:
            return Image(channels=channels, dtype=array.dtype, layout=layout)
    return None


def _same_kind(before: Numeric, array: np.ndarray) -> Field | None:
    """`before` with the array's dtype, if the array can still be one of those."""
    shape = before._shape
    if isinstance(before, Image):
        return _image_kind(before, array) if array.ndim == 3 else None
    if before._always_ragged and array.shape == (0,):  # `[]` has no dtype or rank of its own
        return before
    if shape is None or array.ndim != len(shape):
        return None
    if isinstance(before, Mask) or (isinstance(before, Audio) and array.shape[1:] == shape[1:]):
        return dataclasses.replace(before, dtype=array.dtype)
    if isinstance(before, Features):
        nfft = before.nfft if array.shape[1:] == shape[1:] else None
        return dataclasses.replace(
            before, dtype=array.dtype, shape=(None, array.shape[1]), nfft=nfft
        )
    if isinstance(before, Boxes) and array.shape[1] == 4:
        return before
    if isinstance(before, Keypoints) and array.shape[-1] in (2, 3):
        if all(axis in (None, length) for axis, length in zip(shape, array.shape, strict=True)):
            return before
        return Keypoints(shape=(*[None] * (array.ndim - 1), array.shape[-1]), per=before.per)
    if isinstance(before, Int | Float) and array.dtype.name in ("int64", "float64"):
        return (Int if array.dtype == np.int64 else Float)(per=before.per)
    return None


def kind_of(value: Any, before: Field | None) -> Field:
    """The kind of a value that replaces one of the kind `before`, or that is new."""
    if is_pillow_image(value):
        return Image(channels={"L": 1, "RGBA": 4}.get(value.mode, 3))
    if isinstance(before, Json) and not hasattr(value, "dtype"):
        return before
    if not isinstance(before, Numeric) or isinstance(value, str | bytes | dict):
        return infer_field(value)
    array = as_array(value)
    if isinstance(before, PlanarClip) and before.shape and array.ndim == 4:
        if array.shape[1] == before.shape[1]:
            return PlanarClip(array.dtype, (None, array.shape[1], None, None))
    per = before.per if array.ndim else None
    return _same_kind(before, array) or Array(array.dtype, (None,) * array.ndim, per=per)


def _carried(field: Field) -> Field:
    if isinstance(field, Mask) and field.colors:  # They are classes now, and a step may add more.
        field = Mask(dtype=field.dtype)
    if getattr(field, "dtype", None) != "bfloat16":
        return field
    assert isinstance(field, Image | Mask | Audio | Array)
    return dataclasses.replace(field, dtype=carrier_dtype(field.dtype))


def checked_value(field: Field, value: Any) -> Any:
    try:
        if is_channels_last(field) and (array := as_array(value)).ndim == 3:
            value = np.moveaxis(array, 0, 2)
        return codec_of(_carried(field)).canonical(value)
    except NarrowKindError as error:
        error.cause = error.fault  # Its advice is for datasets.
        raise


def column_of(field: Field, values: Any) -> Column:
    """One result per row, checked against `field` and copied."""
    field = _carried(field)
    if isinstance(field, Numeric) and isinstance(values, np.ndarray | Ragged):
        # The rows share a dtype and a rank, so one of them can vouch for the rest.
        first, shapes = checked_value(field, values[0]), shapes_of(values)
        fixed = [axis for axis, length in enumerate(field._shape or ()) if length is not None]
        if (first.shape, first.dtype) == (values[0].shape, values.dtype):
            alike = (shapes == shapes[0])[:, fixed].all() and not is_channels_last(field)
            if alike and (shapes.all() or not isinstance(field, Image)):
                return from_flat(flat(values).copy(), shapes)
    return codec_of(field).column(map_rows(lambda value: checked_value(field, value), values))
