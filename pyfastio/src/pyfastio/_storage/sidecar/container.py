"""A sidecar's bytes: a header of JSON, then arrays. docs/storage.md specifies them."""

import json
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from ..._base.json import parse_json
from ..._data.strings import Strings
from ..._system.checksum import checksum
from ..volume import Readable

_MAGIC = b"fioside1"
_PREFIX = struct.Struct("<8sQQ")  # The magic, then the header's size and checksum.


class Learnt(NamedTuple):
    """What a sidecar holds."""

    arrays: dict[str, Any]  # Each is a `Strings`, or a numpy array that holds no Python objects.
    notes: Any = None  # A little of anything that JSON can hold.


def _bytes_of(array: np.ndarray) -> np.ndarray:
    if array.dtype.hasobject:
        raise TypeError(f"a sidecar cannot hold an array of {array.dtype}")
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def write(file: BinaryIO, about: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write `arrays`, under a header that also has the entries of `about`."""
    listed: dict[str, list[dict[str, Any]]] = {}
    blocks = []
    for name, value in arrays.items():
        for array in value if isinstance(value, Strings) else [value]:
            blocks.append(block := _bytes_of(array))
            dtype, digest = dtype_to_descr(array.dtype), f"{checksum(block):016x}"
            entry = {"dtype": dtype, "shape": array.shape, "checksum": digest}
            listed.setdefault(name, []).append(entry)
    header = json.dumps({**about, "arrays": list(listed.items())}).encode()
    file.write(_PREFIX.pack(_MAGIC, len(header), checksum(header)) + header)
    for block in blocks:
        file.write(block.data)


class InMemory:
    """Bytes, as a file."""

    def __init__(self, data: Any) -> None:
        self._data = memoryview(data).cast("B")
        self.size = len(self._data)

    def pread_into(self, buffer: Any, offset: int) -> int:
        room = memoryview(buffer).cast("B")
        data = self._data[offset : offset + len(room)]
        room[: len(data)] = data
        return len(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Reader:
    """Reads the header at once, and the arrays on request.

    Damage raises ValueError. A header whose checksum is right, but which `write` did not make,
    may also raise LookupError or TypeError.
    """

    def __init__(self, file: Readable) -> None:
        self._file, self._offset, self._size = file, 0, file.size
        magic, size, expected = _PREFIX.unpack(self._checked(_PREFIX.size).data)
        if magic != _MAGIC:
            raise ValueError("it is not a sidecar of this version")
        self.header = parse_json(self._checked(size, expected).tobytes())

    def arrays(self) -> dict[str, Any]:
        arrays = {}
        for name, entries in self.header["arrays"]:
            parts = [self._array(**entry) for entry in entries]
            arrays[name] = parts[0] if len(parts) == 1 else _strings(*parts)
        if self._offset != self._size:
            raise ValueError("it is longer than its header says")
        return arrays

    def blocks(self) -> Iterator[tuple[int, int, Callable[[], np.ndarray]]]:
        """For arrays that are all bytes: each one's checksum, size, and a function to read it."""
        for _, (entry,) in self.header["arrays"]:
            (size,), expected = entry["shape"], int(entry["checksum"], 16)
            if entry["dtype"] != "|u1" or type(size) is not int or expected >> 64:
                raise ValueError("it describes an impossible array")
            yield expected, size, partial(self._read, self._pass(size), size, expected)

    def _pass(self, size: int) -> int:
        """Where the next `size` bytes start."""
        if not 0 <= size <= self._size - self._offset:
            raise ValueError("it is cut short")
        self._offset += size
        return self._offset - size

    def _read(self, offset: int, size: int, expected: int | None = None) -> np.ndarray:
        block = np.empty(size, np.uint8)
        if self._file.pread_into(block, offset) != size:
            raise ValueError("it was cut short while it was being read")
        if expected is not None and checksum(block) != expected:
            raise ValueError("a checksum does not match")
        return block

    def _checked(self, size: int, expected: int | None = None) -> np.ndarray:
        return self._read(self._pass(size), size, expected)

    def _array(self, dtype: Any, shape: list[int], checksum: str) -> np.ndarray:
        item = descr_to_dtype(dtype)
        if item.hasobject or not all(type(side) is int and side >= 0 for side in shape):
            raise ValueError("it describes an impossible array")
        block = self._checked(math.prod(shape) * item.itemsize, int(checksum, 16))
        return block.view(item).reshape(shape)


def _strings(data: np.ndarray, bounds: np.ndarray) -> Strings:
    if data.dtype != np.uint8 or bounds.dtype != np.int64 or (data.ndim, bounds.ndim) != (1, 1):
        raise ValueError("its strings are not bytes and bounds")
    if bounds[0] < 0 or bounds[-1] > len(data) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("its strings lie outside their bytes")
    return Strings(data, bounds)
