"""Reading a sharded set, as if its files were one."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._data.columns import starts_of
from ..._storage.local import LocalFiles
from ..._storage.store import Store
from ..._system.file import File
from ..._system.platform import unlimited
from .audit import part_prefixes
from .file import PackedFile
from .set_index import SET_INDEX, SetIndex, Shard, check_index_size


def check_present(title: str, shards: Sequence[Shard], sizes: Sequence[int | None]) -> None:
    """`sizes` are the files' lengths as found."""
    wrong = [pair for pair in zip(shards, sizes, strict=True) if pair[0].size != pair[1]]
    if wrong:
        shard, size = wrong[0]
        fault = "is missing" if size is None else f"has {size} bytes instead of {shard.size}"
        more = f", and {len(wrong) - 1} more are missing or differ" if wrong[1:] else ""
        raise DataError(f"cannot open {title}: its shard {shard.name} {fault}{more}")


def size_of(path: str) -> int | None:
    try:
        return os.stat(unlimited(path)).st_size
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DataError(f"{path}: cannot open: {error.strerror}") from None


class _ShardFiles(Sequence[PackedFile]):
    """Opens each shard when it is asked for."""

    def __init__(self, single: Callable[[int], Store], index: SetIndex) -> None:
        self._single = single
        self._schema, self._shards = index

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, number: Any) -> Any:
        shard = self._shards[number]
        file = PackedFile(self._single(number), shard.digest)
        found = len(file), file._table_offset, file._schema.fields, file._schema.row
        if found != (shard.samples, shard.table_offset, self._schema.fields, self._schema.row):
            file.close()
            raise DataError(f"cannot open {file._title}: it is not what {SET_INDEX} says")
        return file


class ShardedSet(PackedFile):
    """The index says where each table is, so no shard is touched until a sample is read.

    Rows' checksums are seeded with the index's digests, so no other file can pass for a shard.
    """

    def __init__(self, store: Store, index: SetIndex) -> None:
        self._store, self._index, self._schema = store, index, index.schema
        shards = index.shards
        counts = np.array([shard.samples for shard in shards], np.int64)
        self._count, self._digest = int(counts.sum()), index.digest
        self._table_offset = store.size
        self._first_ids = starts_of(counts)
        # Where a row is, and its seed, less the sample's id times the row's size or one.
        tables = store.starts + np.array([shard.table_offset for shard in shards], np.int64)
        self._row_origins = tables - self._first_ids * self._schema.row.itemsize
        digests = np.array([shard.digest for shard in shards], np.uint64)
        self._seed_origins = digests - self._first_ids.view(np.uint64)
        self._offset_columns = [prefix + "offset" for prefix in part_prefixes(self)]
        store.digests = [shard.digest for shard in shards]
        self._declare()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._index)

    def _files(self) -> Sequence[PackedFile]:
        store: Any = self._store.base
        return _ShardFiles(store.single, self._index)

    def _file_lengths(self) -> Sequence[int]:
        return [shard.samples for shard in self._index.shards]

    def _shards_of(self, ids: np.ndarray) -> np.ndarray:
        return self._first_ids.searchsorted(ids, "right") - 1

    def _read_rows(self, ids: np.ndarray) -> np.ndarray:
        rows, shards = np.empty(len(ids), self._schema.row), self._shards_of(ids)
        offsets = self._row_origins[shards] + ids * rows.itemsize
        self._store.read_rows(offsets, self._seed_origins[shards] + ids.view(np.uint64), rows)
        starts = self._store.starts[shards]
        for column in self._offset_columns:
            rows[column] += starts
        return rows

    def _describe(self, index: int) -> str:
        shard = self._index.shards[int(self._shards_of(np.array(index)))]
        return f"{super()._describe(index)}, in {shard.name}"


def read_index(folder: str) -> SetIndex:
    with File(os.path.join(folder, SET_INDEX)) as file:
        check_index_size(file.size, folder)
        text = bytearray(file.size)
        file.pread_into(text, 0)
    return SetIndex.from_json(bytes(text), folder)


def unfinished(title: str) -> DataError:
    return DataError(
        f"cannot open {title}: the set is unfinished; run the same pack again to complete it"
    )


def open_set(folder: str) -> ShardedSet:
    if not os.path.lexists(unlimited(os.path.join(folder, SET_INDEX))):
        raise unfinished(folder)
    index = read_index(folder)
    paths = [os.path.join(folder, shard.name) for shard in index.shards]
    check_present(folder, index.shards, [size_of(path) for path in paths])
    sizes = [shard.size for shard in index.shards]
    return ShardedSet(LocalFiles(folder, paths, sizes), index)
