"""The kind of a column's values, by its type, the Hub's feature and, failing those, its bytes."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeAlias

import pyarrow as pa

from ..._base.errors import RowError
from ..._data.fields import Array, Audio, Bytes, Field, Float, Image, Int, Json, Mask, Numeric, Text
from ..._media.kinds import codec_of, extension_by_signature, media_kind
from ..._media.npy import MAGIC as NPY_MAGIC
from . import types
from .features import Feature
from .origin import Origin
from .values import files_in, flat_numbers, is_json_text, is_written_out, stated_shape

# It gives a few rows of an origin's column, in a form that `Origin.pick` takes.
FirstRows: TypeAlias = Callable[[Origin], Any]

_CHANNELS = {"L": 1, "RGBA": 4}  # By the Pillow mode that an Image feature asks for.
_MOST_FILES = 8  # So many are looked at to choose a kind.


def _some_files(origin: Origin, first_rows: FirstRows) -> list[bytes]:
    cells = origin.pick(first_rows(origin))
    files = (files_in(cells.slice(place, 1))[0] for place in range(len(cells)))
    return list(islice(filter(None, files), _MOST_FILES))


def _by_signature(name: str, files: list[bytes], exif: bool) -> Field:
    """Most files must agree, since any bytes may start as a bitmap or an MP3 does."""
    extensions = (
        ".npy" if file.startswith(NPY_MAGIC) else extension_by_signature(file) for file in files
    )
    votes = Counter(media_kind(name, extension or "", exif) for extension in extensions)
    return next((kind for kind, n in votes.items() if kind and 2 * n >= len(files)), Bytes())


def _settled(kind: Field, files: list[bytes], declared: bool) -> Field:
    for file in files:
        with contextlib.suppress(RowError):
            return codec_of(kind).settled_by_file(file, declared)
    return kind


def sound_kind(feature: Feature, files: list[bytes]) -> Field:
    """The feature's rate and channels are what `datasets` converts every file to."""
    sound: Any = _settled(Audio(), files, declared=False)
    if rate := feature.get("sampling_rate"):
        sound = dataclasses.replace(sound, sample_rate=rate, resample=True)
    if channels := feature.get("num_channels") or (1 if feature.get("mono") else None):
        sound = dataclasses.replace(sound, channels=channels, remix=True)
    return sound  # type: ignore[no-any-return]


def _kind_of_files(name: str, origin: Origin, first_rows: FirstRows, exif: bool) -> Field:
    stated = origin.feature.get("_type")
    if stated == "Image":
        if isinstance(media_kind(name, ".png", exif), Mask):
            if isinstance(mask := _by_signature(name, _some_files(origin, first_rows), exif), Mask):
                return mask
        return Image(channels=_CHANNELS.get(str(origin.feature.get("mode")), 3), exif=exif)
    if stated not in (None, "Value", "Audio"):  # A video or a PDF, say.
        return Bytes()
    files = _some_files(origin, first_rows)
    if stated == "Audio":
        return sound_kind(origin.feature, files)
    kind = _by_signature(name, files, exif)
    return _settled(kind, files, declared=False) if codec_of(kind).unsettled else kind


def _array_kind(origin: Origin) -> Array:
    axes, item = types.axes_and_item(origin.type)
    dtype = types.dtype_name(item) if types.is_number(item) else "float64"
    return Array(dtype, stated_shape(origin) or axes)


def _kind_of_lists(origin: Origin, first_rows: FirstRows) -> Field:
    kind = _array_kind(origin)
    if None in (kind.shape or ())[1:]:  # Inner lists may differ in length, as polygons do.
        try:
            flat_numbers(origin, origin.pick(first_rows(origin)).drop_null())
        except RowError:
            return Json()
    return kind


def holds_bytes(origin: Origin) -> bool:
    return any(map(types.is_binary, types.leaves(origin.type)))


def kind_of(name: str, origin: Origin, first_rows: FirstRows, exif: bool) -> Field | None:
    """None if no kind can hold the values."""
    type = types.plain(origin.type)
    if origin.holds_files:
        return _kind_of_files(name, origin, first_rows, exif)
    if holds_bytes(origin):
        return None
    axes, item = types.axes_and_item(type)
    if origin.labels is not None:
        return Array("int64", axes) if axes else Int()
    if axes and types.is_number(item):
        return _kind_of_lists(origin, first_rows)
    if type == pa.uint64():  # Hashes fill all its bits.
        return Array("uint64", ())
    if types.is_number(type) or pa.types.is_duration(type):
        return Float() if pa.types.is_floating(type) else Int()
    if (types.is_text(type) and not is_json_text(origin)) or is_written_out(type):
        return Text()
    return Json()


def can_hold(kind: Field, origin: Origin) -> bool:
    """Whether a kind that the user declared could suit the values at all."""
    if origin.holds_files or holds_bytes(origin):
        return origin.holds_files and not isinstance(kind, Int | Float)
    axes, item = types.axes_and_item(origin.type)
    if isinstance(kind, Json) or (origin.labels is not None and isinstance(kind, Numeric)):
        return True
    if types.is_text(item):
        return not axes and not (isinstance(kind, Numeric) and codec_of(kind).takes_files)
    if item.num_fields:
        return False
    return isinstance(kind, Numeric) or (isinstance(kind, Text) and not axes)


def settled(kind: Field, origin: Origin, first_rows: FirstRows) -> Field:
    """A declared kind, with the settings that it leaves open taken from the column."""
    if not codec_of(kind).unsettled:
        return kind
    if origin.holds_files:
        if isinstance(kind, Audio) and (rate := origin.feature.get("sampling_rate")):
            return dataclasses.replace(kind, sample_rate=rate, resample=True)
        return _settled(kind, _some_files(origin, first_rows), declared=True)
    if isinstance(kind, Array) and not types.is_text(types.plain(origin.type)):
        own = _array_kind(origin)
        shape = own.shape if kind.shape is None else kind.shape
        return dataclasses.replace(kind, dtype=kind.dtype or own.dtype, shape=shape)
    for value in origin.pick(first_rows(origin)).to_pylist():
        with contextlib.suppress(RowError):
            return codec_of(kind).settled(value)
    return kind
