"""Single values: from what users give, to the one form that each kind keeps."""

import dataclasses
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import BadValueError, BlameField, UsageError, describe_exception
from .._base.json import check_nesting, parse_json
from .._base.limits import OverLimitError
from .._base.paths import unlimited
from .._data.fields import (
    Array,
    Audio,
    Bytes,
    Field,
    Float,
    Image,
    Int,
    Json,
    Keypoints,
    Mask,
    Numeric,
    Text,
)
from .image.mask_runs import holds_runs, parse_runs

_BYTES = (bytes, bytearray, memoryview)
_PCM_TYPES = ("uint8", "int8", "int16", "int32")


class EncodedFile(NamedTuple):
    """The untouched contents of an image or sound file."""

    data: bytes


def is_pillow_image(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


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


def infer_field(value: Any) -> Field:
    if is_pillow_image(value):
        return Image()
    if isinstance(value, str | os.PathLike):
        return Text()
    if isinstance(value, _BYTES):
        return Bytes()
    try:
        array = as_array(value)
    except BadValueError:
        return Json()
    if array.ndim == 0 and array.dtype.kind != "c":
        return Float() if array.dtype.kind == "f" else Int()
    if array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] in (1, 3, 4):
        return Image(channels=array.shape[2])
    if array.size == 0 and isinstance(value, list | tuple):
        return Json()
    return settle_field(Array(), value)


def settle_field(field: Field, value: Any) -> Field:
    """Fill in the dtype, rank or rate that a declaration leaves to the first sample."""
    if isinstance(field, Array) and (field.dtype is None or field.shape is None):
        array = as_array(value)
        shape = (None,) * array.ndim if field.shape is None else field.shape
        try:
            return dataclasses.replace(field, dtype=field.dtype or array.dtype, shape=shape)
        except UsageError as error:
            raise BadValueError(str(error)) from None
    if isinstance(field, Audio) and field.sample_rate is None:
        if isinstance(value, (*_BYTES, str, os.PathLike)):
            from .audio import decode as _sound

            rate, _ = _sound.rate_and_channels(canonical_value(field, value).data)
            return dataclasses.replace(field, sample_rate=rate)
    if isinstance(field, Keypoints) and field.shape is None:
        shape = as_array(value).shape
        try:
            return dataclasses.replace(field, shape=(None,) * (len(shape) - 1) + shape[-1:])
        except UsageError:
            raise BadValueError(
                f"shape {shape} is not (..., points, 2 or 3); if the first sample can be empty, "
                "declare Keypoints(shape=...)"
            ) from None
    return field


def _cast(array: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """A fresh C-ordered copy. Floats may round to the declared width; nothing else may change."""
    if array.dtype == dtype:
        return array.copy()
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise BadValueError(f"{array.dtype} values do not fit the field's {dtype}")
    with np.errstate(invalid="ignore", over="ignore"):
        result = array.astype(dtype, order="C")
    inexact = dtype.kind in "fc"
    changed = np.isinf(result) != np.isinf(array) if inexact else result != array
    if changed.any():
        raise BadValueError(
            f"{array[changed].flat[0]} does not fit the field's {dtype}; declare a kind that "
            "holds every sample, with fio.open(dataset, fields=...) or in the Writer"
        )
    return result


def numeric_value(field: Numeric, value: Any) -> np.ndarray:
    array, shape = as_array(value), field._shape
    assert shape is not None
    if isinstance(field, Image):
        if array.dtype.name != field.dtype:
            raise BadValueError(f"the image is {array.dtype}, but the field holds {field.dtype}")
        array = array[:, :, None] if array.ndim == 2 else array
        if array.ndim == 3 and array.shape[2] == 1 and field.channels == 3:
            array = array.repeat(3, axis=2)
        if array.size == 0:
            raise BadValueError(f"the image is empty: its shape is {array.shape}")
    elif isinstance(field, Audio) and array.dtype.name in _PCM_TYPES and "float" in field.dtype:
        raise BadValueError(
            f"the sound is {array.dtype}, but the field holds {field.dtype}; scale it to -1..1, "
            f"or declare Audio(dtype={array.dtype.name!r})"
        )
    elif array.shape == (0,) and shape[:1] == (None,):
        array = array.reshape([axis or 0 for axis in shape])
    if array.ndim != len(shape) or any(
        wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True)
    ):
        raise BadValueError(f"shape {array.shape} does not fit the field's {shape}")
    return _cast(array, np.dtype(field._dtype))


