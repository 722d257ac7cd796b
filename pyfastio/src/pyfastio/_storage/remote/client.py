"""Looking at, listing and reading objects at URLs, with a limit on every wait."""

import asyncio
import concurrent.futures
import math
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..._base.errors import DataError, UsageError
from ..._base.urls import chain_of, joined, title_of
from ..volume import Entry, Request, Whole
from . import versions
from .failures import BadReplyError, ChangedError, MissingError
from .filesystems import event_loop
from .retries import Retries, Rules
from .service import Fetched, Service
from .services import service_for
from .waiting import nudge, side_by_side

_In = TypeVar("_In")
_T = TypeVar("_T")

ATTEMPTS = 8
FIRST_BACKOFF_SECONDS = 0.2  # It doubles, and each wait is drawn from its upper half.
TIMEOUT_SECONDS = 30.0  # For one attempt, and as much again for every 4 MiB.
GIVE_UP_SECONDS = 180.0  # No attempt starts later than this after the first.


def patience(size: int) -> float:
    return TIMEOUT_SECONDS * (1 + size / (4 << 20))


async def _keep_open(service: Service) -> None:
    """The loop holds the service, so a forked child never closes its parent's connections."""
    try:
        await asyncio.sleep(math.inf)
    finally:
        await service.close()


