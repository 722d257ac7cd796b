"""Reading the members of many tars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._native import call, ffi, lib, pointer
from ..._storage.store import LocalStore, Store
from ..packed.set import FileSet, shard_table


class TarFiles(FileSet):
    """Opens a tar for each run of reads: none stays open, and one that was replaced is noticed."""

    def __init__(self, name: str, paths: Sequence[str], sizes: Sequence[int]) -> None:
        super().__init__(name, sizes)
        self._paths = paths
        self._table, self._native_paths = shard_table(paths, self.starts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self._paths, self.sizes.tolist())

    def single(self, number: int) -> Store:
        return LocalStore(self._paths[number])

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        tars, wanted = pointer(self._table, "fastio_shard"), pointer(ranges, "fastio_range")
        expected = ffi.NULL if checksums is None else pointer(checksums, "uint64_t")
        call(lib.fastio_read_shards, tars, len(tars), wanted, expected, len(ranges))

    def close(self) -> None:
        pass
