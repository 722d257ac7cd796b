"""Objects at URLs, as a store."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._data.contents import Contents
from ..._native import NativeError, address, lib
from ..spans import Spans
from ..store import Parts, Store, check_blocks, check_ranges, check_rows, row_ranges
from .client import Client, ShortObjectError, title_of
from .disk_cache import DiskCache, Stretch

_SPARE = 64 << 10


class RemoteStore(Store):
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
        digest_of: Callable[[Store], int],
    ) -> None:
        """`objects` are URLs with their sizes. `digest_of` reads one's digest as it is now."""
        self._lay_out(title_of(url), [size for _, size in objects])
        self._client = client
        self._objects = objects
        self._cache = cache
        self._digest_of = digest_of
        self._spare = _SPARE
        self._changed: list[str] = []  # shared with the views

    def single(self, number: int) -> Store:
        """A store of one object. It has no cache, as it is for checking what the server has."""
        url, size = self._objects[number]
        return RemoteStore(self._client, url, [(url, size)], None, self._digest_of)

    def sparing(self, spare: int) -> Store:
        view = copy.copy(self)
        view._spare = spare
        return view

    def _check_object(self, number: int) -> None:
        url, size = self._objects[number]
        same = self._client.size(url) == size
        if same and self.digests:
            same = self._digest_of(self.single(number)) == self.digests[number]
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
        except ShortObjectError:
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
        if self._cache is None or not self.digests:
            return self._download(stretches)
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

    def read_rows(self, offsets: np.ndarray, seeds: np.ndarray, rows: np.ndarray) -> None:
        self._read_checked(row_ranges(offsets, rows), lambda: check_rows(rows, seeds))

    def read_blocks(self, ranges: np.ndarray, checksums: np.ndarray, seeds: np.ndarray) -> None:
        self._read_checked(ranges, lambda: check_blocks(ranges, checksums, seeds))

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
