"""Parts of a store as files, for a decoder that seeks in them and reads a little."""

import os
import stat
from collections.abc import Hashable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from .._base.errors import BadValueError, map_rows, require
from .._base.seekable import Seekable
from .._data.contents import RANGE, Contents, bytes_at
from .._data.stretches import LongFile
from .._native import NativeError, address
from .._system.buffers import scratch
from .._system.checksum import BLOCK_SIZE
from .._system.platform import unlimited
from .parts import fetch_parts, lend_parts
from .store import Parts, Store


class _OnDisk(NamedTuple):
    path: str
    key: Hashable
    remote: bool = False

    def open(self) -> BinaryIO:
        return open(self.path, "rb")


class _MemoryReader(Seekable):
    def __init__(self, contents: Contents) -> None:
        super().__init__(int(contents.sizes[0]))
        self._contents = contents

    def _bytes_at(self, offset: int, size: int) -> bytes:
        return bytes_at(int(self._contents.addresses[0]) + offset, size)


class _InMemory(NamedTuple):
    contents: Contents
    key: Hashable
    path: None = None
    remote: bool = False

    def open(self) -> BinaryIO:
        return _MemoryReader(self.contents).as_file()


def on_disk(path: str) -> LongFile:
    try:
        about = os.stat(path := unlimited(path))
    except OSError as error:
        raise BadValueError(f"cannot open: {error.strerror}") from None
    if not stat.S_ISREG(about.st_mode):  # Opening a pipe would wait for ever.
        raise BadValueError("cannot open: it is not a regular file")
    return _OnDisk(path, (path, about.st_size, about.st_mtime_ns))


def listed_files(store: Store, parts: Parts, files: Sequence[LongFile]) -> list[LongFile]:
    """Parts of a store of whole files. Each is read where it lies, unless a layer keeps it."""

    def listed(row: int) -> LongFile:
        file = files[row]
        # They are lent one by one, or a file that several rows name would be loaded for each.
        held = None if store is store.base else lend_parts(store, parts.of(slice(row, row + 1)))
        # The copy may be older than the file, so it gets a key of its own.
        return file if held is None else _InMemory(held, (file.key, int(held.addresses[0])))

    return map_rows(listed, range(len(files)))


class _BlockReader(Seekable):
    def __init__(self, part: "_InBlocks") -> None:
        super().__init__(part.size)
        self._part = part

    def _bytes_at(self, offset: int, size: int) -> bytes:
        store, start, checksums = self._part.store, self._part.start, self._part.checksums
        first, end = offset // BLOCK_SIZE, -(-(offset + size) // BLOCK_SIZE)
        arena = scratch((end - first) * BLOCK_SIZE, np.dtype(np.uint8))
        numbers, ranges = np.arange(first, end), np.empty(end - first, RANGE)
        places = numbers * BLOCK_SIZE
        ranges["offset"], ranges["size"] = places + start, BLOCK_SIZE
        ranges["size"][-1] = min(self._size - (end - 1) * BLOCK_SIZE, BLOCK_SIZE)
        ranges["dest"] = places + (origin := address(arena) - first * BLOCK_SIZE)
        try:
            store.read_blocks(ranges, checksums[first:end], numbers)
        except NativeError as error:
            raise BadValueError(store.cause(error, start)) from None
        return bytes_at(origin + offset, size)


class _InBlocks(NamedTuple):
    store: Store
    start: int
    size: int
    checksums: np.ndarray
    key: Hashable
    path: None = None

    @property
    def remote(self) -> bool:
        return self.store.remote

    def open(self) -> BinaryIO:
        return _BlockReader(self).as_file()


def blocked_files(store: Store, payloads: Parts, tables: Parts) -> list[LongFile]:
    """Parts that are checked block by block, against the checksums in `tables`."""
    fitting = tables.sizes == 8 * -(-payloads.sizes // BLOCK_SIZE)
    require(fitting, "its block checksums do not fit its size")
    assert payloads.checksums is not None
    places = zip(payloads.offsets.tolist(), payloads.sizes.tolist(), strict=True)
    contents = fetch_parts(store, [tables])[0].each()
    return [
        _InBlocks(store, start, size, np.frombuffer(table, "<u8"), (size, checksum))
        for (start, size), table, checksum in zip(
            places, contents, payloads.checksums.tolist(), strict=True
        )
    ]
