"""Objects at URLs, as a store."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._base.urls import title_of
from ..._data.contents import Contents
from ..._native import NativeError, address, lib
from ..._system.buffers import scratch
from ..spans import Spans
from ..store import Parts, Store, check_blocks, check_ranges, check_rows, row_ranges
from ..volume import Entry, Request
from . import DOWNLOADS
from .client import Client
from .disk_cache import DiskCache, Stretch
from .failures import ChangedError

_SPARE = 64 << 10


class RemoteStore(Store):
    """Bytes are checked against what was opened, so a changed object cannot give wrong data.

    All that remains to do is to tell that from damage, and say so.
    """

    remote = True
    _distrusts_cache = False

    def __init__(
        self,
        client: Client,
        url: str,
        objects: Sequence[Entry],
        cache: DiskCache | None,
        digest_of: Callable[[Store], int] | None = None,
    ) -> None:
        """`digest_of` reads an object's digest as it is now, if its format has one."""
        self._lay_out(title_of(url), [file.size for file in objects])
        self._client = client
        self._objects = objects
        self._cache = cache
        self._digest_of = digest_of
        self._spare = _SPARE
        self._changed: list[str] = []  # shared with the views

    def single(self, number: int) -> Store:
        """A store of one object. It has no cache, as it is for checking what the server has."""
        file = self._objects[number]
        return RemoteStore(self._client, file.path, [file], None, self._digest_of)

    def sparing(self, spare: int) -> Store:
        view = copy.copy(self)
        view._spare = spare
        return view

    def second_opinions(self) -> Sequence[Store]:
        view = copy.copy(self)
        view._distrusts_cache = True
        return [view] * (DOWNLOADS - 1)

    def joins(self, other: Store) -> bool:
        return (
            isinstance(other, RemoteStore)
            and self._client.stands_in_for(other._client)
            and (self._cache and self._cache.settings) == (other._cache and other._cache.settings)
            and self._digest_of is other._digest_of
        )

    def joined(self, name: str, others: Sequence[Any]) -> Store:
        objects = [file for store in (self, *others) for file in store._objects]
        store = RemoteStore(self._client, self.name, objects, self._cache, self._digest_of)
        store.name = name
        return store

    def _check_object(self, number: int) -> None:
        file = self._objects[number]
        try:
            self._client.check_unchanged(file)
            if self.digests and self._digest_of:
                digests = (self._digest_of(self.single(number)) for _ in range(DOWNLOADS))
                if self.digests[number] not in digests:
                    raise ChangedError.of(file.path)
        except ChangedError as error:
            self._changed.append(str(error))
            raise

    def check_unchanged(self) -> None:
        if len(self._objects) == 1:
            self._check_object(0)

    def survey(self) -> tuple[bytes, np.ndarray]:
        """Without digests, nothing would tell another loader's copy from these objects."""
        return super().survey() if self.digests else (os.urandom(16), self.sizes)

    def _download(self, stretches: Sequence[Stretch]) -> list[bytes]:
        requests = [Request(self._objects[number], start, end) for number, start, end in stretches]
        rooms = [scratch(end - start, np.dtype(np.uint8)) for _, start, end in stretches]
        return self._client.read(requests, rooms)

    def _fetch(self, spans: Sequence[tuple[int, int]], fresh: bool = False) -> Sequence[Any]:
        if self._changed:
            raise DataError(self._changed[0])
        stretches = []
        for start, end in spans:
            number = int(self.starts.searchsorted(start, "right")) - 1
            base = int(self.starts[number])
            stretches.append(Stretch(number, start - base, end - base))
        if self._cache is None or not self.digests:
            return self._download(stretches)
        fresh = fresh or self._distrusts_cache
        return self._cache.read(stretches, self.digests, self.sizes, self._download, fresh)

    def _fill(self, ranges: np.ndarray, fresh: bool) -> None:
        offsets, sizes = ranges["offset"], ranges["size"]
        files = self.files_of(offsets)
        beyond = offsets + sizes > (self.starts + self.sizes)[files]
        if beyond.any():
            cause = "it lies beyond the end of the object"
            raise NativeError(cause, lib.FASTIO_ERROR_END_OF_FILE, int(beyond.argmax()))
        if (wanted := sizes > 0).any():
            spans = Spans.covering(offsets[wanted], sizes[wanted], self.starts, self._spare)
            spans.fill(ranges, self._fetch(spans.pairs(), fresh))

    def _read_checked(self, ranges: np.ndarray, check: Callable[[slice], None]) -> None:
        """`check` raises for the first bad one in a slice of the ranges."""

        def damaged(items: slice) -> NativeError | None:
            try:
                check(items)
            except NativeError as error:
                error.item += items.start
                return error
            return None

        self._fill(ranges, fresh=False)
        first = 0
        while error := damaged(slice(first, None)):
            # The damage may have come from the network, and may since lie in the disk cache.
            first, bad = error.item + 1, slice(error.item, error.item + 1)
            for _ in range(DOWNLOADS - 1):
                self._fill(ranges[bad], fresh=True)
                if not damaged(bad):
                    break
            else:
                self._check_object(int(self.files_of(ranges["offset"][bad])[0]))
                raise error

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        if checksums is None:
            self._fill(ranges, fresh=False)
        else:
            self._read_checked(ranges, lambda some: check_ranges(ranges[some], checksums[some]))

    def read_rows(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        ranges = row_ranges(offsets, rows)
        self._read_checked(ranges, lambda some: check_rows(rows[some], seeds[some]))

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        self._read_checked(
            ranges, lambda some: check_blocks(ranges[some], checksums[some], seeds[some])
        )

    def fetch(self, parts: Parts) -> Contents:
        if parts.checksums is not None or len(parts.sizes) > 1:
            return super().fetch(parts)
        data = self.read_bytes(int(parts.offsets[0]), int(parts.sizes[0]))  # This saves a copy.
        return Contents(np.array([address(data)]), parts.sizes, [data])

    def read_bytes(self, offset: int, size: int) -> np.ndarray:
        data = self._fetch([(offset, offset + size)])[0] if size else b""
        return np.frombuffer(data, np.uint8)

    def close(self) -> None:
        self._client.close()
