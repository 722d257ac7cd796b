"""Many objects at URLs, each of which is one part, as in a folder."""

import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, DataError, among_rows, map_rows
from ..._base.side_by_side import map_rows_side_by_side
from ..._base.urls import (
    WEB,
    folder_of,
    is_url,
    plain_path,
    protocol_of,
    split_url,
    title_of,
    url_in,
)
from ..._data.contents import Contents
from ..._data.stretches import LongFile
from ..._native import NativeError
from ..._system.checksum import checksum
from ..long_files import on_disk
from ..store import Parts, Store
from ..volume import Entry, Volume, Whole
from ..whole_files import FileList, ListedStore
from .failures import MissingError
from .file_cache import FileCache
from .hosts import Hosts
from .long_files import HEAD_SIZE, AtUrl

_FILES_PER_LISTING = 16  # For fewer, it is as cheap to ask after each.
_LISTINGS_AT_ONCE = 16
_FILES_AT_ONCE = 1 << 14
_LONG_FILES_KEPT = 2048
_WITNESSES = 4
_UNKNOWN = -1  # A size.


def _hash(*texts: str) -> int:
    return checksum(ascii(texts).encode()) or 1


def _stamp(size: int, version: str) -> int:
    """It is zero if nothing would tell that the file had changed."""
    return _hash(str(size), version) if version else 0


