"""What the members of a WebDataset hold, by their extension."""

import codecs
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, map_rows
from ..._data.columns import Column
from ..._data.fields import (
    Audio,
    Bytes,
    Field,
    Float,
    Image,
    Int,
    Json,
    Mask,
    Numeric,
    Text,
    is_scalar,
)
from ..._media.decoding import collate
from ..._media.file_kinds import contents_of, extension_of, file_value, files_column, media_kind
from ..._media.npy import MAGIC as NPY_MAGIC
from ..._media.values import numeric_value, object_value
from ..._native import address
from ..folder.images import FileContents

_KINDS: dict[str, Field] = {
    **dict.fromkeys((".cls", ".cls2", ".index", ".inx", ".id"), Int()),
    **dict.fromkeys((".txt", ".text", ".transcript"), Text()),
    **dict.fromkeys((".json", ".jsn"), Json()),
}
_MOST_DIGITS = 18


def member_kind(extension: str, exif: bool) -> Field:
    last = extension_of(extension)
    return _KINDS.get(last) or media_kind(extension, last, exif) or Bytes()


def _number(field: Numeric, data: bytes) -> np.ndarray:
    try:
        return np.array((float if isinstance(field, Float) else int)(data), field._dtype)
    except (ValueError, OverflowError):
        raise BadValueError(
            f"{data[:40]!r} is not a number of this kind; declare another in `fields`, such as Text"
        ) from None


def member_value(field: Field, data: bytes) -> Any:
    """The canonical value."""
    if isinstance(field, Bytes | Image | Mask | Audio) or data.startswith(NPY_MAGIC):
        return file_value(field, data)
    data = data.removeprefix(codecs.BOM_UTF8)
    if not isinstance(field, Numeric):
        object_value(field, data)  # so that packing refuses what loading would
        return data
    if is_scalar(field):
        return _number(field, data)
    return numeric_value(field, object_value(Json(), data))


def unsettled_value(field: Field, data: bytes) -> Any:
    """What `settled` takes."""
    is_file = isinstance(field, Audio) or data.startswith(NPY_MAGIC)
    return data if is_file else object_value(Json(), data)


def _plain_integers(files: FileContents) -> np.ndarray | None:
    """All at once, if each member is only digits, and perhaps a line end."""
    addresses, sizes, (arena,) = files
    if not 0 < sizes.min() <= (width := sizes.max()) <= _MOST_DIGITS:
        return None
    ends = addresses - address(arena) + sizes
    ended = (arena[ends - 1] == ord("\n")) & (sizes > 1)
    places = np.arange(width)
    digits = arena.take((ends - ended - 1)[:, None] - places, mode="clip") - np.uint8(ord("0"))
    digits *= places < (sizes - ended)[:, None]
    return None if digits.max() > 9 else digits @ 10 ** places.astype(np.int64)


def members_column(field: Field, files: FileContents) -> Column:
    if isinstance(field, Bytes | Image | Mask | Audio):
        return files_column(field, files)
    if field == Int() and (numbers := _plain_integers(files)) is not None:
        return numbers
    return collate(field, map_rows(lambda data: member_value(field, data), contents_of(files)))
