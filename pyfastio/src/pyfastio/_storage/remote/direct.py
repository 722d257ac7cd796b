"""A short cut for large range reads: one plain GET, received straight into its array.

fsspec's clients copy a reply several times and sign every request, which costs over half of what
decoding those bytes does. Even http.client, which parses headers as e-mail, shows in a profile.
Only the expected form of reply is understood here. Whatever goes wrong, the caller reads through
fsspec instead, so retries and errors have one home.
"""

import contextlib
import re
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

import numpy as np

from ..._system.platform import await_bytes

# Less than the 15 minutes by which botocore renews temporary credentials early.
RENEW_SECONDS = 300
_REST_SECONDS = 60
_PORTS = {"http": 80, "https": 443}
_LONGEST_HEAD = 8 << 10
_AWAIT_SECONDS = 0.1
_TLS_RECORD = 16 << 10
_UNSAFE = re.compile(r"[\x00-\x20\x7f]")
_HEADER = re.compile(rb"\r\n([\w-]+):[ \t]*([^\r]*)")


def is_busy(status: int) -> bool:
    """Whether this HTTP status may pass if the request is made again."""
    return status in (408, 429) or status >= 500


class _RefusedError(Exception):
    """The server wants something that a plain GET lacks."""


class DirectReader:
    """Fetches ranges by plain GET requests, from any thread."""

    def __init__(self, locate: Callable[[str], str] = str, ca_bundle: str | None = None) -> None:
        """`locate` gives an HTTP URL that needs no further credentials."""
        self._locate = locate
        self._ca_bundle = ca_bundle
        self._located: dict[str, tuple[SplitResult, float]] = {}
        self._idle = defaultdict[tuple[str, str], list[socket.socket]](list)
        self._busy: set[socket.socket] = set()
        self._resting_until = 0.0
        self._closed = False

    def read(self, url: str, start: int, end: int, seconds: float) -> np.ndarray | None:
        """The bytes, or None if they did not all come in about that time."""
        if self._closed or time.monotonic() < self._resting_until:
            return None
        try:
            return self._get(self._place_of(url), start, end, seconds)
        except (ConnectionError, ssl.SSLEOFError):
            pass
        except (_RefusedError, OSError, ValueError):
            # The next read would fare no better: a redirection, say, or no route but a proxy.
            self._resting_until = time.monotonic() + _REST_SECONDS
            self._located = {}
        return None

    def _place_of(self, url: str) -> SplitResult:
        place, until = self._located.get(url, (None, 0.0))
        if place is None or time.monotonic() > until:
            try:
                place = urlsplit(self._locate(url))
            except Exception as error:
                raise _RefusedError from error
            if place.scheme not in _PORTS or "@" in place.netloc or _UNSAFE.search(place.geturl()):
                raise _RefusedError
            self._located[url] = place, time.monotonic() + RENEW_SECONDS
        return place

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._ca_bundle)

    def _connection(self, place: SplitResult, seconds: float) -> socket.socket:
        with contextlib.suppress(IndexError):
            return self._idle[place[:2]].pop()
        trust = self._trust if place.scheme == "https" else None
        port = place.port or _PORTS[place.scheme]
        connection = socket.create_connection((place.hostname, port), seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return (
            trust.wrap_socket(connection, server_hostname=place.hostname) if trust else connection
        )

    def _get(self, place: SplitResult, start: int, end: int, seconds: float) -> np.ndarray:
        connection, deadline = self._connection(place, seconds), time.monotonic() + seconds
        reusable = False
        try:
            self._busy.add(connection)
            if self._closed:
                raise ConnectionError("the reader was closed")
            connection.sendall(_request(place, start, end))
            data, reusable = _reply(connection, start, end, deadline)
        finally:
            self._busy.discard(connection)
            if reusable:
                self._idle[place[:2]].append(connection)
            if self._closed or not reusable:
                connection.close()
        return data

    def close(self) -> None:
        """Close the connections, which wakes the threads that are waiting for a server."""
        self._closed = True
        for waiting in list(self._busy):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(waiting, socket.SHUT_RDWR)
        for connections in list(self._idle.values()):
            for connection in list(connections):
                connection.close()


def _request(place: SplitResult, start: int, end: int) -> bytes:
    target = (place.path or "/") + (f"?{place.query}" if place.query else "")
    host = place.netloc.removesuffix(f":{_PORTS[place.scheme]}")  # as it is signed
    lines = f"GET {target} HTTP/1.1", f"Host: {host}", f"Range: bytes={start}-{end - 1}"
    return "\r\n".join([*lines, "Accept-Encoding: identity", "", ""]).encode("ascii")


def _receive(connection: socket.socket, room: memoryview, deadline: float) -> int:
    if time.monotonic() > deadline:
        raise TimeoutError
    if not (count := connection.recv_into(room)):
        raise ConnectionError("the reply broke off")
    return count


def _head(connection: socket.socket, deadline: float) -> tuple[bytes, bytes]:
    """The reply's head in lower case, and as much of its body as came with it."""
    received, size = bytearray(_LONGEST_HEAD), 0
    while (blank := received.find(b"\r\n\r\n", 0, size)) < 0:
        if size == len(received):
            raise _RefusedError
        size += _receive(connection, memoryview(received)[size:], deadline)
    return bytes(received[:blank]).lower(), bytes(received[blank + 4 : size])


def _reply(
    connection: socket.socket, start: int, end: int, deadline: float
) -> tuple[np.ndarray, bool]:
    """The range, and whether the connection can take another request."""
    head, begun = _head(connection, deadline)
    version, status = head.split(maxsplit=2)[:2]
    if is_busy(int(status)):
        raise ConnectionError("the server is busy")
    headers = dict(reversed(_HEADER.findall(head)))  # of two with one name, the first counts
    if (
        not version.startswith(b"http/1.")
        or status != b"206"
        or not headers.get(b"content-range", b"").startswith(b"bytes %d-%d/" % (start, end - 1))
        or headers.get(b"content-length") != b"%d" % (end - start)
        or b"transfer-encoding" in headers
        or len(begun) > end - start
    ):
        raise _RefusedError
    data = np.empty(end - start, np.uint8)
    data.data[: len(begun)] = begun
    rest = data.data[len(begun) :]
    # Waking for every packet would keep taking the GIL, and a core, from those who decode.
    already_taken = _TLS_RECORD if isinstance(connection, ssl.SSLSocket) else 0
    if len(rest) > already_taken:
        await_bytes(connection, len(rest) - already_taken, _AWAIT_SECONDS)
    while rest:
        rest = rest[_receive(connection, rest, deadline) :]
    return data, version == b"http/1.1" and b"close" not in headers.get(b"connection", b"")
