"""Stores of .npy files, which can also read a strided region straight into its place.

Such files have no checksums, so every read of elements also checks that the header is the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import among_rows
from ..._data.regions import Copies
from ..._native import NativeError, address, call, call_rows, lib, pointer, struct_dtype
from ..._storage.local import LocalFiles
from ..._storage.store import Parts
from ..._storage.whole_files import WHOLE_FILE, WholeFiles
from ..._system.file import File, native_path
from .layouts import ReadHead

_ARRAY_FILE = struct_dtype("fastio_array_file")


def read_heads(paths: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The start of each file, padded with zeros, and its length. `paths` point to C strings."""
    files, heads = np.zeros(len(paths), WHOLE_FILE), np.zeros((len(paths), size), np.uint8)
    files["path"] = paths
    table = pointer(files, "fastio_whole_file")
    call_rows(lib.fastio_read_heads, table, len(files), pointer(heads), size)
    return heads, files["size"]


def head_reader(path: str) -> ReadHead:
    File(path).close()  # This words the error for a file that cannot be opened.
    name = native_path(path) + b"\0"
    return lambda size: read_heads(np.array([address(name)], np.int64), size)


def _array_files(paths: np.ndarray, layouts: np.ndarray) -> Any:
    files = np.empty(len(paths), _ARRAY_FILE)
    files["path"] = paths
    for name in ("header_size", "header_checksum", "size"):
        files[name] = layouts[name]
    return pointer(files, "fastio_array_file")


class SampleFiles(WholeFiles):
    """One file for each sample."""

    def read_heads(self, parts: Parts, size: int) -> tuple[np.ndarray, np.ndarray]:
        paths = self.paths(parts)
        return read_heads(paths.addresses, size)

    def read_regions(self, parts: Parts, layouts: np.ndarray, copies: Copies) -> None:
        paths = self.paths(parts)
        files = _array_files(paths.addresses, layouts)
        call_rows(lib.fastio_read_regions, copies.native(), files, self.pace)


class RowFiles(LocalFiles):
    """Files of many samples. `layouts` holds what their headers said."""

    checksummed = False
    keeps_files_open = False

    def __init__(self, name: str, paths: Sequence[str], layouts: Sequence[np.ndarray]) -> None:
        checks = ["header_size", "header_checksum", "size"]
        self._layouts = {name: np.concatenate([own[name] for own in layouts]) for name in checks}
        super().__init__(name, paths, self._layouts["size"].tolist())

    def _read_regions(self, caller: Callable[..., None], files: np.ndarray, copies: Copies) -> None:
        layouts: Any = {name: values[files] for name, values in self._layouts.items()}
        wanted = _array_files(self._held()[0]["path"][files], layouts)
        caller(lib.fastio_read_regions, copies.native(), wanted, self.pace)

    def read_regions(self, files: np.ndarray, copies: Copies) -> None:
        # In this order each file is opened once, and neighbouring rows share a read.
        order = np.lexsort((copies.offsets, files))
        with among_rows(order):
            self._read_regions(call_rows, files[order], copies.of(order))

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        files, axes = self.files_of(ranges["offset"]), np.ones((len(ranges), 1, 3), np.int64)
        axes[:, 0, 0] = ranges["size"]
        copies = Copies(ranges["offset"] - self.starts[files], ranges["dest"], axes, 1)
        self._read_regions(call, files, copies)

    def survey(self) -> tuple[bytes, np.ndarray]:
        # A file may have been replaced since its header was read, and is then cached by others.
        identity, sizes = super().survey()
        return identity + self._layouts["header_checksum"].tobytes(), sizes

    def cause(self, error: NativeError, offset: int, what: str = "the data") -> str:
        return str(error)
