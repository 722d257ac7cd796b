"""Whole files in the disk cache, end to end, so that small ones do not take a page each.

A file belongs to a group, by a hash of its key. A group is a log that runs over as many pages as it
needs, and starts with a table of its files. Processes that append at the same moment may spoil each
other's file, which then fails its checksum and is saved again.
"""

import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._system.checksum import checksum
from .disk_cache import PAGE_SIZE, DiskCache, Page, Slot

_RECORD = np.dtype([(name, "<u8") for name in ("key", "version", "start", "size", "checksum")])
_FILES_PER_GROUP = 192  # on average, at most
_RECORDS = 2 * _FILES_PER_GROUP
_TABLE_SIZE = _RECORDS * _RECORD.itemsize
_LOCKS = 16

# They spare the threads of one process such accidents. A forked child must not inherit a held one.
_locks_by_process: dict[int, list[threading.Lock]] = {}


def _lock_of(group: int) -> threading.Lock:
    if (pid := os.getpid()) not in _locks_by_process:
        _locks_by_process.setdefault(pid, [threading.Lock() for _ in range(_LOCKS)])
    return _locks_by_process[pid][group % _LOCKS]


class FileCache:
    """The files of one dataset. Keys and versions are hashes, and are never zero."""

    def __init__(self, pages: DiskCache, dataset: int, count: int) -> None:
        self._pages = pages
        # A power of two, so that adding a few files to a dataset seldom moves the others.
        self._groups = 1 << ((count - 1) // _FILES_PER_GROUP).bit_length()
        self._dataset = checksum(np.array([dataset, self._groups, pages.slots], np.uint64))

    def _page(self, group: int, number: int) -> Page:
        return Page(self._dataset, group, number, PAGE_SIZE, number * self._groups + group)

    def _pieces(self, group: int, start: int, data: Any) -> Iterator[tuple[Page, int, memoryview]]:
        """Bytes that lie at `start` in a log, cut at its pages, each with its place in the page."""
        rest = memoryview(data).cast("B")
        while len(rest):
            number, within = divmod(start, PAGE_SIZE)
            piece, rest = rest[: PAGE_SIZE - within], rest[PAGE_SIZE - within :]
            yield self._page(group, number), within, piece
            start += len(piece)

    def _table(self, slot: Slot | None) -> np.ndarray:
        """The records that are in use."""
        table = np.zeros(_RECORDS, _RECORD)
        if slot:
            self._pages.read_in(slot, 0, table.view(np.uint8).data)
        used = table[: int(np.append(table["key"], np.uint64(0)).argmin())]
        room = self._pages.slots * PAGE_SIZE  # Only damage gives larger numbers.
        return used if (used["start"] < room).all() and (used["size"] < room).all() else used[:0]

    def load(self, key: int) -> tuple[np.ndarray, int] | None:
        """A file's bytes, and the version that they belong to."""
        group = key % self._groups
        table = self._table(self._pages.find(self._page(group, 0)))
        if not len(records := table[table["key"] == np.uint64(key)]):
            return None
        _, version, start, size, expected = records[-1].tolist()
        data = np.empty(size, np.uint8)
        for page, within, piece in self._pieces(group, start, data):
            if not (slot := self._pages.find(page)):
                return None
            self._pages.read_in(slot, within, piece)
        return (data, version) if checksum(data) ^ key ^ version == expected else None

    def save(self, key: int, version: int, data: Any) -> None:
        """Keep a file, if there is room."""
        group, pages = key % self._groups, self._pages
        with _lock_of(group):
            head = pages.find(first := self._page(group, 0))
            table = self._table(head)
            if not head or len(table) == _RECORDS:  # Old versions have filled it.
                head, table = pages.save(first, bytes(_TABLE_SIZE)), table[:0]
            fitting = np.flatnonzero(
                (table["key"] == np.uint64(key)) & (table["size"] == len(data))
            )
            if len(fitting) and key not in table["key"][fitting[-1] + 1 :].tolist():
                place, start = int(fitting[-1]), int(table["start"][fitting[-1]])
            else:
                ends = table["start"] + table["size"]
                place, start = len(table), int(ends.max(initial=_TABLE_SIZE))
            if head and self._write(group, start, data):
                record = key, version, start, len(data), checksum(data) ^ key ^ version
                pages.write_in(head, place * _RECORD.itemsize, np.array([record], _RECORD).data)

    def _write(self, group: int, start: int, data: Any) -> bool:
        if start + len(data) > self._pages.slots * PAGE_SIZE:
            return False
        for page, within, piece in self._pieces(group, start, data):
            if not (slot := self._pages.find(page) or self._pages.save(page, b"")):
                return False
            self._pages.write_in(slot, within, piece)
        return True
