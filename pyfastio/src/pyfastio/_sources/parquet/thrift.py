"""Thrift's compact protocol, for as much of it as Parquet's metadata takes.

pyarrow does not say where the offset index or a page lies, and makes an object for each number.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._native import call, ffi, lib, pointer

_SMALLEST_ROW = 4  # No struct that is tabulated has fewer bytes.
_I32, _I64, _BINARY, _LIST, _STRUCT = 5, 6, 8, 9, 12


def table(data: Any, at: Sequence[int], **columns: Sequence[int]) -> dict[str, np.ndarray]:
    """The structs that the field numbers `at` lead to, by column. It raises NativeError.

    Each of `columns` leads on from there to a number, or to a string, which gives its length. One
    that is absent is -1. The columns `start` and `end` say where each struct lies in `data`.
    """
    paths = [int.from_bytes(bytes([*at, *path])) for path in [(), *columns.values()]]
    found = np.empty((len(data) // _SMALLEST_ROW + 1, 2 + len(columns)), np.int64)
    count = ffi.new("size_t *", len(found))
    query = paths[0], paths[1:], len(columns), pointer(found, "int64_t"), count
    call(lib.fastio_thrift_table, pointer(data, "uint8_t"), len(data), *query)
    return dict(zip(["start", "end", *columns], found[: count[0]].T.copy(), strict=True))


def page_header(data: Any) -> Any:
    """The `fastio_parquet_page` at the start of `data`. It raises NativeError."""
    page = ffi.new("fastio_parquet_page *")
    call(lib.fastio_parquet_header, pointer(data, "uint8_t"), len(data), page)
    return page


# The functions below write a value, which is its type and its bytes.

Value = tuple[int, bytes]


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def i32(count: int) -> Value:
    return _I32, _varint(2 * count)


def i64(count: int) -> Value:
    return _I64, _varint(2 * count)


def binary(data: bytes) -> Value:
    return _BINARY, _varint(len(data)) + data


def _list(kind: int, items: Sequence[bytes]) -> Value:
    return _LIST, b"".join([bytes([0xF0 | kind]), _varint(len(items)), *items])


NO_NUMBERS, NO_STRINGS = _list(_I32, []), _list(_BINARY, [])


def structs(items: Sequence[bytes]) -> Value:
    return _list(_STRUCT, items)


def inner(fields: Mapping[int, Value]) -> Value:
    return _STRUCT, struct(fields)


def struct(fields: Mapping[int, Value]) -> bytes:
    pieces = (bytes([kind, 2 * number]) + data for number, (kind, data) in fields.items())
    return b"".join(pieces) + b"\0"
