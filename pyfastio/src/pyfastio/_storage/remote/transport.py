"""Sending one GET with aiohttp, and giving a redirection's target only what aiohttp would."""

import inspect
import re
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
from yarl import URL

from ..._base.errors import DataError
from .failures import BadReplyError, is_busy

# aiohttp leaves out these headers, and these options of a request, when it is sent to another host.
_SECRET_HEADERS = "authorization", "cookie", "proxy-authorization"
_SECRET_OPTIONS = "auth", "cookies"
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_PARTS = re.compile(r"([^/?#]*//[^/?#]*)([^?#]*)\??([^#]*)")


class Address(NamedTuple):
    """Where a GET goes, and what it must carry."""

    url: URL
    headers: Mapping[str, str] = {}
    home: bool = True  # Whether this host may see the user's credentials.


def _escaped(text: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), "%/?:@!$&'()*+,;=[]|{}^`\\")


def exact_url(text: str) -> URL:
    """Escapes only what cannot be sent as it is, since a signature covers every byte."""
    if not (parts := _PARTS.match(text)):
        raise ValueError("it is not a web address")
    host, path, query = parts.groups()
    path = URL(host + path).raw_path if re.search(r"/\.\.?/", path) else _escaped(path)
    return URL(f"{URL(host)}{path}{'?' * bool(query)}{_escaped(query)}", encoded=True)


def _public(headers: Any) -> dict[str, str]:
    pairs = dict(headers or {}).items()
    return {name: value for name, value in pairs if name.lower() not in _SECRET_HEADERS}


def _merged(*all_headers: Any) -> dict[str, str]:
    """The last of two with one name counts, in any case."""
    pairs = (pair for headers in all_headers for pair in dict(headers or {}).items())
    return dict({name.lower(): (name, value) for name, value in pairs}.values())


class Transport:
    def __init__(
        self,
        session_options: Mapping[str, Any],
        request_options: Mapping[str, Any],
        make_session: Callable[..., Awaitable[Any] | Any] = aiohttp.ClientSession,
        proxies: Mapping[str, str] | None = None,
    ) -> None:
        """The options are aiohttp's. `proxies`, by scheme, replace those of the environment."""
        self._make_session, self._session_options = make_session, session_options
        public = {name: request_options[name] for name in request_options.keys() - _SECRET_OPTIONS}
        public["headers"] = _public(public.get("headers"))
        self._options = {True: request_options, False: public}
        self._sessions: dict[bool, Any] = {}  # For home, and for other hosts.
        chosen = "trust_env" in session_options or session_options.get("proxy")
        self._proxies = {} if chosen else proxies
        self._proxy_by_host: dict[tuple[str, str | None, int | None], str | None] = {}
        follows = request_options.get("allow_redirects", True)
        self.max_redirects: int = (request_options.get("max_redirects") or 10) if follows else 0

    async def open(self) -> None:
        home = self._make_session(**self._session_options)
        home = await home if inspect.isawaitable(home) else home
        self._sessions = {True: home, False: home}
        headers = dict(getattr(home, "headers", {}))
        if _public(headers) != headers:  # No request can leave out a header of its session.
            shared = "connector", "cookie_jar", "timeout", "trust_env"
            options = {**self._session_options, **{name: getattr(home, name) for name in shared}}
            options |= {"headers": _public(headers), "connector_owner": False}
            self._sessions[False] = aiohttp.ClientSession(**options)

    def _proxy_for(self, url: URL) -> str | None:
        """aiohttp's `trust_env` would look it up on another thread, for every request."""
        if (host := (url.scheme, url.host, url.port)) not in self._proxy_by_host:
            proxies = urllib.request.getproxies() if self._proxies is None else self._proxies
            proxy = proxies.get(url.scheme)
            if proxy and self._proxies is None:
                proxy = None if urllib.request.proxy_bypass(f"{url.host}:{url.port}") else proxy
            self._proxy_by_host[host] = proxy and (proxy if "://" in proxy else f"http://{proxy}")
        return self._proxy_by_host[host]

    async def get(
        self, address: Address, headers: Mapping[str, str], redirected: bool
    ) -> aiohttp.ClientResponse:
        """The reply, whose body is still to be read. The caller releases it."""
        options = {**self._options[address.home], "allow_redirects": False}
        options["raise_for_status"] = False
        options["headers"] = _merged(address.headers, options.get("headers"), headers)
        if redirected:
            options.pop("params", None)
        if not options.get("proxy") and (proxy := self._proxy_for(address.url)):
            options["proxy"] = proxy
        reply: aiohttp.ClientResponse
        try:
            reply = await self._sessions[address.home].get(address.url, **options)
        except aiohttp.ClientHttpProxyError as error:
            kind = BadReplyError if is_busy(error.status) else DataError
            raise kind(f"the proxy answers with HTTP status {error.status}") from None
        return reply

    def onward(self, first: Address, reply: aiohttp.ClientResponse) -> Address:
        """Where a redirection leads, among those that began at `first`."""
        location = reply.headers["Location"]
        if _PARTS.match(location) and not location.startswith("//"):
            url = exact_url(location)
        else:
            url = reply.url.join(URL(_escaped(location.partition("#")[0]), encoded=True))
        places = [(place.scheme, place.port) for place in (first.url, url)]
        same_place = places[0] == places[1] or places == [("http", 80), ("https", 443)]
        if same_place and url.host == first.url.host:
            if first.url.user and not url.user:
                url = url.with_user(first.url.user).with_password(first.url.password)
            return Address(url, first.headers)
        return Address(url, home=False)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
