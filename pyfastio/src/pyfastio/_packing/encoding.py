"""From canonical values to the bytes and table cells of a .fio file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import BlameField
from .._data.fields import Field, is_scalar
from .._data.stretches import LongFile, Stretch, contents_of
from .._media.kinds import codec_of
from .._system.checksum import block_checksums, checksum


class Part(NamedTuple):
    """Bytes to store. They take three cells: offset, size and checksum."""

    data: bytes | np.ndarray  # one byte per element
    checksum: int


def _part(data: bytes | np.ndarray) -> Part:
    if isinstance(data, np.ndarray):
        data = data.reshape(-1).view(np.uint8)
    return Part(data, checksum(data))


@dataclass
class SharedFile:
    """A file that is stored once for all its samples. It takes the cells of two parts."""

    file: LongFile
    parts: tuple[Part, ...] = ()

    def load(self) -> None:
        data = contents_of(self.file)
        self.parts = _part(data), _part(block_checksums(data))


def encode_sample(
    fields: Mapping[str, Field], values: Mapping[str, Any], recode: bool = False
) -> list[Any]:
    """A sample's parts and numbers, in the order of `Schema.plan`'s columns."""
    cells: list[Any] = []
    for name, field in fields.items():
        if is_scalar(field):
            cells.append(values[name].item())
            continue
        codec, value = codec_of(field), values[name]
        with BlameField(name):
            if isinstance(value, Stretch):
                numbers = *codec.packed_stretch(value), value.offset, value.duration
                packed = [SharedFile(value.file), *numbers]
            else:
                packed = codec.packed_recoded(value) if recode else codec.packed(value)
        cells += [_part(cell) if isinstance(cell, bytes | np.ndarray) else cell for cell in packed]
    return cells
