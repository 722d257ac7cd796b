"""From canonical values to the bytes and table cells of a .fio file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import BlameField
from .._data.fields import Field, is_scalar
from .._media.kinds import codec_of
from .._system.checksum import checksum


class Part(NamedTuple):
    """Bytes to store. They take three cells: offset, size and checksum."""

    data: bytes | np.ndarray  # one byte per element
    checksum: int


def _part(data: bytes | np.ndarray) -> Part:
    if isinstance(data, np.ndarray):
        data = data.reshape(-1).view(np.uint8)
    return Part(data, checksum(data))


def encode_sample(fields: Mapping[str, Field], values: Mapping[str, Any]) -> list[Any]:
    """A sample's parts and numbers, in the order of `Schema.plan`'s columns."""
    cells: list[Any] = []
    for name, field in fields.items():
        if is_scalar(field):
            cells.append(values[name].item())
            continue
        with BlameField(name):
            packed = codec_of(field).packed(values[name])
        cells += [_part(cell) if isinstance(cell, bytes | np.ndarray) else cell for cell in packed]
    return cells
