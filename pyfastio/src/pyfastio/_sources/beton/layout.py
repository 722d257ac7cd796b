"""The records of a .beton file, version 2. Members have the names that FFCV's users know."""

import json
import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

VERSION = 2
PAGE_SIZES = [1 << bits for bits in range(21, 32)]
NAME_SIZE = 16
ARGUMENTS_SIZE = 1024
JPEG, RAW = 0, 1  # an image cell's modes

HEADER = np.dtype(
    [
        ("version", "<u2"),
        ("num_fields", "<u2"),
        ("page_size", "<u4"),
        ("num_samples", "<u8"),
        ("alloc_table_ptr", "<u8"),
    ]
)
DESCRIPTOR = np.dtype(
    [("type_id", "u1"), ("name", "u1", NAME_SIZE), ("arguments", "u1", ARGUMENTS_SIZE)]
)
ALLOCATION = np.dtype([("sample_id", "<u8"), ("ptr", "<u8"), ("size", "<u8")])

_AXES = 32
_DTYPE_TEXT_AT = 8 * (_AXES + 1)


class TypeId(IntEnum):
    FLOAT = 0
    INT = 1
    IMAGE = 2
    BYTES = 3
    NDARRAY = 4
    JSON = 5
    TENSOR = 6
    CUSTOM = 255


_SPAN = np.dtype([("ptr", "<u8"), ("size", "<u8")])
CELLS: dict[TypeId, np.dtype[Any]] = {
    TypeId.FLOAT: np.dtype("<f8"),
    TypeId.INT: np.dtype("<i8"),
    TypeId.IMAGE: np.dtype(
        [("mode", "u1"), ("width", "<u2"), ("height", "<u2"), ("data_ptr", "<u8")]
    ),
    TypeId.BYTES: _SPAN,
    TypeId.NDARRAY: np.dtype("<u8"),
    TypeId.JSON: _SPAN,
    TypeId.TENSOR: np.dtype("<u8"),
}
PAGED = CELLS.keys() - {TypeId.FLOAT, TypeId.INT}  # each cell of these has one allocation


def looks_like_beton(start: bytes) -> bool:
    """The format has no magic number, but its first eight bytes leave little freedom."""
    header = np.frombuffer(start[:8].ljust(HEADER.itemsize, b"\0"), HEADER)[0]
    return bool(header["version"] == VERSION and header["page_size"] in PAGE_SIZES)


def row_dtype(cells: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Columns f0, f1 and so on. A packed cell aligns to one byte, whatever it holds."""
    return np.dtype([(f"f{place}", cell) for place, cell in enumerate(cells)], align=True)


def rows_offset(field_count: int) -> int:
    return HEADER.itemsize + field_count * DESCRIPTOR.itemsize


def pages_offset(rows_end: int, page_size: int) -> int:
    return rows_end + -rows_end % page_size


class ArrayLayout(NamedTuple):
    """What the arguments of an NDArray or tensor field say."""

    dtype: np.dtype[Any] | None  # None for records, whose description is not interpreted
    shape: tuple[int, ...]

    @classmethod
    def parse(cls, arguments: bytes) -> "ArrayLayout":
        *shape, length = np.frombuffer(arguments, "<u8", _AXES + 1).tolist()
        while shape and not shape[-1]:
            shape.pop()
        text = arguments[_DTYPE_TEXT_AT:][:length].decode("ascii", "replace")
        if re.search(r'"[<>|]O\d*"', text):
            raise ValueError("it holds Python objects, whose addresses mean nothing in a file")
        # Matched rather than handed to numpy, whose parser of dtypes accepts far more.
        plain = re.fullmatch(r'\[\["", ?"([<>|][biufcSUVmM]\d{1,6}(\[\w+\])?)"\]\]', text)
        try:
            if len(text) == length and plain:
                return cls(np.dtype(plain[1]), tuple(shape))
            if len(text) == length and re.fullmatch(r'\[\["\w.*\]\]', text):
                return cls(None, tuple(shape))
        except TypeError:
            pass
        raise ValueError(f"its arguments describe no array: the dtype reads {text[:40]!r}")

    def arguments(self) -> bytes:
        assert self.dtype is not None
        text = json.dumps(self.dtype.descr).encode()
        if len(self.shape) > _AXES or _DTYPE_TEXT_AT + len(text) > ARGUMENTS_SIZE:
            raise ValueError(f"a .beton file cannot describe {self.dtype} of shape {self.shape}")
        numbers = np.array([*self.shape, *[0] * (_AXES - len(self.shape)), len(text)], "<u8")
        return (numbers.tobytes() + text).ljust(ARGUMENTS_SIZE, b"\0")
