"""Range reads through fsspec, with a limit on every wait."""

import asyncio
import concurrent.futures
import os
import random
import re
import threading
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from ..._base.errors import DataError, UsageError, describe_exception
from .direct import RENEW_SECONDS, DirectReader, is_busy

_T = TypeVar("_T")

ATTEMPTS = 8
FIRST_BACKOFF_SECONDS = 0.2  # it doubles, and each wait is drawn from its upper half
TIMEOUT_SECONDS = 30.0  # for one attempt, and as much again for every 4 MiB
GIVE_UP_SECONDS = 180.0  # no attempt starts later than this after the first
CONCURRENCY = 32
_DIRECT_FROM = 128 << 10
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}


class MissingError(DataError):
    """There is no such object, or no right to know."""


class NoRangesError(DataError):
    """The server answers a request for a range with a whole page."""


class ShortObjectError(DataError):
    """The object ends before the range does, as when it has shrunk."""


_STATUS_ERRORS: dict[int | None, type[DataError]] = {403: MissingError, 416: ShortObjectError}


def title_of(url: str) -> str:
    """The URL without what may be secret: a password, or the signature in a query."""
    return re.sub(r"(?<=://)[^/]*@", "", url.partition("?")[0])


def joined(url: str, name: str) -> str:
    folder, mark, query = url.partition("?")
    return f"{folder.rstrip('/')}/{name}{mark}{query}"


def _status(error: BaseException | None) -> int | None:
    """The HTTP status, wherever aiohttp, gcsfs or botocore has put it."""
    status = None
    while error is not None:
        if type(error).__module__ == "aiohttp.http_exceptions":
            return None  # a reply that broke off, which aiohttp calls status 400
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            found = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            found = getattr(error, "status", None) or getattr(error, "code", None)
        if isinstance(found, int) and 400 <= found < 600:
            status = status or found
        error = error.__cause__
    return status


def _may_pass(error: Exception) -> bool:
    if status := _status(error):
        return is_busy(status)
    lasting = NoRangesError, FileNotFoundError, PermissionError, ValueError, TypeError
    return not isinstance(error, lasting) and "Credential" not in type(error).__name__


def _filesystem(protocol: str, options: Mapping[str, Any]) -> Any:
    try:
        import fsspec

        kind = fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        extra = _EXTRAS.get(protocol, "remote")
        raise UsageError(f"{protocol}:// needs `pip install fastio[{extra}]`: {error}") from None
    except ValueError:
        kind = None
    if kind is None or not kind.async_impl:
        raise UsageError(f"cannot read {protocol}:// URLs; use s3://, gs://, https:// or a path")
    settings = {**fsspec.config.conf.get(protocol, {}), **options}
    if _EXTRAS.get(protocol) == "s3":
        # botocore's own retries would multiply ours, and its pool has only ten connections.
        ours = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 2 * CONCURRENCY}
        if not settings.get("anon"):  # or it would sign URLs in a way that S3 has given up
            ours["signature_version"] = "s3v4"
        settings["config_kwargs"] = {**ours, **settings.get("config_kwargs", {})}
    filesystem = kind(**{**settings, "skip_instance_cache": True, "use_listings_cache": False})
    if _EXTRAS.get(protocol) == "s3":
        filesystem.retries = 1
    return filesystem


def _is_plain(url: str, filesystem: Any) -> bool:
    """Whether the user has asked for nothing that a bare GET would leave out."""
    protocol, options = url.partition("://")[0].lower(), dict(filesystem.storage_options)
    options.pop("use_listings_cache", None)
    if protocol in ("http", "https"):
        return not options and title_of(url) == url.partition("?")[0]
    if _EXTRAS.get(protocol) != "s3":
        return False
    client, config = options.pop("client_kwargs", None) or {}, options.pop("config_kwargs")
    known = {"key", "secret", "token", "anon", "profile", "endpoint_url", "cache_regions"}
    known |= {"region_name", "retries", "max_pool_connections", "signature_version", "proxies"}
    proxies = config.get("proxies", urllib.request.getproxies().keys() - {"no"})
    return known.issuperset([*options, *client, *config]) and not proxies


def _patience(size: int) -> float:
    return TIMEOUT_SECONDS * (1 + size / (4 << 20))


