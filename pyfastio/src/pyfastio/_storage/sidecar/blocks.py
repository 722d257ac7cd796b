"""Reading a large sidecar an array at a time, without asking whether it is stale.

That suits arrays whose entries each say which bytes they are about. Nothing is written.
"""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..._base.errors import FastioError
from ..local_volume import LOCAL
from ..volume import Entry, Request, Volume
from . import container, places
from .data_files import Digested, Summary
from .shelf import Shelf
from .side_by_side import side_by_side

_UNUSABLE = (FastioError, ValueError, LookupError, TypeError)


class _Ranges:
    """A `Readable` that keeps nothing open, and reads no more than it is asked for."""

    def __init__(self, volume: Volume, file: Entry) -> None:
        self._volume, self._file, self.size = volume, file, file.size

    def pread_into(self, buffer: Any, offset: int) -> int:
        if room := memoryview(buffer).cast("B"):
            (data,) = self._volume.read([Request(self._file, offset, offset + len(room))])
            room[:] = memoryview(data).cast("B")
        return len(room)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Block(NamedTuple):
    checksum: int
    size: int
    read: Callable[[], np.ndarray | None]  # Its bytes, or None if they cannot be had intact.


def _intact(read: Callable[[], np.ndarray]) -> np.ndarray | None:
    with contextlib.suppress(*_UNUSABLE):
        return read()
    return None


def _blocks_at(shelf: Shelf, volume: Volume, path: str) -> list[Block] | None:
    with contextlib.suppress(*_UNUSABLE):
        if file := volume.optional(path):
            reader = container.Reader(_Ranges(volume, file))
            if reader.header["builder"] == shelf.builder:
                found = reader.blocks()
                return [Block(name, size, partial(_intact, read)) for name, size, read in found]
    return None


def _kept(shelf: Shelf, volume: Volume, path: str) -> list[Block] | None:
    slots = shelf.slots_of(Digested(volume, Summary(path, 0), False))
    found = (_blocks_at(shelf, LOCAL, slot) for slot in slots)
    return next((blocks for blocks in found if blocks is not None), None)


def blocks_of(shelf: Shelf, volume: Volume, paths: Sequence[str]) -> list[Block]:
    """The arrays in the sidecars of these `Summary` paths, on this machine or beside their URLs."""

    def uploaded(path: str) -> list[Block] | None:
        return _blocks_at(shelf, volume, places.url_beside(path, shelf.slots("")[0]))

    found = [_kept(shelf, volume, path) for path in paths]
    lacking = [path for path, blocks in zip(paths, found, strict=True) if blocks is None]
    # Most data has none, and that should cost one request rather than one for each file.
    if volume.remote and lacking and (first := uploaded(lacking[0])) is not None:
        found += [first, *side_by_side(volume, uploaded, lacking[1:])]
    return [block for blocks in found for block in blocks or ()]
