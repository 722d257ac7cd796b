"""A file object over bytes that are got by their place, for libraries that read files."""

import io
from abc import abstractmethod
from typing import Any, BinaryIO, cast


class Seekable(io.RawIOBase):
    """Every read is complete, unless the end comes first."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    @abstractmethod
    def _bytes_at(self, offset: int, size: int) -> bytes:
        """These bytes, which are at least one and lie inside the file."""

    def as_file(self) -> BinaryIO:
        return cast(BinaryIO, self)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = min(self._size if size < 0 else size, self._size - self._position)
        data = self._bytes_at(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
