"""Stored bytes that have been brought into memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._native import address, ffi, lib, pointer, struct_dtype

RANGE = struct_dtype("fastio_range")


def bytes_at(start: int, size: int) -> bytes:
    data: bytes = ffi.unpack(ffi.cast("char *", start), size) if size else b""
    return data


class Contents(NamedTuple):
    """One stretch of memory for each row. It may belong to a cache, so it is only ever read."""

    addresses: np.ndarray
    sizes: np.ndarray
    owners: list[Any]  # They keep the memory valid.

    @classmethod
    def of_bytes(cls, values: Sequence[bytes]) -> "Contents":
        places = np.array([(address(value), len(value)) for value in values], np.int64)
        return cls(places[:, 0], places[:, 1], list(values))

    def of(self, rows: np.ndarray | slice) -> "Contents":
        return Contents(self.addresses[rows], self.sizes[rows], self.owners)

    def each(self) -> list[bytes]:
        """A copy of every row's bytes."""
        return list(map(bytes_at, self.addresses.tolist(), self.sizes.tolist()))

    def copy_to(self, dests: np.ndarray) -> None:
        """Copy each row to its address in `dests`."""
        ranges = np.empty(len(self.sizes), RANGE)
        ranges["size"], ranges["dest"] = self.sizes, dests
        sources = pointer(np.ascontiguousarray(self.addresses), "int64_t")
        lib.fastio_copy_ranges(sources, pointer(ranges, "fastio_range"), len(ranges))

    def heads(self, width: int) -> np.ndarray:
        """The first `width` bytes of each row, padded with zeros."""
        heads = np.zeros((len(self.sizes), width), np.uint8)
        shortened = self._replace(sizes=np.minimum(self.sizes, width))
        shortened.copy_to(address(heads) + np.arange(len(heads)) * width)
        return heads
