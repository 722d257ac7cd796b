"""Any other file system of fsspec's, through the blocking calls that all of them have."""

import contextlib
import datetime
import errno
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.core import strip_protocol

from ...._base.urls import chain_of, split_url
from ...volume import Entry
from .. import versions
from ..failures import StatusError
from ..filesystems import filesystem_class, filesystem_of
from ..service import Fetched, Page, Room, Service
from ..waiting import in_thread

_T = TypeVar("_T")

# Where file systems keep what changes with a file, from the most telling.
_VERSION_KEYS = (
    *("generation", "ETag", "etag", "sha", "md5", "CRC"),
    *("mtime", "LastModified", "last_modified", "modificationTime", "modified", "created"),
)
_ONE_CONNECTION = "ftp", "sftp", "ssh"


def _status_in(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, where the usual clients keep it."""
    if error is None or type(error).__name__ == "ClientPayloadError":  # aiohttp calls that 400.
        return None
    for status in (getattr(error, name, None) for name in ("status", "status_code", "code")):
        if isinstance(status, int) and 400 <= status < 600:
            return status
    return _status_in(error.__cause__)


def _entry(path: str, about: Mapping[str, Any]) -> Entry:
    version = next((about[key] for key in _VERSION_KEYS if about.get(key)), "")
    if isinstance(version, datetime.datetime):  # A listing may give the same date as a number.
        version = version.timestamp()
    if about.get("size") is None:
        raise ValueError("its file system does not tell its size")
    return Entry(path, int(about["size"]), versions.of_etag(str(version)))


def _look(filesystem: Any, path: str) -> Entry:
    filesystem.invalidate_cache(path)
    try:
        about = filesystem.info(path)
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows allows no wildcard in a name.
            raise FileNotFoundError from None
        raise
    if about["type"] == "directory":
        raise IsADirectoryError
    return _entry(path, about)


def _fetch(filesystem: Any, path: str, span: range | None) -> Fetched:
    data = filesystem.cat_file(path, **{"start": span.start, "end": span.stop} if span else {})
    _, size, version = _look(filesystem, path)  # Afterwards, so that no change can slip through.
    return Fetched(data, size, version)


def _page(filesystem: Any, root: str, deep: bool, folders: list[str] | None) -> Page | None:
    """One folder's files. `find` would pass over a subfolder that cannot be listed."""
    folder, *waiting = folders or [root]
    filesystem.invalidate_cache(folder)
    try:
        listed = filesystem.ls(folder, detail=True)
    except NotImplementedError:
        return None
    files, start = [], len(root.strip("/"))
    for about in listed:
        if (name := about["name"].strip("/")) == folder.strip("/"):
            continue
        if about["type"] not in ("file", "directory"):  # It may be a link to either.
            about = filesystem.info(about["name"])
        if about["type"] != "directory":
            files.append(_entry(name[start:].lstrip("/"), about))
        elif deep:
            waiting.append(about["name"])
    return Page(files, waiting or None)


class AnyFileSystem(Service):
    concurrency = 32
    page_bytes = 64 << 20

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._options = options
        self._filesystems: dict[tuple[str, str], Any] = {}
        self._connecting = threading.Lock()
        self._turn: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        kinds = [filesystem_class(protocol) for protocol in chain_of(url)]
        archive = any(issubclass(kind, AbstractArchiveFileSystem) for kind in kinds)
        # These share a position in a file, a cache or a connection among all their callers.
        if archive or len(kinds) > 1 or chain_of(url)[0] in _ONE_CONNECTION:
            self.concurrency, self._turn = 1, threading.Lock()

    def _resolved(self, url: str) -> tuple[Any, str]:
        """A file system is made once for each host or archive, as that can take long."""
        place, archive = split_url(url)
        if not archive.startswith("::"):
            place, archive = url, ""
        layers, mark, path = place.partition("://")
        layers, _, protocol = layers.rpartition("::")
        place = protocol + mark + path
        key = layers, archive or path.partition("/")[0]
        with self._connecting:
            if key not in self._filesystems:
                self._filesystems[key] = filesystem_of(url, self._options)[0]
            filesystem = self._filesystems[key]
        return filesystem, strip_protocol(place)

    async def _call(self, work: Callable[..., _T], url: str, *arguments: Any) -> _T:
        def call() -> _T:
            with self._turn:
                return work(*self._resolved(url), *arguments)

        try:
            return await in_thread(call)
        except Exception as error:
            if status := _status_in(error):
                raise StatusError(status, {}) from None
            raise

    async def look(self, url: str) -> Entry:
        return (await self._call(_look, url))._replace(path=url)

    async def fetch(self, url: str, span: range | None, room: Room) -> Fetched:
        fetched = await self._call(_fetch, url, span)
        if span is None or len(fetched.data) != len(span):
            return fetched
        (data := room(len(span)))[:] = fetched.data
        return fetched._replace(data=data)

    async def page(self, url: str, deep: bool, token: Any) -> Page | None:
        return await self._call(_page, url, deep, token)

    async def close(self) -> None:
        self._filesystems = {}  # An archive closes its file once it is dropped.
