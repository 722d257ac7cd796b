"""Files of known sizes on a file system."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._data.strings import Strings
from .._native import address, call, ffi, lib, pointer, struct_dtype
from .._system.file import File, native_path
from .._system.platform import unlimited
from . import open_files
from .store import Store, checksums_pointer


def stamp_of(path: str | bytes) -> tuple[int, int]:
    """A file's size and date, or zeros if there is none: reading it will say why."""
    try:
        about = os.stat(path)
    except OSError:
        return 0, 0
    return about.st_size, about.st_mtime_ns


class LocalFiles(Store):
    """The first files stay open, as the budget allows, and others are opened for each read."""

    keeps_files_open = True

    def __init__(self, name: str, paths: Sequence[str], sizes: Sequence[int]) -> None:
        self._lay_out(name, sizes)
        self.paths = paths
        self._open_files()

    def _files_to_keep(self) -> list[File]:
        count = open_files.allowance(len(self.paths)) if self.keeps_files_open else 0
        return [open_files.keep_open(path) for path in self.paths[:count]]

    def _open_files(self) -> None:
        files = self._files_to_keep()
        names = Strings.of(native_path(path) + b"\0" for path in self.paths)
        table = np.zeros(len(self.paths), struct_dtype("fastio_shard"))
        table["start"], table["path"] = self.starts, address(names.data) + names.bounds[:-1]
        for number, file in enumerate(files):
            assert file._open
            table["file"][number] = int(ffi.cast("intptr_t", file._open[0]))
        self.pace = ffi.new("fastio_pace *")
        # Each read holds this, so the files close when the last read has ended.
        self._open: tuple[np.ndarray, Strings, list[File]] | None = table, names, files

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_open", "pace")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open_files()

    def _held(self) -> tuple[np.ndarray, Strings, list[File]]:
        if (held := self._open) is None:
            raise UsageError(f"{self.name} is closed")
        return held

    def single(self, number: int) -> Store:
        """A store of one of the files."""
        return LocalFile(self.paths[number])

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        held = self._held()
        files, wanted = pointer(held[0], "fastio_shard"), pointer(ranges, "fastio_range")
        expected, count = checksums_pointer(checksums), len(ranges)
        try:
            call(lib.fastio_read_shards, files, len(files), wanted, expected, count, self.pace)
        finally:
            del held  # Or a traceback would keep the files open.

    def survey(self) -> tuple[bytes, np.ndarray]:
        if self.digests:
            return super().survey()
        # With the dates, a run that starts after an edit does not get the old bytes.
        stamps = [(path, stamp_of(unlimited(path))) for path in self.paths]
        return ascii(stamps).encode() + self.sizes.tobytes(), self.sizes

    def joins(self, other: Store) -> bool:
        return {type(self), type(other)} <= {LocalFile, LocalFiles}

    def joined(self, name: str, others: Sequence[Any]) -> Store:
        return _BorrowedFiles(name, [self, *others])

    def close(self) -> None:
        if self.keeps_files_open:
            self._open = None


class LocalFile(LocalFiles):
    """One file, whose size is found by opening it."""

    def __init__(self, path: str) -> None:
        super().__init__(path, [path], [0])

    def _files_to_keep(self) -> list[File]:
        files = super()._files_to_keep()
        self._lay_out(self.name, [(files[0] if files else File(self.name)).size])
        return files


class _BorrowedFiles(LocalFiles):
    """It reads other stores' files as they keep them, so it takes nothing from the budget."""

    def __init__(self, name: str, lenders: Sequence[LocalFiles]) -> None:
        self._lenders = lenders
        paths = [path for lender in lenders for path in lender.paths]
        super().__init__(name, paths, np.concatenate([lender.sizes for lender in lenders]).tolist())

    def _open_files(self) -> None:
        tables = [lender._held()[0] for lender in self._lenders]
        table = np.concatenate(tables, dtype=tables[0].dtype)
        table["start"] = self.starts
        self.pace = ffi.new("fastio_pace *")
        self._open = table, Strings.of([]), []

    def _held(self) -> tuple[np.ndarray, Strings, list[Any]]:
        table, names, _ = super()._held()
        return table, names, [lender._held() for lender in self._lenders]
