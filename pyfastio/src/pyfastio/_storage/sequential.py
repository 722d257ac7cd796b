"""Reading a remote store from end to end, a sample at a time."""

import threading
from collections import OrderedDict

import numpy as np

from .._native import NativeError, ffi
from .store import Layer, Store, check_ranges, check_rows, row_ranges

_WINDOW_SIZE = 4 << 20
_WINDOWS = 8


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
