"""Pages of remote objects on a local disk, for any number of processes at once.

The cache is a fixed number of slots, so it cannot outgrow its limit. A page may lie in one of a few
slots, and each slot carries a checksum: a torn or overwritten page is a miss, and nothing locks.
"""

import contextlib
import os
import re
import struct
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import arguments
from ..._base.errors import FastioError
from ..._base.paths import absolute
from ..._data.columns import starts_of
from ..._native import lib, pointer
from ..._system.buffers import scratch
from ..._system.platform import BINARY_FLAG, unlimited

PAGE_SIZE = 128 << 10
_LABEL = struct.Struct("<QQQQ")  # dataset, the object's digest, page number, checksum
_SLOT_SIZE = _LABEL.size + PAGE_SIZE
_SLOTS_PER_FILE = 512
_SLOTS_PER_SET = 4  # at least


class Stretch(NamedTuple):
    """A part of one of a store's objects."""

    number: int
    start: int
    end: int


class Page(NamedTuple):
    dataset: int
    digest: int
    number: int
    size: int
    place: int  # among all the pages of the dataset

    def label(self, data: Any) -> bytes:
        seed = (self.digest + self.number) % 2**64
        checksum = lib.fastio_checksum(pointer(data), len(data), seed)
        return _LABEL.pack(self.dataset, self.digest, self.number, checksum)


class Slot(NamedTuple):
    path: str
    offset: int


class DiskCache:
    def __init__(self, folder: str | os.PathLike[str], limit: int) -> None:
        self._folder = unlimited(absolute(folder))
        self._warned = False
        try:
            os.makedirs(self._folder, exist_ok=True)
            self.slots = arguments.integer("disk_cache_size", limit, 1 << 20) // _SLOT_SIZE
            self._trim()
        except OSError as error:
            raise FastioError(f"cannot use {folder} as a disk cache: {error.strerror}") from None

    @property
    def settings(self) -> tuple[str, int]:
        return self._folder, self.slots

    def _trim(self) -> None:
        """Drop what an earlier run with a higher limit has left."""
        for name in os.listdir(self._folder):
            if match := re.fullmatch(r"fastio-pages-(\d+)", name):
                path = os.path.join(self._folder, name)
                room = max(self.slots - int(match[1]) * _SLOTS_PER_FILE, 0) * _SLOT_SIZE
                if os.path.getsize(path) > room:
                    os.truncate(path, room)

    def _choices(self, page: Page) -> list[Slot]:
        # Consecutive pages have consecutive homes. A page that finds its home taken stays within
        # its home's set of slots, so a dataset that fits is kept whole, in any order of saving.
        home, sets = (page.dataset + page.place) % self.slots, self.slots // _SLOTS_PER_SET
        choices = [*range(home, self.slots, sets), *range(home % sets, home, sets)]
        slots = (divmod(choice, _SLOTS_PER_FILE) for choice in choices)
        return [
            Slot(os.path.join(self._folder, f"fastio-pages-{file}"), slot * _SLOT_SIZE)
            for file, slot in slots
        ]

    def _label_at(self, path: str, offset: int) -> tuple[int, ...]:
        """The slot's dataset, digest and page number, which are zero if it is empty."""
        with contextlib.suppress(OSError, struct.error), open(path, "rb", buffering=0) as file:
            file.seek(offset)
            return _LABEL.unpack(file.read(_LABEL.size))[:3]
        return 0, 0, 0

    def _load(self, page: Page, out: memoryview) -> bool:
        for path, offset in self._choices(page):
            with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
                file.seek(offset)
                label = file.read(_LABEL.size)
                if len(label) == _LABEL.size and _LABEL.unpack(label)[:3] == page[:3]:
                    return file.readinto(out) == page.size and label == page.label(out)
        return False

    def find(self, page: Page) -> Slot | None:
        """The slot that is labelled as the page's, whatever it holds."""
        return next((at for at in self._choices(page) if self._label_at(*at) == page[:3]), None)

    def save(self, page: Page, data: Any) -> Slot | None:
        """Put a page into a slot, if one is to be had."""
        choices = self._choices(page)
        labels = [self._label_at(*choice) for choice in choices]
        # A dataset never evicts its own pages: in shuffled epochs, all are equally useful.
        usable = [
            (label != page[:3], any(label), place)
            for place, label in enumerate(labels)
            if label == page[:3] or label[0] != page.dataset
        ]
        if not usable:
            return None
        slot = choices[min(usable)[2]]
        self._write(*slot, page.label(data) + data)
        return slot

    def write_in(self, slot: Slot, start: int, data: Any) -> None:
        """Change some of a page, whose user must then check what it reads."""
        self._write(slot.path, slot.offset + _LABEL.size + start, data)

    def read_in(self, slot: Slot, start: int, out: memoryview) -> None:
        with contextlib.suppress(OSError), open(slot.path, "rb", buffering=0) as file:
            file.seek(slot.offset + _LABEL.size + start)
            file.readinto(out)

    def _write(self, path: str, offset: int, data: Any) -> None:
        try:
            flags = os.O_WRONLY | os.O_CREAT | BINARY_FLAG
            with open(os.open(path, flags, 0o666), "wb", buffering=0) as file:
                file.seek(offset)
                file.write(data)
        except OSError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(f"cannot write to the disk cache {path}: {error}", stacklevel=1)

    def read(
        self,
        stretches: Sequence[Stretch],
        digests: Sequence[int],
        sizes: np.ndarray,
        download: Callable[[Sequence[Stretch]], list[bytes]],
        fresh: bool,
    ) -> list[memoryview]:
        """Each stretch's bytes. `fresh` downloads and replaces even the pages that are here."""
        first_places = starts_of(-(-sizes // PAGE_SIZE))
        # The first shard names the dataset, so that appending keeps what is cached. Under another
        # limit its pages lay in other slots, and must count as another's.
        dataset = digests[0] ^ self.slots
        results = []
        misses: dict[tuple[int, int], tuple[Page, list[memoryview]]] = {}
        for number, start, end in stretches:
            first, size = start // PAGE_SIZE, int(sizes[number])
            reach = min(end + -end % PAGE_SIZE, size)
            buffer = scratch(reach - first * PAGE_SIZE, np.dtype(np.uint8)).data
            results.append(buffer[start % PAGE_SIZE :][: end - start])
            for index, at in enumerate(range(0, len(buffer), PAGE_SIZE), first):
                out, place = buffer[at : at + PAGE_SIZE], int(first_places[number]) + index
                page = Page(dataset, digests[number], index, len(out), place)
                if fresh or not self._load(page, out):
                    misses.setdefault((number, index), (page, []))[1].append(out)
        runs: list[Stretch] = []
        for (number, index), (page, _) in sorted(misses.items()):
            start = index * PAGE_SIZE
            follows = runs and (runs[-1].number, runs[-1].end) == (number, start)
            runs.append(Stretch(number, runs.pop().start if follows else start, start + page.size))
        for run, data in zip(runs, download(runs) if runs else (), strict=True):
            for at in range(0, len(data), PAGE_SIZE):
                page, outs = misses[run.number, (run.start + at) // PAGE_SIZE]
                contents = memoryview(data)[at : at + PAGE_SIZE]
                self.save(page, contents)
                for out in outs:
                    out[:] = contents
        return results
