"""Reading a sharded set, as if its files were one."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError, UsageError
from ..._base.paths import unlimited
from ..._data.columns import starts_of
from ..._native import address, call, ffi, lib, pointer, struct_dtype
from ..._storage.store import LocalStore, Store
from ..._system.file import File, native_path
from ..._system.platform import open_file_limit
from .audit import part_prefixes
from .file import PackedFile
from .layout import ALIGNMENT
from .set_index import MANIFEST, SetIndex, Shard, check_manifest_size


class FileSet(Store):
    """Files that lie end to end, each aligned as a payload is."""

    def __init__(self, name: str, sizes: Sequence[int]) -> None:
        self.name = name
        self.sizes = np.array(sizes, np.int64)
        self.starts = starts_of(self.sizes + -self.sizes % ALIGNMENT)
        self.size = int(self.starts[-1] + self.sizes[-1])

    @abstractmethod
    def single(self, number: int) -> Store:
        """A store of one of the files."""


def check_present(title: str, shards: Sequence[Shard], sizes: Sequence[int | None]) -> None:
    """`sizes` are the files' lengths as found."""
    wrong = [pair for pair in zip(shards, sizes, strict=True) if pair[0].size != pair[1]]
    if wrong:
        shard, size = wrong[0]
        fault = "is missing" if size is None else f"has {size} bytes instead of {shard.size}"
        more = f", and {len(wrong) - 1} more are missing or differ" if wrong[1:] else ""
        raise DataError(f"cannot open {title}: its shard {shard.name} {fault}{more}")


def _size_of(path: str) -> int | None:
    try:
        return os.stat(unlimited(path)).st_size
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DataError(f"{path}: cannot open: {error.strerror}") from None


def shard_table(paths: Sequence[str], starts: np.ndarray) -> tuple[np.ndarray, bytes]:
    """`fastio_shard` structs with no file open, and the paths that they point into."""
    names = [native_path(path) + b"\0" for path in paths]
    joined = b"".join(names)
    table = np.zeros(len(paths), struct_dtype("fastio_shard"))
    table["start"] = starts
    table["path"] = address(joined) + starts_of(np.array([len(name) for name in names]))
    return table, joined


class LocalShards(FileSet):
    """Keeps the first files open, as many as the process can spare, and opens others to read."""

    def __init__(self, folder: str, shards: Sequence[Shard]) -> None:
        super().__init__(folder, [shard.size for shard in shards])
        self._shards = shards
        self._paths = [os.path.join(folder, shard.name) for shard in shards]
        check_present(folder, shards, [_size_of(path) for path in self._paths])
        table, self._names = shard_table(self._paths, self.starts)
        files = [File(path) for path in self._paths[: min(open_file_limit() // 8, 1024)]]
        for number, file in enumerate(files):
            assert file._open
            table["file"][number] = int(ffi.cast("intptr_t", file._open[0]))
        # Each read holds this pair, so the files close when the last read has ended.
        self._open: tuple[Any, list[File]] | None = pointer(table, "fastio_shard"), files

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self._shards)

    def single(self, number: int) -> Store:
        return LocalStore(self._paths[number])

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        held = self._open
        if held is None:
            raise UsageError(f"{self.name} is closed")
        wanted = pointer(ranges, "fastio_range")
        expected = ffi.NULL if checksums is None else pointer(checksums, "uint64_t")
        try:
            call(lib.fastio_read_shards, held[0], len(held[0]), wanted, expected, len(ranges))
        finally:
            del held  # or a traceback would keep the files open

    def close(self) -> None:
        self._open = None


class _ShardFiles(Sequence[PackedFile]):
    """Opens each shard when it is asked for."""

    def __init__(self, files: FileSet, manifest: SetIndex) -> None:
        self._files = files
        self._schema, self._shards = manifest

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, number: Any) -> Any:
        shard = self._shards[number]
        file = PackedFile(self._files.single(number), shard.digest)
        found = len(file), file._table_offset, file._schema.fields, file._schema.row
        if found != (shard.samples, shard.table_offset, self._schema.fields, self._schema.row):
            file.close()
            raise DataError(f"cannot open {file._title}: it is not what {MANIFEST} says")
        return file


class ShardedSet(PackedFile):
    """The manifest says where each table is, so no shard is touched until a sample is read.

    Rows' checksums are seeded with the manifest's digests, so no other file can pass for a shard.
    """

    def __init__(self, store: Store, manifest: SetIndex) -> None:
        self._store, self._manifest, self._schema = store, manifest, manifest.schema
        shards = manifest.shards
        counts = np.array([shard.samples for shard in shards], np.int64)
        self._count, self._digest = int(counts.sum()), manifest.digest
        self._table_offset = store.size
        self._first_ids = starts_of(counts)
        # Where a row is, and its seed, less the sample's id times the row's size or one.
        tables = store.starts + np.array([shard.table_offset for shard in shards], np.int64)
        self._row_origins = tables - self._first_ids * self._schema.row.itemsize
        digests = np.array([shard.digest for shard in shards], np.uint64)
        self._seed_origins = digests - self._first_ids.view(np.uint64)
        self._offset_columns = [prefix + "offset" for prefix in part_prefixes(self)]
        store.pin([shard.digest for shard in shards])
        self._declare()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._manifest)

    def _files(self) -> Sequence[PackedFile]:
        assert isinstance(self._store, FileSet)
        return _ShardFiles(self._store, self._manifest)

    def _file_lengths(self) -> Sequence[int]:
        return [shard.samples for shard in self._manifest.shards]

    def _shards_of(self, ids: np.ndarray) -> np.ndarray:
        return self._first_ids.searchsorted(ids, "right") - 1

    def _read_rows(self, ids: np.ndarray) -> np.ndarray:
        rows, shards = np.empty(len(ids), self._schema.row), self._shards_of(ids)
        offsets = self._row_origins[shards] + ids * rows.itemsize
        self._store.read_rows_at(offsets, self._seed_origins[shards] + ids.view(np.uint64), rows)
        starts = self._store.starts[shards]
        for column in self._offset_columns:
            rows[column] += starts
        return rows

    def _describe(self, index: int) -> str:
        shard = self._manifest.shards[int(self._shards_of(np.array(index)))]
        return f"{super()._describe(index)}, in {shard.name}"


def read_manifest(folder: str) -> SetIndex:
    with File(os.path.join(folder, MANIFEST)) as file:
        check_manifest_size(file.size, folder)
        text = bytearray(file.size)
        file.pread_into(text, 0)
    return SetIndex.from_json(bytes(text), folder)


def open_set(folder: str) -> ShardedSet:
    if not os.path.lexists(unlimited(os.path.join(folder, MANIFEST))):
        raise DataError(
            f"cannot open {folder}: the set is unfinished; run the same pack again to complete it"
        )
    manifest = read_manifest(folder)
    return ShardedSet(LocalShards(folder, manifest.shards), manifest)
