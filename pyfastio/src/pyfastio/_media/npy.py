"""The header of a .npy file, parsed by numpy under our limits and with our messages."""

import io
import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from .._base import limits
from .._base.errors import BadValueError
from .._data.fields import _MAX_AXES, _MAX_ELEMENTS

MAGIC = npy_format.MAGIC_PREFIX
PREAMBLE_SIZE = 12  # at most: the magic, the version and the length of the text

# numpy takes any Python literal and any dtype, and some make it warn or crash: 'M8[s/0]' divides by
# zero in C. So it gets only a flat dictionary of names, booleans and tuples of plain numbers.
_HARMLESS = re.compile(
    rb"""\{ (?: [\s,:]++ | True | False | '[<>=|]?[A-Za-z?]\w*+' | "[<>=|]?[A-Za-z?]\w*+"
              | \( (?: [\s,]++ | 0\b | [1-9]\d*+ )*+ \) ){0,64}+ \}""",
    re.VERBOSE,
)
_PYTHON2_LONG = re.compile(rb"(?<=\d)L(?=\s*[,)])")  # numpy reads it too, but with a warning
_DESCR = re.compile(rb"""descr['"]\s*:\s*(?:\[|['"]([^'"]*)['"])""")
_SIZED_BY_PLATFORM = re.compile(rb"""['"][<>=|]?(?:[lLnNpP]|u?(?:long|int[_p]?))['"]""")
_LONG_DOUBLES = np.dtype("g").str[1:], np.dtype("G").str[1:]  # on this platform
_LONGEST_TEXT = 2000  # Without its padding, the text for 64 axes of 20 digits is shorter.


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
    """Check the preamble, and return the offsets at which the header's text starts and ends."""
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
    """The header's size in bytes. `head` is at least PREAMBLE_SIZE bytes, or the whole file."""
    return _bounds(head)[1]


def _refusal(text: bytes) -> BadValueError:
    """Say why a header's text does not describe an array of booleans or numbers."""
    damaged = BadValueError(f"its header is damaged: {text[:80].decode('latin-1')!r:.80}")
    if not (found := _DESCR.search(text)):
        return damaged
    if found[1] is None:
        return BadValueError("it holds a structured array; save each of its fields as an array")
    descr = found[1].decode("latin-1")
    code = descr.lstrip("<>=|")
    if code in ("O", "O4", "O8", "object"):
        return BadValueError(
            "it holds Python objects, which are never unpickled; save arrays of numbers instead"
        )
    if code in ("f12", "f16", "c24", "c32") and code not in _LONG_DOUBLES:
        return BadValueError(
            f"it holds long doubles, {descr!r}, which numpy lacks on this platform; save them "
            "as float64 or complex128"
        )
    if code.startswith(tuple("SUVMm")):
        return BadValueError(f"it holds {descr!r:.40}, not booleans or numbers")
    return damaged


@lru_cache(maxsize=16384)  # A header is parsed for every sample, and many samples share one.
def _parse(text: bytes, size: int) -> Header:
    plain = _PYTHON2_LONG.sub(b"", text)
    if not _HARMLESS.fullmatch(plain):
        raise _refusal(text)
    # Versions 1 and 3 differ from 2 only in the width of the length and in text that is not ASCII.
    file = io.BytesIO(len(plain).to_bytes(4, "little") + plain)
    try:
        shape, fortran, stored = npy_format.read_array_header_2_0(file)
    except Exception:  # numpy lets through the errors of Python's parser, which have many types.
        raise _refusal(text) from None
    if stored.kind not in "biufc" or _SIZED_BY_PLATFORM.search(plain):
        raise _refusal(text)
    if len(shape) > _MAX_AXES or math.prod(n or 1 for n in shape) > _MAX_ELEMENTS:
        raise BadValueError(
            f"its shape, {shape!r:.80}, has over {_MAX_AXES} axes or 2**48 elements"
        )
    # By size, so that a long double that is only a float64 becomes one, which torch takes.
    return Header(size, np.dtype(stored.str[1:]), not stored.isnative, fortran, shape)


def parse_header(head: bytes) -> Header:
    """Parse the header. `head` is at least all of the header, or the whole file."""
    start, end = _bounds(head)
    if len(head) < end:
        raise BadValueError("the file is cut short within its header")
    text = bytes(head[start:end]).strip(b" \t\r\n")
    if len(text) > _LONGEST_TEXT:
        raise _refusal(text)
    return _parse(text, end)


def array_in(data: bytes, header: Header) -> np.ndarray:
    """A view of the elements in a whole file's contents."""
    header.check_length(len(data))
    stored = header.dtype.newbyteorder() if header.swapped else header.dtype
    return np.ndarray(header.shape, stored, data, header.size, order="F" if header.fortran else "C")
