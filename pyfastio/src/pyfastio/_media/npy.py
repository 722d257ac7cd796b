"""The header of a .npy file. Its text is matched against patterns, and never evaluated."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from .._base import limits
from .._base.errors import BadValueError
from .._data.fields import _MAX_AXES, _MAX_ELEMENTS

MAGIC = b"\x93NUMPY"
PREAMBLE_SIZE = 12  # at most: the magic, the version and the length of the text

# By size, so that where a long double is only a float64, it is the plain one, which torch takes.
_NUMBERS = {code: np.dtype(np.dtype(code).str) for code in "?bBhHiIqQefdgFDG"}
_DTYPES = {
    name: dtype for code, dtype in _NUMBERS.items() for name in (code, dtype.str[1:], dtype.name)
}
_LENGTH = r"(?:0|[1-9][0-9]{0,19})L?"  # Python 2 marked long integers
_VALUES = {
    "descr": r"""'[^'\\]*'|"[^"\\]*\"""",
    "fortran_order": "True|False",
    "shape": rf"\(\s*(?:(?:{_LENGTH}\s*,\s*){{1,64}}(?:{_LENGTH}\s*)?)?\)",
}
_ENTRY = re.compile(
    r"\s*(?:"
    + "|".join(rf"""(?:'{key}'|"{key}")\s*:\s*(?P<{key}>{rule})""" for key, rule in _VALUES.items())
    + r")\s*(?:,|\Z)",
    re.ASCII,
)


class Header(NamedTuple):
    size: int  # in bytes, from the start of the file
    dtype: np.dtype[Any]  # in this machine's byte order
    swapped: bool
    fortran: bool
    shape: tuple[int, ...]

    @property
    def file_size(self) -> int:
        return self.size + math.prod(self.shape) * self.dtype.itemsize

    def check_length(self, length: int) -> None:
        if length < self.file_size:
            raise BadValueError(
                f"the file is cut short: it has {length:,} bytes, but {self.dtype} of shape "
                f"{self.shape} needs {self.file_size:,}"
            )


def _bounds(head: bytes) -> tuple[int, int]:
    """Where the text starts and ends."""
    if not head:
        raise BadValueError("the file is empty")
    if not MAGIC.startswith(head[:6]):
        if head.startswith(b"PK"):
            raise BadValueError("it is a zip archive such as .npz; save its arrays with np.save")
        raise BadValueError(f"it is not a .npy file: it starts with {head[:6]!r}")
    if len(head) < PREAMBLE_SIZE:
        raise BadValueError("the file is cut short within its header")
    if head[6] not in (1, 2, 3) or head[7]:
        raise BadValueError(f"its .npy version, {head[6]}.{head[7]}, is unknown")
    start = 10 if head[6] == 1 else 12
    length = int.from_bytes(head[8:start], "little")
    limits.check("header_bytes", length, "its header")
    return start, start + length


def header_size(head: bytes) -> int:
    """Given a file's first PREAMBLE_SIZE bytes or more, or else all of it."""
    return _bounds(head)[1]


def _entries(text: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    body, place = text[1:-1].rstrip(" \t\r\n"), 0
    while entry := _ENTRY.match(body, place):
        key, place = str(entry.lastgroup), entry.end()
        entries[key] = entry[key]
    if text[:1] + text[-1:] == "{}" and place == len(body) and len(entries) == len(_VALUES):
        return entries
    if re.search(r"descr.: ?\[", text):
        raise BadValueError("it holds a structured array; save each of its fields as an array")
    raise BadValueError(f"its header is damaged: {text!r:.80}")


def _dtype(descr: str) -> tuple[np.dtype[Any], bool]:
    order, code = (descr[0], descr[1:]) if descr.startswith(tuple("<>=|")) else ("=", descr)
    if code in ("O", "O4", "O8", "object"):
        raise BadValueError(
            "it holds Python objects, which are never unpickled; save arrays of numbers instead"
        )
    if code not in _DTYPES:
        if code in ("f12", "f16", "c24", "c32"):
            raise BadValueError(
                f"it holds long doubles, {descr!r}, which numpy lacks on this platform; save them "
                "as float64 or complex128"
            )
        raise BadValueError(f"it holds {descr!r:.40}, not booleans or numbers")
    return _DTYPES[code], not np.dtype(order + _DTYPES[code].str[1:]).isnative


def parse_header(head: bytes) -> Header:
    """Given all of a file's header or more, or else all of the file."""
    start, end = _bounds(head)
    if len(head) < end:
        raise BadValueError("the file is cut short within its header")
    entries = _entries(head[start:end].decode("latin-1").strip(" \t\r\n"))
    dtype, swapped = _dtype(entries["descr"][1:-1])
    shape = tuple(map(int, re.findall("[0-9]+", entries["shape"])))
    if len(shape) > _MAX_AXES or math.prod(n or 1 for n in shape) > _MAX_ELEMENTS:
        raise BadValueError(
            f"its shape, {shape!r:.80}, has over {_MAX_AXES} axes or 2**48 elements"
        )
    return Header(end, dtype, swapped, entries["fortran_order"] == "True", shape)


def array_in(data: bytes, header: Header) -> np.ndarray:
    """A view of the elements in a whole file's contents."""
    header.check_length(len(data))
    stored = header.dtype.newbyteorder() if header.swapped else header.dtype
    return np.ndarray(header.shape, stored, data, header.size, order="F" if header.fortran else "C")
