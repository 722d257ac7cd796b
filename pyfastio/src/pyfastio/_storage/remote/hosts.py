"""The volumes of a source whose files may lie anywhere, and which of them get the user's options.

A table can name any host, so credentials and headers go only to those that the user has named.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._base.errors import DataError, UsageError
from ..._base.origins import BUCKETS, origin_of
from ..._base.urls import WEB, protocol_of
from ..local_volume import LOCAL
from ..volume import Volume
from .volume import RemoteVolume


class Hosts:
    def __init__(
        self,
        named: Iterable[str],
        options: Mapping[str, Any] | None,
        disk_cache: str | os.PathLike[str] | None,
        disk_cache_size: int | None,
    ) -> None:
        """`named` are the URLs that the user gave. `options` may be a dict of them by protocol."""
        named = list(named)
        self._origins = set(map(origin_of, named))
        protocols, options = set(map(protocol_of, named)), dict(options or {})
        # A chained URL's options go by protocol too, and fsspec shares those out itself.
        chained = any("::" in origin and "[" not in origin for origin in self._origins)
        if not options or (options.keys() <= {*protocols, *BUCKETS, *WEB} and not chained):
            self._options = options
        elif len(protocols) == 1:
            self._options = dict.fromkeys(protocols, options)
        else:
            each = ", ".join(f"{protocol!r}: {{...}}" for protocol in sorted(protocols))
            raise UsageError(
                f"the URLs have several protocols, so say which the storage_options are for, as "
                f"in storage_options={{{each}}}"
            )
        self._cache = disk_cache, disk_cache_size
        self._volumes: dict[tuple[str, bool], RemoteVolume] = {}
        self._closed = False
        self.disk_cache = self._remote(named[0]).disk_cache

    def _remote(self, url: str) -> RemoteVolume:
        protocol, origin = protocol_of(url), origin_of(url)
        trusted = protocol in BUCKETS or origin in self._origins
        key = protocol if protocol in WEB else origin, trusted  # One client serves the whole web.
        if key not in self._volumes:
            options = self._options.get(protocol) if trusted else None
            made = RemoteVolume(url, options, *self._cache)
            if self._volumes.setdefault(key, made) is not made or self._closed:
                made.close()  # Another thread was quicker.
        return self._volumes[key]

    def volume(self, path: str) -> Volume:
        return self._remote(path) if protocol_of(path) else LOCAL

    def contents(self, url: str) -> bytes:
        """All of one file, such as a table."""
        (whole,) = self.volume(url).read_whole([url])
        if isinstance(whole, DataError):
            raise whole
        return bytes(whole.data)

    def close(self) -> None:
        self._closed = True
        for volume in list(self._volumes.values()):
            volume.close()
