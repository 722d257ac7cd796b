"""What packing needs from the place that it writes to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from ..._sources.packed.set_index import Shard


class Destination(ABC):
    """A single file, or the folder of a set. A `name` is a path in that, with forward slashes.

    It can be pickled for the workers that write shards.
    """

    title: str
    scratch: str  # A local folder with room for large files.

    @abstractmethod
    def single_file(self, overwrite: bool) -> AbstractContextManager[str]:
        """A local path for an AtomicFile. What that publishes is in place when the block ends."""

    @abstractmethod
    def file(self, name: str) -> AbstractContextManager[str]:
        """`single_file` for a file of the set, which replaces any other of that name."""

    @abstractmethod
    def names(self) -> list[str] | None:
        """What the folder holds, which is nothing if it is missing. None if it is a file."""

    @abstractmethod
    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """The length of each of these files of the set, or None if it is missing."""

    @abstractmethod
    def shard(self, name: str) -> Shard | None:
        """What the ending of that file says of it. None if it is missing or cut short."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A small file's contents, if it exists."""

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Keep a note. A kill may leave it cut short."""

    @abstractmethod
    def remove(self, names: Sequence[str]) -> None:
        """Tidy up, as far as that is possible."""

    @abstractmethod
    def reserved(self) -> AbstractContextManager[None]:
        """Mark the folder as unfinished, and keep other writers from spoiling the block's work."""

    @abstractmethod
    def remove_mark(self) -> None:
        """Remove what `reserved` made, with the notes in it."""

    def hurry(self) -> None:  # noqa: B027
        """The pack has failed, so what is left to do is not worth a second attempt."""

    @abstractmethod
    def share(self, data: bytes) -> Callable[[], bytes]:
        """A function that can be pickled, and gives the data to a worker."""
