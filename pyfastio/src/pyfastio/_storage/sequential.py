"""Reading a remote store from end to end, a sample at a time."""

import threading
from collections import OrderedDict

import numpy as np

from .._data.contents import Contents
from .._native import NativeError, ffi
from .store import Layer, Parts, Store, check_ranges, check_rows, row_ranges
from .whole_files import ListedStore

_WINDOW_SIZE = 4 << 20
_WINDOWS = 8
_FILES_AT_ONCE, _BYTES_AT_ONCE = 64, 16 << 20


class ScanningStore(Layer):
    """Serves small reads out of the last few large ones."""

    def __init__(self, inner: Store) -> None:
        super().__init__(inner)
        self._ends = inner.starts + inner.sizes
        self._windows: OrderedDict[int, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["ScanningStore"], tuple[Store]]:
        return type(self), (self.inner,)

    def _from(self, offset: int) -> np.ndarray:
        """The bytes from `offset` to the end of its window."""
        file = int(self.starts.searchsorted(offset, "right")) - 1
        start = offset - (offset - int(self.starts[file])) % _WINDOW_SIZE
        with self._lock:
            if start not in self._windows:
                size = max(min(_WINDOW_SIZE, int(self._ends[file]) - start), 0)
                self._windows[start] = self.inner.read_bytes(start, size)
                if len(self._windows) > _WINDOWS:
                    self._windows.popitem(last=False)
            self._windows.move_to_end(start)
            return self._windows[start][offset - start :]

    def _fill(self, ranges: np.ndarray) -> None:
        for offset, size, dest in ranges.tolist():
            while size:
                if not len(data := self._from(offset)[:size]):
                    raise NativeError("it lies beyond the end of the object")
                ffi.memmove(ffi.cast("char *", dest), data, len(data))
                offset, size, dest = offset + len(data), size - len(data), dest + len(data)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        try:
            self._fill(ranges)
            check_ranges(ranges, checksums)
        except NativeError:
            self.inner.read(ranges, checksums)  # which tries again, and finds out the cause

    def read_rows(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        try:
            self._fill(row_ranges(offsets, rows))
            check_rows(rows, seeds)
        except NativeError:
            self.inner.read_rows(offsets, seeds, rows)


class ScanningFiles(Layer):
    """Fetches whole files together with their neighbours, side by side."""

    def __init__(self, inner: Store) -> None:
        super().__init__(inner)
        assert isinstance(base := inner.base, ListedStore)
        self._files = base
        some = base.parts(0, np.arange(min(base.file_count, _FILES_AT_ONCE)))
        typical_size = int(base.needed(some).sizes.max(initial=1))
        self._width = min(_BYTES_AT_ONCE // typical_size + 1, _FILES_AT_ONCE)
        self._groups: OrderedDict[int, Contents | None] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["ScanningFiles"], tuple[Store]]:
        return type(self), (self.inner,)

    def _group(self, first: int) -> Contents | None:
        """It is None if one of its files is bad."""
        with self._lock:
            if first not in self._groups:
                files = np.arange(first, min(first + self._width, self._files.file_count))
                try:
                    self._groups[first] = self.inner.fetch(self._files.parts(0, files))
                except NativeError:
                    self._groups[first] = None
                if len(self._groups) > _WINDOWS:
                    self._groups.popitem(last=False)
            self._groups.move_to_end(first)
            return self._groups[first]

    def fetch(self, parts: Parts) -> Contents:
        found = Contents(np.empty_like(parts.sizes), np.empty_like(parts.sizes), [])
        for row, file in enumerate(self._files.files_of(parts.offsets).tolist()):
            place = file % self._width
            if (group := self._group(file - place)) is None:
                return self.inner.fetch(parts)
            found.addresses[row], found.sizes[row] = group.addresses[place], group.sizes[place]
            found.owners.append(group.owners)
        return found
