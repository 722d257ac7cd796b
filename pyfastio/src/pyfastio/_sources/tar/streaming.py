"""Ways to read a tar from its start to its end."""

import io
from collections.abc import Callable, Sequence
from typing import Any, Self

from ..._storage.store import Store
from ..._storage.streamed import Streamed
from ..._storage.volume import Entry, Readable


class Metered:
    """Tells a progress bar how far the reads have come."""

    def __init__(self, file: Readable, advance: Callable[[int], object]) -> None:
        self._file, self._advance, self.size, self._reached = file, advance, file.size, 0

    def pread_into(self, buffer: Any, offset: int) -> int:
        count = self._file.pread_into(buffer, offset)
        self._advance(max(offset + count - self._reached, 0))
        self._reached = max(offset + count, self._reached)
        return count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """The file is not its own to close."""


class Through:
    """Opens files by way of their store, whose disk cache then keeps what is read."""

    def __init__(self, store: Store, files: Sequence[Entry]) -> None:
        self._store, self._numbers = store, {file: number for number, file in enumerate(files)}

    def open(self, file: Entry) -> Readable:
        return Streamed(self._store, self._numbers[file])


class Stream(io.RawIOBase):
    """A file as Python's decompressors take it."""

    def __init__(self, file: Readable) -> None:
        self._file, self._offset = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.pread_into(buffer, self._offset)
        self._offset += count
        return count
