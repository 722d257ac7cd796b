"""What the stores of .npy files do, for files at URLs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ..._base.side_by_side import map_rows_side_by_side
from ..._data.contents import Contents
from ..._data.regions import Copies
from ..._storage.store import Parts, Store
from ..._storage.strided import read_strided
from ..._storage.volume import Entry, Request, Volume
from .layouts import ReadHead

if TYPE_CHECKING:
    from ..._storage.remote.files import RemoteFiles

_T = TypeVar("_T")

_START_SIZE = 8 << 10


def head_readers(volume: Volume, files: Sequence[Entry]) -> list[ReadHead]:
    """The starts of all the files are fetched side by side, and more only if it is asked for."""

    def reader(file: Entry, start: Any) -> ReadHead:
        def read(size: int) -> tuple[np.ndarray, np.ndarray]:
            data = start
            if len(start) < min(size, file.size):
                (data,) = volume.read([Request(file, 0, min(size, file.size))])
            return Contents.of_bytes([data]).heads(size), np.array([file.size])

        return read

    starts = iter(volume.read([Request(f, 0, min(_START_SIZE, f.size)) for f in files if f.size]))
    return [reader(file, next(starts) if file.size else b"") for file in files]


class RemoteRows(NamedTuple):
    """Files of many samples."""

    store: Store

    @property
    def starts(self) -> np.ndarray:
        return self.store.starts

    def read_regions(self, files: np.ndarray, copies: Copies) -> None:
        read_strided(self.store, copies.shifted(self.starts[files]))


class RemoteSamples(NamedTuple):
    """One file for each sample."""

    store: "RemoteFiles"

    def _each(self, work: Callable[[int, Store], _T], parts: Parts) -> list[_T]:
        """Work on each row's file, side by side."""
        files = [store for _, store in self.store.opened(parts)]
        return map_rows_side_by_side(lambda row: work(row, files[row]), range(len(files)))

    def read_heads(self, parts: Parts, size: int) -> tuple[np.ndarray, np.ndarray]:
        found = self._each(lambda _, f: (f.read_bytes(0, min(size, f.size)), f.size), parts)
        heads, sizes = zip(*found, strict=True)
        return Contents.of_bytes(heads).heads(size), np.array(sizes, np.int64)

    def read_regions(self, parts: Parts, layouts: np.ndarray, copies: Copies) -> None:
        self._each(lambda row, file: read_strided(file, copies.of(slice(row, row + 1))), parts)