def _folders_to_list(urls: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Few listings that show these objects, and whether each must be deep."""
    by_bucket = defaultdict(list)
    for url in urls:
        if protocol_of(url) not in ("", *WEB):
            place, archive = split_url(url) if "::" in url else (url, "")
            protocol, _, path = place.partition("://")
            by_bucket[protocol, path.partition("/")[0] * (not archive), archive].append(path)
    for (protocol, _, archive), paths in by_bucket.items():
        folders = {path.rpartition("/")[0] for path in paths}
        if len(paths) >= _FILES_PER_LISTING * len(folders):
            yield from ((f"{protocol}://{folder}{archive}", False) for folder in folders)
        elif len(paths) >= _FILES_PER_LISTING:
            top = posixpath.dirname(os.path.commonprefix([f"{folder}/" for folder in folders]))
            yield f"{protocol}://{top}{archive}", True


class RemoteFiles(ListedStore):
    """A list whose root is "" holds whole URLs, and perhaps some paths of this machine.

    The caches go by each file's stamp, which stands for its size and version. Those come from
    listings, or else from the first request for the file, and last as long as the source does.
    """

    remote = True

    def __init__(
        self, name: str, lists: Sequence[FileList], hosts: Hosts, listed: Iterable[Entry] = ()
    ) -> None:
        """`listed` has the files that have just been seen, if any have."""
        super().__init__(name, lists)
        self._lists, self._hosts = lists, hosts
        self._sizes = np.full(self._count, _UNKNOWN, np.int64)
        self._stamps = np.zeros(self._count, np.uint64)
        self._pinned: dict[str, Entry] = {}  # Those that are read in pieces must stay as they were.
        self._long_files: dict[str, LongFile] = {}
        self._cache = None
        if hosts.disk_cache and self._count:
            self._cache = FileCache(hosts.disk_cache, _hash(name, self._key(0)), self._count)
        if listed or self._cache:
            urls = list(map(self._path, range(self._count)))
            self._note_listed(urls, listed or self._listings(urls))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_long_files": {}}

    def _place(self, file: int) -> tuple[str, str]:
        """A file's root and name."""
        number = int(self._firsts.searchsorted(file, "right")) - 1
        files = self._lists[number]
        return files.root, files.name(file - int(self._firsts[number]))

    def _path(self, file: int) -> str:
        root, name = self._place(file)
        return name and (url_in(root, name) if is_url(root) else os.path.join(root, name))

    def in_folder(self, name: str) -> tuple[Volume, str] | None:
        if not self._count or not (first := self._path(0)):
            return None
        folder = self._place(0)[0] or (folder_of if is_url(first) else os.path.dirname)(first)
        path = url_in(folder, name) if is_url(folder) else os.path.join(folder, name)
        return self._hosts.volume(path), path

    def _key(self, file: int) -> str:
        """A root's query is a signature, which changes. A file's own may be what names it."""
        root, name = self._place(file)
        return f"{title_of(root).rstrip('/')}/{name}"

    def _each(self, method: Callable[[Volume], Any], urls: Sequence[str]) -> list[Any]:
        """Call a method that takes many URLs, on each volume with its own."""
        places = defaultdict(list)
        for place, url in enumerate(urls):
            places[self._hosts.volume(url)].append(place)
        results = [None] * len(urls)
        for volume, own in places.items():
            for place, result in zip(own, method(volume)([urls[p] for p in own]), strict=True):
                results[place] = result
        return results

    def _refuses_all(self, url: str) -> bool:
        """A server may refuse a missing file as it does an expired key, so others are tried."""
        volume, step = self._hosts.volume(url), self._count // _WITNESSES + 1
        others = {self._path(file) for file in range(0, self._count, step)} - {url, ""}
        others = {other for other in others if self._hosts.volume(other) is volume}
        for other in sorted(others):
            with suppress(MissingError):
                volume.entries([other])
                return False
        return bool(others)

    def _is_its_own_fault(self, url: str, error: DataError) -> bool:
        if isinstance(error, MissingError):
            return not (error.refused and self._refuses_all(url))
        return not is_url(url)

    def _entries(self, urls: Sequence[str]) -> list[Entry | None]:
        """A file that is refused counts as missing, unless all are."""
        try:
            return self._each(lambda volume: volume.entries, urls)
        except MissingError as error:
            if half := len(urls) // 2:
                return self._entries(urls[:half]) + self._entries(urls[half:])
            if not self._is_its_own_fault(urls[0], error):
                raise
            return [None]

    def _listings(self, urls: Sequence[str]) -> Iterator[Entry]:
        def listing(folder: tuple[str, bool]) -> list[Entry]:
            return self._hosts.volume(folder[0]).files_in(*folder) or []

        pool = ThreadPoolExecutor(_LISTINGS_AT_ONCE, "fastio-survey")
        try:
            for entries in pool.map(listing, _folders_to_list(urls)):
                yield from entries
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _note(self, file: int, size: int, version: str) -> None:
        self._stamps[file] = _stamp(size, version)
        self._sizes[file] = size

    def _note_listed(self, urls: Sequence[str], listed: Iterable[Entry]) -> None:
        by_url = {entry.path: entry for entry in listed}
        for file, url in enumerate(urls):
            if entry := by_url.get(url):
                self._note(file, entry.size, entry.version)

    def _look_at(self, files: Sequence[int]) -> None:
        """Ask after those of the files that nothing is known of."""
        by_url = defaultdict(list)
        for file in files:
            if self._sizes[file] == _UNKNOWN and (url := self._path(file)):
                by_url[url].append(file)
        for same, entry in zip(by_url.values(), self._entries(list(by_url)), strict=True):
            for file in same if entry else ():
                self._note(file, entry.size, entry.version)  # type: ignore[union-attr]

    def _cached(self, files: list[int]) -> dict[int, Any]:
        """The bytes of those that the disk cache has as they are now."""
        if not self._cache:
            return {}
        found = {file: own for file in files if (own := self._cache.load(_hash(self._key(file))))}
        self._look_at(list(found))
        return {file: data for file, (data, stamp) in found.items() if stamp == self._stamps[file]}

    def _download(self, files: list[int]) -> dict[int, Any]:
        """For each file its bytes, or what is wrong with it. An outage is raised."""
        urls, found = list(map(self._path, files)), {}
        results: list[Whole | DataError] = self._each(lambda volume: volume.read_whole, urls)
        for file, url, whole in zip(files, urls, results, strict=True):
            if isinstance(whole, DataError):
                if not self._is_its_own_fault(url, whole):
                    raise whole
                found[file] = whole
                continue
            found[file] = whole.data
            self._note(file, len(whole.data), whole.version)
            self._typical_size = (7 * self._typical_size + len(whole.data)) // 8
            if self._cache and whole.version and is_url(url):
                stamp = _stamp(len(whole.data), whole.version)
                self._cache.save(_hash(self._key(file)), stamp, whole.data)
        return found

    def fetch(self, parts: Parts) -> Contents:
        files = self.files_of(parts.offsets).tolist()
        found = self._cached(distinct := list(dict.fromkeys(files)))
        found |= self._download([file for file in distinct if file not in found])
        for item, file in enumerate(files):
            if isinstance(found[file], DataError):
                raise NativeError(str(found[file]), item=item)
        return Contents.of_bytes([found[file] for file in files])

    def opened(self, parts: Parts) -> list[tuple[Entry, Store]]:
        """Each file as it was first opened, and a store for its pieces. Raises RowError."""
        urls = list(map(self._path, self.files_of(parts.offsets).tolist()))
        new = [url for url in dict.fromkeys(urls) if url not in self._pinned]
        self._pinned |= {entry.path: entry for entry in self._entries(new) if entry}

        def opened(url: str) -> tuple[Entry, Store]:
            if (entry := self._pinned.get(url)) is None:
                raise BadValueError(f"cannot read {plain_path(url)}: there is no such object")
            return entry, self._hosts.volume(url).store(url, [entry])

        return map_rows(opened, urls)

    def _open_long_file(self, url: str, part: Parts) -> LongFile:
        if not is_url(url):
            return on_disk(url)
        ((entry, store),) = self.opened(part)
        head = store.read_bytes(0, min(HEAD_SIZE, entry.size)).tobytes()
        if len(self._long_files) >= _LONG_FILES_KEPT:
            self._long_files = {}
        # With no version, what another opening has learnt of the file may be out of date.
        file = AtUrl(store, head, entry if entry.version else object())
        return self._long_files.setdefault(url, file)

    def long_files(self, parts: Parts) -> list[LongFile]:
        urls, kept = list(map(self._path, self.files_of(parts.offsets).tolist())), self._long_files
        firsts = {url: row for row, url in reversed(list(enumerate(urls))) if url not in kept}
        rows = sorted(firsts.values())
        with among_rows(rows):
            new = map_rows_side_by_side(
                lambda row: self._open_long_file(urls[row], parts.of(slice(row, row + 1))), rows
            )
        opened = dict(zip(map(urls.__getitem__, rows), new, strict=True))
        return [opened.get(url) or kept[url] for url in urls]

    def needed(self, parts: Parts) -> Parts:
        """A file that has not been seen is taken to be like those that have."""
        sizes = self._sizes[self.files_of(parts.offsets)]
        seen = sizes != _UNKNOWN
        sizes[~seen] = sizes[seen].mean() if seen.any() else self._typical_size
        return Parts(parts.offsets, np.where(parts.sizes > 0, np.maximum(sizes, 1), 0))

    def survey(self) -> tuple[bytes, np.ndarray]:
        files = range(self._count)
        urls = list(map(self._path, files))
        self._sizes[:], self._stamps[:] = _UNKNOWN, 0
        self._note_listed(urls, self._listings(urls))
        for start in files[::_FILES_AT_ONCE]:
            self._look_at(files[start : start + _FILES_AT_ONCE])
        sizes, digest = np.maximum(self._sizes, 0), hashlib.sha256(self._stamps.data)
        digest.update(ascii(list(map(self._key, files))).encode())
        if (sizes * (self._stamps == 0)).any():  # Another loader's copy could be out of date.
            digest.update(os.urandom(16))
        return digest.digest(), sizes

    def close(self) -> None:
        self._hosts.close()
