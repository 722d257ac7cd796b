"""A volume is where a source's files lie: on this machine's file systems, or behind URLs.

A source that finds, opens and stores its files through one works in both places. A path is absolute
on this machine, and a whole URL elsewhere.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

from .._base.errors import DataError
from .._base.urls import title_of
from .store import Store


class Entry(NamedTuple):
    """A file, as it was when it was looked at."""

    path: str
    size: int
    version: str = ""  # It changes when the file does. It is empty if nothing tells.


class Request(NamedTuple):
    """The bytes from `start` to `end` of a file."""

    file: Entry
    start: int
    end: int


class Whole(NamedTuple):
    """All the bytes of a file, and the version that they belong to."""

    data: Any
    version: str = ""


class Readable(Protocol):
    """An open file, such as a `fio.File`."""

    @property
    def size(self) -> int: ...
    def pread_into(self, buffer: Any, offset: int) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...


class Volume(ABC):
    """Any thread may call its methods, which raise DataError. It can be pickled."""

    remote: bool

    @abstractmethod
    def entries(self, paths: Sequence[str]) -> list[Entry | None]:
        """Look at many files side by side. One that is missing, or is a folder, gives None."""

    def entry(self, path: str) -> Entry:
        if (found := self.entries([path])[0]) is None:
            raise DataError(f"cannot open {title_of(path)}: there is no such file")
        return found

    def optional(self, path: str) -> Entry | None:
        """A file that need not exist. A server may refuse it in any way, but a fault is raised."""
        return self.entries([path])[0]

    @abstractmethod
    def files_in(self, folder: str, deep: bool = False) -> list[Entry] | None:
        """A folder's files, in any order, with those of its subfolders if `deep`.

        The result is None if it cannot be listed, and None or empty if there is no such folder.
        """

    @abstractmethod
    def matches(self, path: str) -> list[Entry] | None:
        """The files that a glob matches, in any order. None if `path` is no glob."""

    @abstractmethod
    def read(self, requests: Sequence[Request]) -> list[Any]:
        """A buffer of bytes for each request, read side by side. None comes back short."""

    @abstractmethod
    def read_whole(self, paths: Sequence[str]) -> list[Whole | DataError]:
        """Files of any size, read side by side, or else what kept each from being read."""

    @abstractmethod
    def open(self, file: Entry) -> Readable:
        """A file to be read from its start to its end."""

    @abstractmethod
    def store(self, name: str, files: Sequence[Entry]) -> Store:
        """A store of these files. It has no checksums, until its source says that it has."""

    def close(self) -> None:  # noqa: B027
        """End its connections, and those of its stores."""
