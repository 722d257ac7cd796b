"""Packed files and sets in object storage."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError, UsageError
from ..._native import NativeError, lib
from ..._sources.packed import layout
from ..._sources.packed.file import PackedFile
from ..._sources.packed.set import FileSet, ShardedSet, check_present
from ..._sources.packed.set_index import MANIFEST, SetIndex, check_manifest_size
from ..spans import Spans
from ..store import Store, check_blocks, check_ranges, check_rows, row_ranges
from .client import Client, MissingError, joined, title_of
from .disk_cache import DiskCache, Stretch

_SPARE = 64 << 10


class RemoteStore(FileSet):
    """Bytes are checked against what was opened, so a changed object cannot give wrong data.

    All that remains to do is to tell that from damage, and say so.
    """

    remote = True

    def __init__(
        self,
        client: Client,
        url: str,
        objects: Sequence[tuple[str, int]],
        cache: DiskCache | None,
    ) -> None:
        """`objects` are URLs with their sizes."""
        super().__init__(title_of(url), [size for _, size in objects])
        self._client = client
        self._objects = objects
        self._cache = cache
        self._digests: Sequence[int] = ()
        self._spare = _SPARE
        self._changed: list[str] = []  # shared with the views

    def single(self, number: int) -> Store:
        # Without the cache: this is for checking what the server has.
        return RemoteStore(self._client, self._objects[number][0], [self._objects[number]], None)

    def pin(self, digests: Sequence[int]) -> None:
        self._digests = digests

    def sparing(self, spare: int) -> Store:
        view = copy.copy(self)
        view._spare = spare
        return view

    def _check_object(self, number: int) -> None:
        url, size = self._objects[number]
        same = self._client.size(url) == size
        if same and self._digests:
            (ending,) = self._client.read([(url, size - layout.ENDING_SIZE, size)])
            same = layout.SUMMARY.unpack_from(ending)[-1] == self._digests[number]
        if not same:
            self._changed.append(f"{title_of(url)} has changed since it was opened")
            raise DataError(self._changed[0])

    def check_unchanged(self) -> None:
        if len(self._objects) == 1:
            self._check_object(0)

    def _download(self, stretches: Sequence[Stretch]) -> list[bytes]:
        requests = [(self._objects[number][0], start, end) for number, start, end in stretches]
        try:
            return self._client.read(requests)
        except DataError as error:
            # An object that has shrunk answers with too few bytes, or with status 416.
            if "416" in str(error) or "instead of" in str(error):
                for number in dict.fromkeys(stretch.number for stretch in stretches):
                    self._check_object(number)
            raise

    def _fetch(self, spans: Sequence[tuple[int, int]], fresh: bool = False) -> Sequence[Any]:
        if self._changed:
            raise DataError(self._changed[0])
        stretches = []
        for start, end in spans:
            number = int(self.starts.searchsorted(start, "right")) - 1
            base = int(self.starts[number])
            stretches.append(Stretch(number, start - base, end - base))
        if self._cache is None or not self._digests:
            return self._download(stretches)
        return self._cache.read(stretches, self._digests, self.sizes, self._download, fresh)

    def _fill(self, ranges: np.ndarray, fresh: bool) -> None:
        offsets, sizes = ranges["offset"], ranges["size"]
        files = self.starts.searchsorted(offsets, "right") - 1
        beyond = offsets + sizes > (self.starts + self.sizes)[files]
        if beyond.any():
            cause = "it lies beyond the end of the object"
            raise NativeError(cause, lib.FASTIO_ERROR_END_OF_FILE, int(beyond.argmax()))
        if (wanted := sizes > 0).any():
            spans = Spans.covering(offsets[wanted], sizes[wanted], self.starts, self._spare)
            spans.fill(ranges, self._fetch(spans.pairs(), fresh))

    def _read_checked(self, ranges: np.ndarray, check: Callable[[], None]) -> None:
        self._fill(ranges, fresh=False)
        try:
            check()
        except NativeError:
            # The damage may have come from the network, and may since lie in the disk cache.
            self._fill(ranges, fresh=True)
            try:
                check()
            except NativeError as error:
                offset = ranges["offset"][error.item]
                self._check_object(int(self.starts.searchsorted(offset, "right")) - 1)
                raise

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        self._read_checked(ranges, lambda: check_ranges(ranges, checksums))

    def read_rows_at(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        self._read_checked(row_ranges(offsets, rows), lambda: check_rows(rows, seeds))

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        self._read_checked(ranges, lambda: check_blocks(ranges, checksums, seeds))

    def read_bytes(self, offset: int, size: int) -> np.ndarray:
        data = self._fetch([(offset, offset + size)])[0] if size else b""
        return np.frombuffer(data, np.uint8)

    def close(self) -> None:
        self._client.close()


def _open_set(client: Client, url: str, size: int, cache: DiskCache | None) -> ShardedSet:
    title = title_of(url)
    if size <= 0:
        raise DataError(f"cannot open {title}: its {MANIFEST} has {size} bytes")
    check_manifest_size(size, title)
    manifest = SetIndex.from_json(client.read([(joined(url, MANIFEST), 0, size)])[0], title)
    if (found := client.sizes_in(url, len(manifest.shards))) is not None:
        check_present(title, manifest.shards, [found.get(shard.name) for shard in manifest.shards])
    objects = [(joined(url, shard.name), shard.size) for shard in manifest.shards]
    return ShardedSet(RemoteStore(client, url, objects, cache), manifest)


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
    url = url.replace(f"/{MANIFEST}", "/")
    try:
        size = client.size(url)
    except DataError as error:
        # A web server answers for a folder with a refusal, or with a page that has no ranges.
        if not (isinstance(error, MissingError) or "range requests" in str(error)):
            raise
        try:
            manifest_size = client.size(joined(url, MANIFEST))
        except MissingError:
            raise DataError(str(error)) from None
        return _open_set(client, url, manifest_size, cache)
    return PackedFile(RemoteStore(client, url, [(url, size)], cache))
