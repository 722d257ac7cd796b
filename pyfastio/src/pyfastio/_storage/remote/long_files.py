"""An object at a URL as a file, for a decoder that seeks in it and reads a little."""

from collections.abc import Hashable
from typing import BinaryIO, NamedTuple

from ..._base.seekable import Seekable
from ..store import Store

HEAD_SIZE = 16 << 10  # It holds the header of most files.
_FIRST_WINDOW, _LARGEST_WINDOW = 64 << 10, 4 << 20


class _Windowed(Seekable):
    """Each request is twice the last for as long as the reader goes straight on."""

    def __init__(self, store: Store, head: bytes) -> None:
        super().__init__(store.size)
        self._store, self._head = store, head
        self._start, self._window = 0, head

    def _bytes_at(self, offset: int, size: int) -> bytes:
        if offset + size <= len(self._head):
            return self._head[offset : offset + size]
        end = self._start + len(self._window)
        if offset < self._start or offset + size > end:
            goes_on = self._start <= offset <= end
            kept = self._window[offset - self._start :] if goes_on else b""
            ahead = min(2 * len(self._window), _LARGEST_WINDOW) if goes_on else 0
            first = offset + len(kept)
            length = min(max(size - len(kept), ahead, _FIRST_WINDOW), self._size - first)
            self._start = offset
            self._window = kept + self._store.read_bytes(first, length).tobytes()
        return self._window[offset - self._start : offset - self._start + size]


class AtUrl(NamedTuple):
    store: Store  # of this file alone
    head: bytes
    key: Hashable
    path: None = None
    remote: bool = True

    def open(self) -> BinaryIO:
        return _Windowed(self.store, self.head).as_file()
