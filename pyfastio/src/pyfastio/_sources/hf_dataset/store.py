"""The bytes of a table's binary columns, which lie in memory or in a mapped file."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import DataError
from ..._data.contents import Contents, bytes_at
from ..._native import ffi
from ..._storage.local import stamp_of
from ..._storage.store import Parts, Store
from ..arrow import types
from .table import Table

_ENDS = 256  # Bytes at each end of a buffer, which help to tell it from any other.


def has_addresses(type: Any) -> bool:
    """Whether a column's files lie back to back, in one buffer for each chunk."""
    inner = type.field("bytes").type if types.is_file_struct(type) else type
    return inner in (pa.binary(), pa.large_binary())


def _binary(chunk: Any) -> Any:
    is_struct = pa.types.is_struct(chunk.type)
    return chunk.flatten()[chunk.type.get_field_index("bytes")] if is_struct else chunk


def _bounds(binary: Any) -> np.ndarray:
    dtype = np.int32 if binary.type == pa.binary() else np.int64
    bounds = np.frombuffer(binary.buffers()[1], dtype, binary.offset + len(binary) + 1)
    return bounds[binary.offset :].astype(np.int64)


class Buffers(Store):
    """Each chunk of each column is one of the store's files. A fetch copies nothing."""

    checksummed = False

    def __init__(self, name: str, table: Table, columns: Sequence[str]) -> None:
        self._table, self._columns = table, columns
        self.pace = ffi.new("fastio_pace *")
        chunks = {
            column: [_binary(chunk) for chunk in table.whole(column).chunks if len(chunk)]
            for column in columns
        }
        self._owners = [chunk for each in chunks.values() for chunk in each]
        bounds = [_bounds(chunk) for chunk in self._owners]
        buffers = [chunk.buffers()[2] or pa.py_buffer(b"") for chunk in self._owners]
        for edges, buffer in zip(bounds, buffers, strict=True):
            if edges[0] < 0 or edges[-1] > buffer.size or (np.diff(edges) < 0).any():
                raise DataError(f"{name} is damaged: a cell lies outside its buffer")
        self._lay_out(name, [edges[-1] - edges[0] for edges in bounds] or [0])
        self._addresses = np.array(
            [buffer.address + edges[0] for edges, buffer in zip(bounds, buffers, strict=True)]
            or [0]
        )
        self._parts, files = {}, iter(zip(self.starts, bounds, strict=False))
        for column, each in chunks.items():
            pieces = [self._cells(chunk, *next(files)) for chunk in each]
            self._parts[column] = np.hstack(pieces)

    @staticmethod
    def _cells(chunk: Any, start: int, bounds: np.ndarray) -> np.ndarray:
        """Each row's offset and size. A null's are zero."""
        cells = np.stack([start + bounds[:-1] - bounds[0], np.diff(bounds)])
        if chunk.null_count:
            cells[:, chunk.is_null().to_numpy(zero_copy_only=False)] = 0
        return cells

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self._table, self._columns), self.sizes

    def __setstate__(self, sizes: np.ndarray) -> None:
        if not np.array_equal(sizes, self.sizes):
            raise DataError(f"the files of {self.name} have changed since it was opened")

    def locate(self, column: str, ids: np.ndarray) -> Parts:
        return Parts(*self._parts[column][:, self._table.rows_of(ids)].copy(order="C"))

    def lacking(self, column: str) -> np.ndarray:
        """Whether each sample's bytes are null."""
        chunks = (_binary(chunk).is_null() for chunk in self._table.whole(column).chunks)
        nulls = np.concatenate([each.to_numpy(zero_copy_only=False) for each in chunks])
        return np.asarray(self._table.selected(nulls))

    def fetch(self, parts: Parts) -> Contents:
        files = self.files_of(parts.offsets)
        addresses = self._addresses[files] + (parts.offsets - self.starts[files])
        return Contents(addresses, parts.sizes, [self._owners])

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        self.fetch(Parts(ranges["offset"], ranges["size"])).copy_to(ranges["dest"])

    def survey(self) -> tuple[bytes, np.ndarray]:
        """A function that draws random numbers gives other data under the same fingerprint."""
        files = [each["filename"] for each in self._table.dataset.cache_files]
        about = self._table.fingerprint, self._columns, files, list(map(stamp_of, files))
        digest = hashlib.sha256(ascii(about).encode() + self.sizes.tobytes())
        for start, size in zip(self._addresses.tolist(), self.sizes.tolist(), strict=True):
            end = min(size, _ENDS)
            digest.update(bytes_at(start, end) + bytes_at(start + size - end, end))
        return digest.digest(), self.sizes

    def close(self) -> None:
        """The table is the user's."""