class Client:
    """Requests run on fsspec's event loop, and any thread may wait for them."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._arguments = url, dict(options)
        self._protocol = url.partition("://")[0].lower()
        self.can_list = self._protocol not in ("http", "https")
        self._closed = False
        self._connect()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def _connect(self) -> None:
        self._filesystem = _filesystem(self._protocol, self._arguments[1])
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._under_way: set[concurrent.futures.Future[Any]] = set()
        self._pid = os.getpid()
        self._direct = None
        if _is_plain(self._arguments[0], self._filesystem):
            bundle = os.environ.get("AWS_CA_BUNDLE") or os.environ.get("REQUESTS_CA_BUNDLE")
            self._direct = DirectReader(self._signed, bundle) if self.can_list else DirectReader()

    def _signed(self, url: str) -> str:
        request = partial(self._filesystem._url, url, expires=3 * RENEW_SECONDS)
        return str(self._wait(lambda: self._patiently(url, 0, request)))

    async def _patiently(self, url: str, size: int, request: Callable[[], Awaitable[_T]]) -> _T:
        limit, began = _patience(size), time.monotonic()
        attempts = 0
        while True:
            attempts += 1
            try:
                async with self._slots, asyncio.timeout(limit):
                    return await request()
            except Exception as error:
                late = time.monotonic() - began > GIVE_UP_SECONDS
                if attempts >= ATTEMPTS or late or not _may_pass(error):
                    raise self._failure(url, error, attempts) from None
            await asyncio.sleep(FIRST_BACKOFF_SECONDS * 2 ** (attempts - 2) * (1 + random.random()))

    def _failure(self, url: str, error: Exception, attempts: int) -> DataError:
        status, title = _status(error), title_of(url)
        if status == 404 or (isinstance(error, FileNotFoundError) and not status):
            return MissingError(f"cannot read {title}: there is no such object")
        cause = describe_exception(error).replace(url, title)
        if isinstance(error, DataError):
            cause = str(error)
        elif isinstance(error, TimeoutError):
            cause = "the server did not answer in time"
        elif status:
            cause = f"HTTP status {status}" + (f" ({cause})" if self.can_list else "")
        tries = f" in {attempts} attempts" if attempts > 1 else ""
        kind = _STATUS_ERRORS.get(status, DataError)
        if isinstance(error, DataError):
            kind = type(error)
        return kind(f"cannot read {title}{tries}: {cause}")

    def _wait(self, start: Callable[[], Awaitable[_T]]) -> _T:
        if self._pid != os.getpid():  # the event loop stayed with the parent
            self._connect()

        async def run() -> _T:
            return await start()

        future = asyncio.run_coroutine_threadsafe(run(), self._filesystem.loop)
        self._under_way.add(future)
        try:
            # On Windows, a wait without a timeout ignores Ctrl-C.
            while not self._closed:
                try:
                    return future.result(0.5)
                except (TimeoutError, concurrent.futures.CancelledError):
                    continue
            raise UsageError(f"{title_of(self._arguments[0])} is closed")
        finally:
            future.cancel()
            self._under_way.discard(future)

    async def _get(self, url: str, start: int, end: int, sizes: list[int] | None = None) -> bytes:
        async def check(response: Any) -> None:
            if response.status == 200:  # before the whole object is downloaded
                response.close()
                raise NoRangesError("the server does not support range requests")
            if response.status == 206 and sizes is not None:
                sizes.append(int(response.headers.get("Content-Range", "").rpartition("/")[2]))

        hook = {} if self.can_list else {"raise_for_status": check}
        data: bytes = await self._filesystem._cat_file(url, start=start, end=end, **hook)
        if len(data) != end - start:
            raise ShortObjectError(
                f"got {len(data)} bytes instead of {end - start} at offset {start}"
            )
        return data

    def read(self, requests: Sequence[tuple[str, int, int]]) -> list[Any]:
        """The bytes from `start` to `end` of each `(url, start, end)`, fetched side by side."""
        if len(requests) == 1 and self._direct and self._pid == os.getpid():
            url, start, end = requests[0]
            # Only our own threads: on Windows, Ctrl-C does not end a wait on a socket.
            if end - start >= _DIRECT_FROM and threading.current_thread().daemon:
                data = self._direct.read(url, start, end, _patience(end - start))
                if data is not None:
                    return [data.data]
        results = [b""] * len(requests)
        queue = iter(enumerate(requests))

        async def work() -> None:
            for place, (url, start, end) in queue:
                request = partial(self._get, url, start, end)
                results[place] = await self._patiently(url, end - start, request)

        async def read_all() -> None:
            workers = [asyncio.ensure_future(work()) for _ in requests[:CONCURRENCY]]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()

        self._wait(work if len(requests) == 1 else read_all)
        return results

    def size(self, url: str) -> int:
        async def ask() -> int:
            if self.can_list:
                about = await self._filesystem._info(url)
                if about["type"] != "file":
                    raise FileNotFoundError(url)
                return int(about["size"])
            sizes: list[int] = []  # by a GET, since a signed URL allows no HEAD
            await self._get(url, 0, 1, sizes)
            return sizes[0]

        return self._wait(lambda: self._patiently(url, 0, ask))

    def sizes_in(self, url: str, expected: int) -> dict[str, int] | None:
        """The objects in a folder, if they may be listed."""
        if not self.can_list:
            return None
        request = partial(self._filesystem._ls, url, detail=True)
        try:
            entries = self._wait(lambda: self._patiently(url, expected << 10, request))
        except MissingError:
            return None
        return {entry["name"].rpartition("/")[2]: entry["size"] for entry in entries}

    def close(self) -> None:
        self._closed = True
        if self._pid == os.getpid():
            for future in list(self._under_way):
                future.cancel()
            if self._direct:
                self._direct.close()
