"""The one HTTP path. A service that is built on it only says how an object is asked for."""

import asyncio
import math
import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from aiohttp import ClientResponse

from ..._base.errors import DataError
from ..volume import Entry
from . import versions
from .failures import BadReplyError, NoRangesError, StatusError
from .routes import Route, Routes
from .service import Fetched, Room, Service
from .transport import Address, Transport

_CONTENT_RANGE = re.compile(r"bytes[ =](?:([0-9]+)-([0-9]+)|\*)/(?:([0-9]+)|\*)")
_FOLDER_TYPES = "application/x-directory", "httpd/unix-directory"
_LONGEST_REFUSAL = 8 << 10


def _asking_for(span: range | None) -> dict[str, str]:
    headers = {"Accept-Encoding": "identity"}  # A server that compresses ignores the range.
    return headers | {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else headers


async def _receive(reply: ClientResponse, data: memoryview) -> memoryview:
    """Fill `data` as the body arrives, so that no second copy of it builds up."""
    done = 0
    while chunk := await reply.content.readany():
        if done + len(chunk) > len(data):
            raise BadReplyError("the reply is longer than it says")
        data[done : done + len(chunk)] = chunk
        done += len(chunk)
    if done < len(data):
        raise BadReplyError(f"the reply broke off after {done} of {len(data)} bytes")
    return data


def _length(reply: ClientResponse) -> int | None:
    """That of the body as we get it, if it is known beforehand."""
    plain = reply.headers.get("Content-Encoding", "identity") == "identity"
    return reply.content_length if plain else None


def _extent(reply: ClientResponse, span: range) -> tuple[int, int | None]:
    """How many bytes of the span a reply holds, and the size of the object."""
    if reply.status == 200:
        size = _length(reply)
        if size is None or size > span.stop or (size and span.start):
            raise NoRangesError("the server does not support range requests")
        return size, size
    found = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", "").strip())
    size = int(found[3]) if found and found[3] else None
    if reply.status == 416 or size == 0:
        return 0, size if span.start else 0
    end = min(span.stop, size or span.stop)
    if not (found and found[1] and (int(found[1]), int(found[2]) + 1) == (span.start, end)):
        raise BadReplyError("the server sent another range than was asked for")
    return end - span.start, size


class HttpService(Service):
    lifetime = math.inf  # The seconds for which an address holds, unless it is refused sooner.

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._opening = asyncio.Lock()
        self._transport: Transport | None = None
        self._routes: Routes | None = None

    @abstractmethod
    async def address(self, url: str) -> Address:
        """Where a GET for the object goes. Its headers are not sent on to another host."""

    async def transport(self) -> Transport:
        return Transport({}, {})

    def version(self, headers: Mapping[str, str]) -> str:
        """The object's version, as a listing would give it."""
        return versions.of_etag(headers.get("ETag", "")) or headers.get("Last-Modified", "")

    def reason(self, body: bytes) -> str:
        """What the body of a refusal says."""
        return ""

    async def _connected(self) -> tuple[Transport, Routes]:
        if not self._routes:
            async with self._opening:
                if not self._routes:
                    self._transport = await self.transport()
                    await self._transport.open()
                    self._routes = Routes(self._transport, self.address, self.lifetime)
        assert self._transport
        return self._transport, self._routes

    async def _check_status(self, reply: ClientResponse, *accepted: int) -> None:
        if reply.status not in accepted:
            body = b""
            while len(body) < _LONGEST_REFUSAL and (chunk := await reply.content.readany()):
                body += chunk
            raise StatusError(reply.status, reply.headers, self.reason(body))

    async def document(self, address: Address) -> bytes:
        """The body of a reply that is no object, such as a page of a listing."""
        transport, _ = await self._connected()
        async with await transport.get(address, _asking_for(None), redirected=False) as reply:
            await self._check_status(reply, 200)
            return await reply.read()

    def _version_along(self, route: Route, reply: ClientResponse) -> str:
        if route.linked_version:
            return versions.of_etag(route.linked_version)
        version, url = self.version(reply.headers), route.last.url
        return version if route.last.home else versions.on_mirror(version, f"{url.host}:{url.port}")

    async def _taken(
        self, reply: ClientResponse, route: Route, span: range | None, room: Room
    ) -> Fetched:
        async with reply:
            await self._check_status(reply, *(200, 206, 416) if span else (200,))
            index_page = reply.content_type == "text/html" and reply.url.path.endswith("/")
            if index_page or (reply.content_type in _FOLDER_TYPES and reply.status != 206):
                raise IsADirectoryError
            if span:
                count, size = _extent(reply, span)
                data = await _receive(reply, room(count)) if count else b""
                return Fetched(data, size, self._version_along(route, reply) if count else "")
            length = _length(reply)
            whole = await (_receive(reply, room(length)) if length else reply.read())
            return Fetched(whole, len(whole), self._version_along(route, reply))

    async def look(self, url: str) -> Entry:
        """It asks for one byte, since a signed URL allows no HEAD."""
        _, routes = await self._connected()
        span = range(1)
        reply, route = await routes.afresh(url, _asking_for(span))
        _, size, version = await self._taken(reply, route, span, lambda n: memoryview(bytearray(n)))
        if size is None:
            raise DataError("the server does not tell its size")
        return Entry(url, size, version)

    async def fetch(self, url: str, span: range | None, room: Room) -> Fetched:
        _, routes = await self._connected()
        reply, route = await (routes.get if span else routes.afresh)(url, _asking_for(span))
        return await self._taken(reply, route, span, room)

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
