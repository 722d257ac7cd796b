"""Remembering where requests for an object go, so that it is signed or redirected only once."""

import asyncio
import time
import weakref
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from aiohttp import ClientResponse

from ..._base.errors import DataError
from . import versions
from .failures import is_busy
from .transport import Address, Transport

_MOST_ROUTES = 20_000
_MOST_FAULTS = 3  # After so many in a row, the first host may know a better target.
_REDIRECTS = 301, 302, 303, 307, 308


@dataclass(slots=True)
class Route:
    first: Address
    last: Address
    until: float
    linked_version: str = ""  # What a host on the way said of the object, as the Hub does.
    etag: str = ""  # What the last host said at that time.
    faults: int = 0

    @property
    def redirected(self) -> bool:
        return self.last is not self.first


def _leads_on(reply: ClientResponse) -> bool:
    # A request to a bucket in another region has to be signed anew.
    elsewhere = "Location" in reply.headers and "x-amz-bucket-region" not in reply.headers
    return reply.status in _REDIRECTS and elsewhere


def _found_object(reply: ClientResponse) -> bool:
    return reply.status in (200, 206, 416)


def _etag(reply: ClientResponse) -> str:
    return versions.of_etag(reply.headers.get("ETag", ""))


class Routes:
    def __init__(
        self, transport: Transport, address: Callable[[str], Awaitable[Address]], lifetime: float
    ) -> None:
        """`address` says where the first request for a URL goes, for the next `lifetime` s."""
        self._transport, self._address, self._lifetime = transport, address, lifetime
        self._known = OrderedDict[str, Route]()
        self._turns = weakref.WeakValueDictionary[str, asyncio.Lock]()

    async def afresh(self, url: str, headers: Mapping[str, str]) -> tuple[ClientResponse, Route]:
        """Ask the first host, and follow it to the object."""
        first = await self._address(url)
        route = Route(first, first, time.monotonic() + self._lifetime)
        reply = await self._transport.get(first, headers, redirected=False)
        for hops in range(self._transport.max_redirects + 1):
            if not _leads_on(reply) or not self._transport.max_redirects:
                break
            async with reply:
                if hops == self._transport.max_redirects:
                    raise DataError(f"it is redirected over {hops} times")
                route.last = self._transport.onward(first, reply)
                route.linked_version = reply.headers.get("X-Linked-Etag", route.linked_version)
                await reply.content.read(4096)  # This keeps the connection fit for use.
            reply = await self._transport.get(route.last, headers, redirected=True)
        route.etag = _etag(reply)
        if _found_object(reply) and "Range" in headers:  # Whole objects are read only once.
            self._known[url] = route
            if len(self._known) > _MOST_ROUTES:
                self._known.popitem(last=False)
        return reply, route

    def _forget(self, url: str, route: Route) -> None:
        if self._known.get(url) is route:
            del self._known[url]

    def _remembered(self, url: str) -> Route | None:
        route = self._known.get(url)
        if route and (time.monotonic() > route.until or route.faults >= _MOST_FAULTS):
            self._forget(url, route)
            return None
        return route

    async def _along(self, route: Route, headers: Mapping[str, str]) -> ClientResponse | None:
        """The reply, or None if the route has expired."""
        try:
            reply = await self._transport.get(route.last, headers, route.redirected)
        except BaseException:  # A time-out comes as a cancellation.
            route.faults += 1
            raise
        route.faults = route.faults + 1 if reply.status >= 500 else 0
        outdated = route.linked_version and _etag(reply) != route.etag
        if is_busy(reply.status) or (_found_object(reply) and not outdated):
            return reply
        reply.release()
        return None

    async def get(self, url: str, headers: Mapping[str, str]) -> tuple[ClientResponse, Route]:
        """The reply from where the object was last found. One request finds it for all."""
        for _ in range(2):
            if not (route := self._remembered(url)):
                async with self._turns.setdefault(url, asyncio.Lock()):
                    if not (route := self._remembered(url)):
                        return await self.afresh(url, headers)
            if reply := await self._along(route, headers):
                return reply, route
            self._forget(url, route)
        return await self.afresh(url, headers)  # Its targets serve one request each.
