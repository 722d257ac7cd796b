"""What a client needs from a kind of storage. `services/` has one for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..volume import Entry

# Gives the memory for a reply of so many bytes, and allows the time that they take.
Room = Callable[[int], memoryview]


class Fetched(NamedTuple):
    data: Any  # A buffer of bytes. It is short only if the object ends before the range does.
    size: int | None = None  # The whole object's, if the reply tells.
    version: str = ""


class Page(NamedTuple):
    """A part of a listing."""

    files: list[Entry]  # Their paths are relative to the folder, with forward slashes.
    token: Any = None  # What the next page is asked for with, if there is one.


class Service(ABC):
    """One is made in each process that reads. Its methods run on the event loop.

    Each call is one attempt. It raises a StatusError or any ordinary exception, and the client
    sets its time limit, repeats it and words the failure.
    """

    concurrency = 64
    page_bytes = 0  # A page of a listing may take as long as a read of this size.

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:  # noqa: B027
        """`url` is the first that will be read, and `options` are the `storage_options`.

        They are the client's own dict, so what is added to it reaches other processes too.
        """

    @abstractmethod
    async def look(self, url: str) -> Entry:
        """The object as it is now."""

    @abstractmethod
    async def fetch(self, url: str, span: range | None, room: Room) -> Fetched:
        """The bytes of a span that is not empty, or the whole object."""

    async def page(self, url: str, deep: bool, token: Any) -> Page | None:
        """Some of a folder's files, from the first if `token` is None. None if it cannot list."""
        return None

    async def close(self) -> None:  # noqa: B027
        pass
