"""The layer that serves reads out of what has been read ahead."""

from collections.abc import Callable

import numpy as np

from .._data.contents import Contents
from .._native import NativeError, address
from .store import Layer, Parts, Store, check_ranges

_NOTHING = np.empty(1, np.uint8)  # Empty parts point here.

# Given parts, the contents of those that have been read ahead. The others have an address of zero.
FindAhead = Callable[[Parts], Contents]


class StagedStore(Layer):
    """Whatever has not been read ahead, or fails its checksum, comes from the storage."""

    def __init__(self, find: FindAhead, inner: Store) -> None:
        super().__init__(inner)
        self._find = find

    def _found(self, parts: Parts) -> Contents:
        ahead = self._find(parts)
        ahead.addresses[parts.sizes == 0] = address(_NOTHING)
        return ahead

    def lend(self, parts: Parts) -> Contents | None:
        assert parts.checksums is None, "parts that have checksums are fetched"
        ahead = self._found(parts)
        return ahead if ahead.addresses.all() else None

    def fetch(self, parts: Parts) -> Contents:
        addresses, sizes, owners = self._found(parts)
        try:
            if len(rest := (addresses == 0).nonzero()[0]):
                unchecked = Parts(parts.offsets[rest], parts.sizes[rest])  # All are checked below.
                addresses[rest], sizes[rest], more = self.inner.fetch(unchecked)
                owners += more
            check_ranges(parts.ranges(addresses), parts.checksums)
        except NativeError:
            return self.inner.fetch(parts)  # This tries again, and finds out the cause.
        return Contents(addresses, sizes, owners)

    def read(self, ranges: np.ndarray, checksums: np.ndarray | None) -> None:
        try:
            ahead = self._find(Parts(ranges["offset"], ranges["size"]))
            found = ahead.addresses != 0
            ahead.of(found).copy_to(ranges["dest"][found])
            if len(rest := (~found & (ranges["size"] > 0)).nonzero()[0]):
                self.inner.read(ranges[rest], None)
            check_ranges(ranges, checksums)
        except NativeError:
            self.inner.read(ranges, checksums)
