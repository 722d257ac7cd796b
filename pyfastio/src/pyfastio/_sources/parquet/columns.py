"""Choosing how each field is read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..._data.fields import Field, Int
from ..._storage.store import Parts, Store
from ..arrow import types
from ..arrow.origin import Origin
from ..cells import Cells
from .cells import ArrowCells, Paths, RangeReader, StoredFiles
from .decoding import Decoder, PageCache
from .files import Files
from .labels import MOST_LABELS, KeptLabels
from .leaf import Leaf
from .partitions import Partition
from .schema import BYTE_ARRAY
from .sidecar import has_large_cells

# For each of the cache's two pools. At a URL, memory is needed for read-ahead.
_LOCAL_CACHE, _REMOTE_CACHE = 256 << 20, 64 << 20
_CACHED_TEXT = 32 << 20  # A column of text that is larger is read by range.


def leaves_of(origin: Origin) -> Sequence[int]:
    """The leaves that hold a field's values, which do not include a file's path."""
    if types.is_file_struct(type := types.plain(origin.type)):
        return [origin.leaves[type.get_field_index("bytes")]]
    return origin.leaves


def path_of(origin: Origin) -> Origin | None:
    """Where the names of an origin's files lie, if they have any."""
    path = origin.child("path", None) if origin.holds_files else None
    return path if path and types.is_text(types.plain(path.type)) else None


def partition_type(values: Partition) -> Any:
    return pa.string() if any(isinstance(value, str) for value in values.values()) else pa.int64()


class _Partition:
    """A column that has one value for each file, which its folder's name gives."""

    def __init__(self, files: Files, values: Partition) -> None:
        self._files = files
        own = [values[footer.file] for footer in files.footers]
        self._values = pa.array(own, partition_type(values))

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return []

    def rows(self, store: Store, rows: np.ndarray) -> Any:
        return self._values.take(self._files.numbers_of(rows))


class Columns:
    """The readers of a table's columns, which share its leaves and one cache."""

    def __init__(self, files: Files, partitions: Mapping[str, Partition]) -> None:
        self._files, self._partitions = files, partitions
        self._cache = PageCache(_REMOTE_CACHE if files.volume.remote else _LOCAL_CACHE)
        self._leaves: dict[int, Leaf] = {}
        self._ranges: list[RangeReader] = []

    def leaves(self, origin: Origin) -> list[Leaf]:
        numbers = [] if origin.column in self._partitions else leaves_of(origin)
        for number in set(numbers) - self._leaves.keys():
            self._leaves[number] = Leaf(self._files, number)
        return [self._leaves[number] for number in numbers]

    def decoder(self, origin: Origin) -> Decoder:
        return Decoder(origin.column, self.leaves(origin), self._cache)

    def paths(self, origin: Origin) -> Paths | None:
        return Paths(path, self.decoder(path)) if (path := path_of(origin)) else None

    def _by_range(self, origin: Origin) -> RangeReader:
        self._ranges.append(RangeReader(origin, self.decoder(origin)))
        return self._ranges[-1]

    def first_rows(self, origin: Origin, most: int) -> Any:
        """The first rows, for as long as they lie in one page."""
        if origin.column in self._partitions:
            partition = _Partition(self._files, self._partitions[origin.column])
            return partition.rows(self._files.store, np.zeros(1, np.int64))
        store, decoder = self._files.store, self.decoder(origin)
        # A page may hold a hundred photos, which pyarrow would copy several times. At a URL, that
        # costs less than asking for the cells again.
        by_range = self._has_stored_files(origin) and not store.remote
        reader = RangeReader(origin, decoder) if by_range else decoder
        return reader.rows(store, np.arange(min(decoder.rows_in_first_unit(store), most)))

    def _has_stored_files(self, origin: Origin) -> bool:
        return origin.file_leaf is not None and self.leaves(origin)[0].type_in(0).type == BYTE_ARRAY

    def cells(self, name: str, kind: Field, origin: Origin) -> Cells:
        if origin.column in self._partitions:
            return ArrowCells(origin, _Partition(self._files, self._partitions[origin.column]))
        if self._has_stored_files(origin):
            return StoredFiles(self._by_range(origin), self.paths(origin))
        is_label = name == "label" and kind == Int() and pa.types.is_integer(origin.type)
        if is_label and self._files.rows <= MOST_LABELS:
            return KeptLabels(origin, self.decoder(origin))
        leaf = self.leaves(origin)[0]
        is_text = types.is_text(types.plain(origin.type)) and not origin.steps
        if is_text and has_large_cells(leaf) and leaf.chunks["full_size"].sum() > _CACHED_TEXT:
            return ArrowCells(origin, self._by_range(origin))
        return ArrowCells(origin, self.decoder(origin))

    def clear(self) -> None:
        """Give back the memory of all that has been learnt and decoded."""
        self._cache.clear()
        for reader in self._ranges:
            reader.index.clear()
