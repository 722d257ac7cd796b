"""Where a manifest and its files lie: on this machine, at URLs, or some of each."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from ..._base.errors import DataError, UsageError
from ..._base.origins import origin_of
from ..._base.paths import absolute
from ..._base.urls import folder_of, is_url, protocol_of, title_of
from ..._storage.whole_files import FileList, ListedStore
from ..._system.file import AnyPath
from ..finding import Access
from ..roots import RemoteRoot, Root, hosts_of
from .suffixes import KALDI_LISTS

if TYPE_CHECKING:
    from ..._storage.remote.hosts import Hosts

# Others, such as file://, would let a stranger's table read this machine's files.
_FROM_ANY_TABLE = ("http", "https", "s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "hf")


class Places:
    def __init__(self, path: AnyPath, root: AnyPath | None, access: Access) -> None:
        self._access, self._named = access, [url for url in (path, root) if is_url(url)]
        self._hosts: Hosts | None = hosts_of(self._named, access) if self._named else None
        self.title = title_of(path) if is_url(path) else absolute(path)
        self.contents = None  # Of a manifest at a URL.
        if self._hosts and is_url(path):
            if self.title.rpartition("/")[2] in set(KALDI_LISTS) - {"text"}:
                raise UsageError(
                    f"Kaldi's lists are not read from {self.title}; download their folder, and "
                    "pass the URL of the sounds as root="
                )
            self.contents = self._hosts.contents(path)
        if root is None:
            root = folder_of(path) if is_url(path) else os.path.dirname(self.title)
        if self._hosts and is_url(root):
            self.root: Root = RemoteRoot(root, self._hosts)
        else:
            self.root = Root(absolute(root))

    def _hosts_for(self, urls: Collection[str]) -> "Hosts":
        """`urls` has one for each server that the table names."""
        if self._hosts is None:
            protocols = set(map(protocol_of, urls))
            if self._access.storage_options and len(urls) > len(protocols):
                first, second = sorted(map(origin_of, urls))[:2]
                raise UsageError(
                    f"{self.title} names several hosts, such as {first} and {second}, and "
                    "storage_options may hold secrets; pass the URL of the one that they are for "
                    "as root="
                )
            return hosts_of(urls, self._access)
        known = {*_FROM_ANY_TABLE, *map(protocol_of, self._named)}
        for url in urls if self.contents is not None else ():
            if protocol_of(url) not in known:
                raise DataError(
                    f"cannot open {self.title}: a table at a URL may not name "
                    f"{title_of(url)!r:.200}; if you trust it, download it"
                )
        return self._hosts

    def store(self, lists: Sequence[FileList], urls: Collection[str]) -> ListedStore:
        """The store of the table's files. `urls` are as in `_hosts_for`."""
        if urls:
            root = RemoteRoot(next(iter(urls)), self._hosts_for(urls))
            return root.store(self.title, lists)
        if self._hosts is None and self._access != Access():
            raise UsageError(
                "storage_options, disk_cache and disk_cache_size are for URLs; a column of URLs is "
                "fetched only if `fields` declares it, as in {'url': fio.fields.Image}"
            )
        if self._hosts and not (self.root.remote and lists):
            self._hosts.close()
            return Root("").store(self.title, lists)
        return self.root.store(self.title, lists)
