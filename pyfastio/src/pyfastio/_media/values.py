"""Samples as users give them: their kinds, and their canonical values."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._base.errors import BadValueError, BlameField, escaped
from .._data.fields import (
    Array,
    Bytes,
    Field,
    Float,
    Image,
    Int,
    Json,
    Text,
)
from .arrays import NumericCodec, as_array
from .codec import BYTES
from .given_files import is_file_cell
from .image.codecs import is_pillow_image
from .image.doubts import doubts
from .inner_dicts import flat_dict, flat_tuple, is_inner_dict
from .kinds import codec_of, extension_by_signature, media_kind


def _kind_of_file(name: str, data: bytes) -> Field:
    kind = media_kind(name, extension_by_signature(data) or "", exif=True) or Bytes()
    codec = codec_of(kind)
    return codec.settled_by_file(data, declared=False) if codec.unsettled else kind


def infer_field(value: Any, name: str = "") -> Field:
    # A cell that has only a path is valid JSON, and programs rely on getting it as that.
    if is_file_cell(value) and isinstance(value["bytes"], BYTES):
        return _kind_of_file(name, bytes(value["bytes"]))
    if is_pillow_image(value):
        return Image()
    if isinstance(value, str | os.PathLike):
        return Text()
    if isinstance(value, BYTES):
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
    return codec_of(Array()).settled(value)


def by_name(sample: Any, fields: Mapping[str, Field]) -> Mapping[str, Any]:
    """A dict, tuple or lone value as a mapping that has every field."""
    if isinstance(sample, tuple) and set(getattr(sample, "_fields", ())) >= fields.keys():
        sample = sample._asdict()  # type: ignore[attr-defined]
    if isinstance(sample, Mapping):
        if fields.keys() <= sample.keys():
            return sample
        flat = flat_dict(sample, fields)
        if missing := [name for name in fields if name not in flat]:
            raise BadValueError(f"field {missing[0]!r} is missing; the sample has {list(flat)}")
        return flat
    values = sample if isinstance(sample, tuple | list) else (sample,)
    if (named := flat_tuple(values, fields)) is None:
        keys = [key for value in values if is_inner_dict(value) for key in value]
        inner = f"; the sample's dicts have {keys}" if keys else ""
        raise BadValueError(
            f"{len(values)} values for the {len(fields)} fields {list(fields)}{inner}"
        )
    return named


def settle_fields(fields: Mapping[str, Field], sample: Mapping[str, Any]) -> dict[str, Field]:
    settled = {}
    for name, field in fields.items():
        with BlameField(name):
            settled[name] = codec_of(field).settled(sample[name])
    return settled


def warn_of_doubtful_kinds(
    title: str, fields: Mapping[str, Field], some_values: Callable[[str], Iterable[Any]]
) -> None:
    """Check `fields` that were guessed, not declared, against a few values of each."""
    images = {name: some_values(name) for name, kind in fields.items() if isinstance(kind, Image)}
    for doubt in doubts(images):
        warnings.warn(escaped(f"{title}: {doubt}"), stacklevel=4)


def canonical_sample(fields: Mapping[str, Field], sample: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, field in fields.items():
        with BlameField(name):
            values[name] = codec_of(field).canonical(sample[name])
    check_following(fields, values)
    return values


def check_following(fields: Mapping[str, Field], values: Mapping[str, Any]) -> None:
    """Check that each `per` field has one entry for each of its boxes."""
    for name, field in fields.items():
        per = getattr(field, "per", None)
        if per is not None and per in values:
            with BlameField(name):
                codec = codec_of(field)
                assert isinstance(codec, NumericCodec)
                if (shape := codec.shape_of(values[name]))[:1] != values[per].shape[:1]:
                    raise BadValueError(
                        f"shape {shape} for the {len(values[per])} boxes of {per!r}"
                    )
