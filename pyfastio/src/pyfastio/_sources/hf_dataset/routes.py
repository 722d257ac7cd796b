"""Which fields can be read from the table and still be just what the Dataset would give."""

import sys
from typing import Any

import pyarrow as pa

from ..._data.fields import Audio, Bytes, Field, Image, Json, Mask, Numeric, Text
from ..._media.kinds import codec_of
from ..arrow import types
from ..arrow.kinds import holds_bytes
from ..arrow.origin import Origin
from .store import has_addresses

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def is_decoded(origin: Origin) -> bool:
    """Whether the Dataset makes an object of each file."""
    stated = origin.feature.get("_type") not in (None, "Value")
    return stated and origin.holds_files and bool(origin.feature.get("decode", True))


def is_converted(origin: Origin, format: str | None) -> bool:
    return bool(format or origin.feature.get("mode"))


def _decodes_alike(kind: Field, origin: Origin, format: str | None) -> bool:
    # A program that tells Pillow to load files that are cut short expects to get them.
    if getattr(sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False):
        return False
    mode = origin.feature.get("mode")
    if isinstance(kind, Mask):
        return not is_converted(origin, format)
    if not (isinstance(kind, Image) and kind.exif and mode in (None, _MODES.get(kind.channels))):
        return False
    return format is None or (format == "numpy" and kind == Image())


def gives_files(kind: Field, origin: Origin, format: str | None) -> bool:
    if not has_addresses(origin.type):
        return False
    if is_decoded(origin):
        return origin.feature["_type"] == "Image" and _decodes_alike(kind, origin, format)
    return isinstance(kind, Image | Mask | Audio | Bytes)


def _has_extension(type: Any) -> bool:
    children = (type.field(place).type for place in range(type.num_fields))
    return isinstance(type, pa.BaseExtensionType) or any(map(_has_extension, children))


def gives_plain_values(kind: Field, origin: Origin, format: str | None) -> bool:
    if isinstance(kind, Text):
        return types.is_text(origin.type)
    if isinstance(kind, Json):
        return format is None and not holds_bytes(origin) and not _has_extension(origin.type)
    item = types.axes_and_item(origin.type)[1]
    if not (isinstance(kind, Numeric) and types.is_number(item)) or codec_of(kind).takes_files:
        return False
    # The formats round doubles to floats.
    return format is None or item != pa.float64() or kind._dtype == "float32"