def _json_default(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


def _read_file(path: str) -> EncodedFile:
    try:
        return EncodedFile(Path(unlimited(path)).read_bytes())
    except OSError as error:
        raise BadValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadValueError(f"{path!r:.80} is not a path: {error}") from None


def canonical_value(field: Field, value: Any) -> Any:
    """A private copy of `value`: an array or EncodedFile for numeric kinds, else bytes."""
    if isinstance(field, Image | Mask | Audio):
        if isinstance(value, _BYTES):
            return EncodedFile(bytes(value))
        if isinstance(value, str | os.PathLike):
            return _read_file(os.fsdecode(value))
        if is_pillow_image(value) and not isinstance(field, Audio):
            from .image import pillow_arrays

            value = pillow_arrays.pixels(value, field)
    if isinstance(field, Numeric):
        return numeric_value(field, value)
    if isinstance(field, Text) and isinstance(value, str | os.PathLike):
        return os.fsdecode(value).encode(errors="surrogatepass")
    if isinstance(field, Bytes) and isinstance(value, _BYTES):
        return bytes(value)
    if isinstance(field, Json):
        try:
            text = json.dumps(value, default=_json_default, separators=(",", ":")).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise BadValueError(describe_exception(error)) from None
        check_nesting(text)
        return text
    raise BadValueError(f"expected {type(field).__name__}, got {type(value).__name__}")


def object_value(field: Field, data: bytes) -> Any:
    """What the canonical bytes of a Text, Bytes or Json value stand for."""
    try:
        if isinstance(field, Text):
            return data.decode(errors="surrogatepass")
        return parse_json(data) if isinstance(field, Json) else data
    except OverLimitError:
        raise
    except ValueError as error:
        raise BadValueError(describe_exception(error)) from None


def by_name(sample: Any, fields: Mapping[str, Field]) -> Mapping[str, Any]:
    """A dict, tuple or lone value as a mapping that has every field."""
    if isinstance(sample, tuple) and set(getattr(sample, "_fields", ())) >= fields.keys():
        sample = sample._asdict()  # type: ignore[attr-defined]
    if isinstance(sample, Mapping):
        if missing := [name for name in fields if name not in sample]:
            raise BadValueError(f"field {missing[0]!r} is missing; the sample has {list(sample)}")
        return sample
    values = sample if isinstance(sample, tuple | list) else (sample,)
    if len(values) != len(fields):
        raise BadValueError(f"{len(values)} values for the {len(fields)} fields {list(fields)}")
    return dict(zip(fields, values, strict=True))


def settle_fields(fields: Mapping[str, Field], sample: Mapping[str, Any]) -> dict[str, Field]:
    settled = {}
    for name, field in fields.items():
        with BlameField(name):
            settled[name] = settle_field(field, sample[name])
    return settled


def _shape_of(field: Field, value: Any) -> tuple[int, ...]:
    if isinstance(value, EncodedFile) and holds_runs(field, value.data):
        return parse_runs(value.data)[0]
    return np.shape(value)


def canonical_sample(fields: Mapping[str, Field], sample: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, field in fields.items():
        with BlameField(name):
            values[name] = canonical_value(field, sample[name])
    check_following(fields, values)
    return values


def check_following(fields: Mapping[str, Field], values: Mapping[str, Any]) -> None:
    """That each `per` field has one entry for each of its boxes."""
    for name, field in fields.items():
        per = getattr(field, "per", None)
        if per is not None and per in values:
            with BlameField(name):
                if (shape := _shape_of(field, values[name]))[:1] != values[per].shape[:1]:
                    raise BadValueError(
                        f"shape {shape} for the {len(values[per])} boxes of {per!r}"
                    )
