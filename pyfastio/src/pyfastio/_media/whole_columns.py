"""One field's values for every sample of a source, as `Source.column` gives them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._data.columns import Arrays, Column, flat, from_flat, resolve, shapes_of
from .._data.fields import NAME, Array, Field, Numeric, Text, describe_fields
from .._data.ragged import Ragged
from .kinds import codec_of

IDS_AT_ONCE = 1 << 14


def _is_media(field: Field) -> bool:
    """An array of several axes counts, as it is usually a picture or a volume."""
    return codec_of(field).takes_files or (isinstance(field, Array) and len(field._shape or ()) > 1)


def column_kind(title: str, fields: Mapping[str, Field], name: str) -> Field:
    """The kind of a column, if it may be read whole."""
    allowed = {n: kind for n, kind in {**fields, NAME: Text()}.items() if not _is_media(kind)}
    if isinstance(name, str) and name in allowed:
        return allowed[name]
    choice = f"Its columns are {describe_fields(allowed)}"
    if not isinstance(name, str) or name not in fields:
        raise UsageError(f"{title} has no field {name!r}. {choice}")
    raise UsageError(
        f"{describe_fields({name: fields[name]})} of {title} is media, which column() does not "
        f"read; use a Loader with fields=[{name!r}]. {choice}"
    )


def in_memory(column: Column) -> Arrays | list[Any]:
    return column if isinstance(column, list) else resolve(column)


def joined(field: Field, pieces: Sequence[Any]) -> Arrays:
    """One column from what `in_memory` gave for each run of samples."""
    if not isinstance(field, Numeric):
        return np.fromiter(chain.from_iterable(pieces), object, sum(map(len, pieces)))
    if not pieces:
        return np.empty(0, field._dtype)
    data = np.concatenate([flat(piece) for piece in pieces])
    shapes = np.concatenate([shapes_of(piece) for piece in pieces])
    return Ragged(data, shapes) if field._always_ragged else from_flat(data, shapes)
