"""Opening a packed file or a set at a URL."""

import os
from collections.abc import Mapping
from typing import Any

from ..._base.errors import DataError, UsageError
from ..._storage.remote.client import Client, MissingError, NoRangesError, joined, title_of
from ..._storage.remote.disk_cache import DiskCache
from ..._storage.remote.store import RemoteStore
from ..._storage.store import Store
from .file import PackedFile
from .layout import ENDING_SIZE, SUMMARY
from .set import ShardedSet, check_present
from .set_index import SET_INDEX, SetIndex, check_index_size


def _digest_of(file: Store) -> int:
    ending = file.read_bytes(file.size - ENDING_SIZE, ENDING_SIZE)
    return int(SUMMARY.unpack_from(ending.data)[-1])


def _open_set(client: Client, url: str, size: int, cache: DiskCache | None) -> ShardedSet:
    title = title_of(url)
    if size <= 0:
        raise DataError(f"cannot open {title}: its {SET_INDEX} has {size} bytes")
    check_index_size(size, title)
    index = SetIndex.from_json(client.read([(joined(url, SET_INDEX), 0, size)])[0], title)
    if (found := client.sizes_in(url, len(index.shards))) is not None:
        check_present(title, index.shards, [found.get(shard.name) for shard in index.shards])
    objects = [(joined(url, shard.name), shard.size) for shard in index.shards]
    return ShardedSet(RemoteStore(client, url, objects, cache, _digest_of), index)


def open_url(
    url: str,
    options: Mapping[str, Any],
    disk_cache: str | os.PathLike[str] | None,
    disk_cache_size: int | None,
) -> PackedFile:
    cache = None
    if disk_cache is not None and disk_cache_size is not None:
        cache = DiskCache(disk_cache, disk_cache_size)
    elif (disk_cache, disk_cache_size) != (None, None):
        raise UsageError("disk_cache, a folder, and disk_cache_size, its limit, go together")
    client = Client(url, options)
    url = url.replace(f"/{SET_INDEX}", "/")
    try:
        size = client.size(url)
    except (MissingError, NoRangesError) as error:
        # A web server answers for a folder with a refusal, or with a page that has no ranges.
        try:
            index_size = client.size(joined(url, SET_INDEX))
        except MissingError:
            raise DataError(str(error)) from None
        return _open_set(client, url, index_size, cache)
    return PackedFile(RemoteStore(client, url, [(url, size)], cache, _digest_of))
