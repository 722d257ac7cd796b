"""From canonical values to the bytes and table cells of a .fio file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import BlameField
from .._data.fields import Audio, Field, Image, Mask, Numeric, is_scalar
from .._media.decoding import decode_file, describe_image, runs_in_c
from .._media.image.column import max_scans
from .._media.values import EncodedFile
from .._native import call_rows, ffi, lib, pointer
from .._sources.packed.layout import BLOCK_SIZE, BLOCKS_ABOVE, side_data
from .._system.checksum import checksum


class Part(NamedTuple):
    """Bytes to store. They take three cells: offset, size and checksum."""

    data: bytes | np.ndarray  # one byte per element
    checksum: int


def _part(data: bytes | np.ndarray) -> Part:
    if isinstance(data, np.ndarray):
        data = data.reshape(-1).view(np.uint8)
    return Part(data, checksum(data))


def _jpeg_index(data: bytes) -> bytes:
    index = np.empty(len(data) // 8 + 64, np.uint8)
    size = ffi.new("size_t *")
    source, dest = pointer(data, "uint8_t"), pointer(index, "uint8_t")
    call_rows(lib.fastio_jpeg_index, source, len(data), max_scans(), dest, len(index), size)
    return index[: size[0]].tobytes()


def _block_checksums(array: np.ndarray) -> np.ndarray:
    size = array.nbytes
    checksums = np.empty(-(-size // BLOCK_SIZE) if size > BLOCKS_ABOVE else 0, np.uint64)
    if len(checksums):
        dest = pointer(checksums, "uint64_t")
        lib.fastio_checksum_blocks(pointer(array), size, BLOCK_SIZE, BLOCK_SIZE, 0, dest)
    return checksums


def _encode_image(field: Image, value: np.ndarray | EncodedFile) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [_part(value), lib.FASTIO_ENCODING_RAW, 1, *value.shape[:2], _part(b"")]
    # Every file is decoded here, so that damage stops the packing and not the training.
    if runs_in_c(field) and field.channels == 3:
        image = describe_image(value)[0]
        if image["encoding"] == lib.FASTIO_ENCODING_JPEG:
            cells = [int(image[name]) for name in ("encoding", "orientation", "height", "width")]
            return [_part(value.data), *cells, _part(_jpeg_index(value.data))]
    size = decode_file(field, value.data).shape[:2]
    return [_part(value.data), lib.FASTIO_ENCODING_OTHER, 1, *size, _part(b"")]


def _encode_array(field: Numeric, value: np.ndarray | EncodedFile) -> list[Any]:
    if isinstance(value, EncodedFile):
        shape = decode_file(field, value.data).shape
        cells = [_part(value.data), lib.FASTIO_ENCODING_OTHER]
    else:
        shape, cells = value.shape, [_part(value)]
        if isinstance(field, Mask | Audio):
            cells.append(lib.FASTIO_ENCODING_RAW)
    assert field._shape is not None
    cells += [length for length, fixed in zip(shape, field._shape, strict=True) if fixed is None]
    if side_data(field):
        cells.append(_part(b"" if isinstance(value, EncodedFile) else _block_checksums(value)))
    return cells


def encode_sample(fields: Mapping[str, Field], values: Mapping[str, Any]) -> list[Any]:
    """A sample's parts and numbers, in the order of `Schema.plan`'s columns."""
    cells: list[Any] = []
    for name, field in fields.items():
        value = values[name]
        with BlameField(name):
            if is_scalar(field):
                cells.append(value.item())
            elif isinstance(field, Image):
                cells += _encode_image(field, value)
            elif isinstance(field, Numeric):
                cells += _encode_array(field, value)
            else:
                cells.append(_part(value))
    return cells