class _Connection:
    """A client's share of one process. Its coroutines run on fsspec's event loop."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.service = service_for(url, options)
        self.pid, self.loop = os.getpid(), event_loop()
        self.under_way: set[concurrent.futures.Future[Any]] = set()
        self._retries = Retries(self.service.concurrency)
        self._open = asyncio.run_coroutine_threadsafe(_keep_open(self.service), self.loop)

    def close(self) -> None:
        if self.pid == os.getpid():
            for future in [*self.under_way, self._open]:
                future.cancel()

    async def _patiently(
        self, url: str, size: int, request: Callable[[asyncio.Timeout], Awaitable[_T]]
    ) -> _T:
        async def attempt() -> _T:
            async with asyncio.timeout(patience(size)) as limit:
                return await request(limit)

        rules = Rules(ATTEMPTS, FIRST_BACKOFF_SECONDS, GIVE_UP_SECONDS)
        return await self._retries.run(url, attempt, rules)

    async def look(self, url: str) -> Entry:
        return versions.settled(await self._patiently(url, 0, lambda _: self.service.look(url)))

    async def entry(self, url: str) -> Entry | None:
        try:
            return await self.look(url)
        except MissingError as error:
            # The rights in a bucket may cover what a folder holds, and not its own name.
            if error.refused and not await self.listing(url, deep=False):
                raise
            return None

    async def listing(self, url: str, deep: bool) -> list[Entry] | None:
        files: list[Entry] = []
        token = None

        def ask(_: object) -> Awaitable[Any]:
            return self.service.page(url, deep, token)

        while True:
            try:
                page = await self._patiently(url, self.service.page_bytes, ask)
            except MissingError:
                if token is None:
                    return None
                raise
            if page is None:
                return None
            for name, size, version in page.files:
                if name and not name.endswith("/"):  # Those stand for folders.
                    files.append(versions.settled(Entry(joined(url, name), size, version)))
            if not (token := page.token):
                return files

    async def read(self, request: Request, into: Any) -> Any:
        file, start, end = request
        if start == end:
            return b""

        def room(size: int) -> memoryview:
            return memoryview(np.empty(size, np.uint8) if into is None else into).cast("B")[:size]

        async def ask(_: object) -> Fetched:
            fetched = await self.service.fetch(file.path, range(start, end), room)
            if len(fetched.data) != end - start and end <= (fetched.size or 0):
                raise BadReplyError(f"got {len(fetched.data)} bytes instead of {end - start}")
            return fetched

        for _ in range(3):  # What a reply says of the object may have been damaged on its way.
            data, size, version = await self._patiently(file.path, end - start, ask)
            if not versions.has_changed(file, size, version) and len(data) == end - start:
                return data
        if end > file.size and size in (None, file.size):
            raise DataError(f"cannot read {title_of(file.path)}: it ends before offset {end}")
        raise ChangedError.of(file.path)

    async def read_whole(self, url: str) -> Whole | DataError:
        def ask(limit: asyncio.Timeout) -> Awaitable[Fetched]:
            def room(size: int) -> memoryview:
                limit.reschedule(self.loop.time() + patience(size))
                return np.empty(size, np.uint8).data

            return self.service.fetch(url, None, room)

        try:
            data, _, version = await self._patiently(url, self.service.page_bytes, ask)
        except DataError as error:
            return error
        return Whole(data, versions.settled(Entry(url, len(data), version)).version)

    async def check_unchanged(self, file: Entry) -> None:
        for _ in range(3):
            _, size, version = await self.look(file.path)
            if not versions.has_changed(file, size, version):
                return
        raise ChangedError.of(file.path)


class Client:
    """Any thread may call its methods. It can be pickled, and works on after a fork."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        """It serves every URL of the same protocol as `url`."""
        self._arguments = url, dict(options)
        self._closed = False
        self._connections: dict[int, _Connection] = {}  # By process.
        self._locks: dict[int, threading.Lock] = {}
        self._connection()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def stands_in_for(self, other: "Client") -> bool:
        """Whether they have the same options, and were made for the same host or bucket."""
        (url, options), (other_url, other_options) = self._arguments, other._arguments
        same_host = url.split("/")[:3] == other_url.split("/")[:3]
        return same_host and chain_of(url) == chain_of(other_url) and options == other_options

    def _connection(self) -> _Connection:
        with self._locks.setdefault(pid := os.getpid(), threading.Lock()):
            if pid not in self._connections:
                self._connections[pid] = _Connection(*self._arguments)
                closing = weakref.finalize(self, self._connections[pid].close)
                closing.atexit = False  # type: ignore[misc]
            return self._connections[pid]

    def _each(
        self, work: Callable[[_Connection, _In], Awaitable[_T]], items: Sequence[_In]
    ) -> list[_T]:
        """Have the event loop work on the items side by side, and wait for it."""
        if not self._closed:
            connection = self._connection()
            width = connection.service.concurrency
            job = side_by_side(lambda item: work(connection, item), items, width)
            future = asyncio.run_coroutine_threadsafe(job, connection.loop)
            connection.under_way.add(future)
            try:
                while not self._closed:
                    try:
                        return future.result(0.5)  # On Windows, an endless wait ignores Ctrl-C.
                    except TimeoutError:
                        nudge(connection.loop)
                    except concurrent.futures.CancelledError:
                        break
            finally:
                future.cancel()
                connection.under_way.discard(future)
        raise UsageError(f"{title_of(self._arguments[0])} is closed")

    def read(self, requests: Sequence[Request], into: Sequence[Any] | None = None) -> list[Any]:
        """A buffer of bytes for each request. They are received `into` these, if any are given."""
        pairs = list(zip(requests, [None] * len(requests) if into is None else into, strict=True))
        return self._each(lambda connection, pair: connection.read(*pair), pairs)

    def read_whole(self, urls: Sequence[str]) -> list[Whole | DataError]:
        """For each object all its bytes, or the DataError that kept it from coming."""
        return self._each(_Connection.read_whole, urls)

    def size(self, url: str) -> int:
        return self._each(_Connection.look, [url])[0].size

    def entries(self, urls: Sequence[str]) -> list[Entry | None]:
        """Each object's size and version, or None if it is missing or is a folder."""
        return self._each(_Connection.entry, urls)

    def listing(self, url: str, deep: bool = False) -> list[Entry] | None:
        """The objects in a folder, if they may be listed. Their URLs begin with the folder's."""
        return self._each(lambda connection, url: connection.listing(url, deep), [url])[0]

    def check_unchanged(self, file: Entry) -> None:
        self._each(_Connection.check_unchanged, [file])

    def close(self) -> None:
        self._closed = True
        for connection in list(self._connections.values()):
            connection.close()
