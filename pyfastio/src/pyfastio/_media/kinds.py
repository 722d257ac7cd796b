"""The codec of each kind. A new kind needs its line here, and no change in any source."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from .._base.errors import UsageError
from .._data.fields import (
    KINDS,
    Array,
    Audio,
    Boxes,
    Bytes,
    Field,
    Float,
    Image,
    Int,
    Json,
    Keypoints,
    Mask,
    Text,
    checked_fields,
)
from .arrays import ArrayCodec, BoxesCodec, KeypointsCodec, NumberCodec
from .audio.codec import AudioCodec
from .codec import Codec
from .image.codecs import ImageCodec, MaskCodec
from .objects import BytesCodec, JsonCodec, TextCodec

FILE_EXTENSIONS: set[str] = set()  # Those of every kind.
_CODECS: dict[type[Field], type[Codec[Any]]] = {}


def register(kind: type[Field], codec: type[Codec[Any]]) -> None:
    """Let sources and packs hold `kind`. Of two kinds that suit a file, the earlier gets it."""
    KINDS[kind.__name__], _CODECS[kind] = kind, codec
    FILE_EXTENSIONS.update(codec.extensions)


register(Mask, MaskCodec)
register(Image, ImageCodec)
register(Audio, AudioCodec)
register(Array, ArrayCodec)
register(Boxes, BoxesCodec)
register(Keypoints, KeypointsCodec)
register(Int, NumberCodec)
register(Float, NumberCodec)
register(Text, TextCodec)
register(Bytes, BytesCodec)
register(Json, JsonCodec)


def codec_of(field: Field) -> Codec[Any]:
    """A kind that only operations make, such as Features, has the codec of its base."""
    for kind in type(field).__mro__:
        if kind in _CODECS:
            return _CODECS[kind](field)
    raise UsageError(f"the kind {type(field).__name__} has no codec registered in this process")


def extension_of(name: str) -> str:
    """A file name's last extension, with its dot and in lower case."""
    return "." + name.rpartition(".")[2].lower()


def _with_exif(kind: Field, exif: bool) -> Field:
    return dataclasses.replace(kind, exif=False) if isinstance(kind, Image) and not exif else kind


def media_kind(field_name: str, extension: str, exif: bool) -> Field | None:
    """The kind of a field whose files have this extension, if any kind knows it."""
    suited = (kind for kind, codec in _CODECS.items() if codec.suits(field_name, extension))
    return next((_with_exif(kind(), exif) for kind in suited), None)


def extension_by_signature(data: bytes) -> str | None:
    """The extension that a file should have, if any kind knows how it starts."""
    signatures = (getattr(codec, "signatures", {}) for codec in _CODECS.values())
    known = (pair for table in signatures for pair in table.items())
    return next((name for name, start in known if re.match(start, data, re.DOTALL)), None)


def declared_fields(fields: Mapping[str, Any] | None, exif: bool) -> dict[str, Field] | None:
    """A source's `fields` option, checked. Its `exif=False` holds for declared images too."""
    if fields is None:
        return None
    return {name: _with_exif(kind, exif) for name, kind in checked_fields(fields).items()}
