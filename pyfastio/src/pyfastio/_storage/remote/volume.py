"""Objects behind URLs, as a volume."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.errors import DataError, UsageError
from ..._base.urls import split_url, title_of
from ..._system.checksum import checksum
from ..store import Store
from ..streamed import Streamed
from ..volume import Entry, Request, Volume, Whole
from .client import Client
from .disk_cache import DiskCache
from .failures import RefusedError
from .store import RemoteStore

_WILDCARD = re.compile(r"[*\[]")  # A question mark begins a query.
_BEFORE_PATH = re.compile(r".*?://(?:[^/]*\[[0-9a-fA-F]*:[^/]*)?")  # An IPv6 address has brackets.


def _glob_as_regex(pattern: str) -> re.Pattern[str]:
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    tokens = re.findall(r"\*\*/?|\*|\[!?[^\]/]+\]|.", pattern)
    classes = {token: token.replace("[!", "[^") for token in tokens if token[0] == "[" != token}
    return re.compile("".join((meanings | classes).get(t) or re.escape(t) for t in tokens))


class RemoteVolume(Volume):
    remote = True

    def __init__(
        self,
        url: str,
        options: Mapping[str, Any] | None,
        disk_cache: str | os.PathLike[str] | None,
        disk_cache_size: int | None,
    ) -> None:
        """It serves every URL of the same protocol as `url`."""
        self.disk_cache = None
        if disk_cache is not None and disk_cache_size is not None:
            self.disk_cache = DiskCache(disk_cache, disk_cache_size)
        elif (disk_cache, disk_cache_size) != (None, None):
            raise UsageError("disk_cache, a folder, and disk_cache_size, its limit, go together")
        self.client = Client(url, options or {})

    def entries(self, paths: Sequence[str]) -> list[Entry | None]:
        return self.client.entries(paths)

    def optional(self, path: str) -> Entry | None:
        try:
            return super().optional(path)
        except RefusedError:
            return None

    def files_in(self, folder: str, deep: bool = False) -> list[Entry] | None:
        return self.client.listing(folder, deep)

    def matches(self, path: str) -> list[Entry] | None:
        pattern, query = split_url(path)
        if not (wildcard := _WILDCARD.search(pattern, len(_BEFORE_PATH.findall(pattern)[0]))):
            return None
        folder = pattern[: pattern.rindex("/", 0, wildcard.start()) + 1]
        rest = pattern[len(folder) :]
        if (files := self.files_in(folder + query, "/" in rest or "**" in rest)) is None:
            raise DataError(
                f"cannot match {title_of(path)}, as its folder cannot be listed; name the files "
                "in a list, or with braces as in {000..127}"
            )
        fits = _glob_as_regex(rest).fullmatch
        return [file for file in files if fits(split_url(file.path)[0], len(folder))]

    def read(self, requests: Sequence[Request]) -> list[Any]:
        return self.client.read(requests)

    def read_whole(self, paths: Sequence[str]) -> list[Whole | DataError]:
        return self.client.read_whole(paths)

    def open(self, file: Entry) -> Streamed:
        return Streamed(RemoteStore(self.client, file.path, [file], None))

    def store(self, name: str, files: Sequence[Entry]) -> Store:
        store = RemoteStore(self.client, name, files, self.disk_cache)
        store.checksummed = False
        if all(file.version for file in files):
            stamps = (ascii((title_of(path), size, version)) for path, size, version in files)
            store.digests = [checksum(stamp.encode()) for stamp in stamps]
        return store

    def close(self) -> None:
        self.client.close()
