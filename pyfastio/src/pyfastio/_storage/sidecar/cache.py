"""Loading a file's sidecar, or building and saving it."""

import contextlib
import os
import warnings
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import NamedTuple

from ..._system.platform import unlimited
from ..local_volume import LOCAL
from ..volume import Entry, Volume
from . import places
from .container import Learnt
from .data_files import data_file
from .opening import Build, Opening, Reading, Warn
from .shelf import Found, Shelf


class Indexing(NamedTuple):
    """Building one file's sidecar, as a task for `fio.index`. All of it must pickle."""

    sidecar: "Sidecar"
    volume: Volume
    file: Entry
    build: Build


def by_path(build: Callable[[str, Warn], Learnt], reading: Reading) -> Learnt:
    """With `partial`, it makes a `Build` of a function that `Sidecar.get` takes."""
    return build(reading.file.path, reading.warn)


def _entry(path: str) -> Entry:
    with contextlib.suppress(OSError, ValueError):
        return Entry(path, os.path.getsize(unlimited(path)))
    return Entry(path, 0)


def _learn(opening: Opening, build: Build, stacklevel: int) -> dict[str, Found]:
    try:
        opening.learn(build)
    finally:
        # A build that fails may have warned of the reason.
        for message in opening.warnings():
            warnings.warn(message, stacklevel=stacklevel + 1)
    return opening.found


class Sidecar(Shelf):
    """One kind of sidecar.

    Args:
        name: A word for what it holds, which becomes part of its file's name.
        version: Raise it whenever the same file and options would be built differently.
        options: Everything besides the file's bytes that a build depends on, as JSON's types.
        min_size: A smaller file is just built, every time.
        ends_only: Know the file by its size, date and two ends, rather than by a checksum of all
            of it. That misses some edits, so it is only for sources that check what they read.
        is_valid: Checks a loaded sidecar for what checksums cannot show, such as an offset out
            of range. It may also refuse with ValueError, LookupError or TypeError.
        older: Finds what an earlier release kept for a file on a disk, in a form of its own.
        foreign: Finds what another program has left beside a URL, if no sidecar lies there.
    """

    def get(
        self, path: str, build: Callable[[str, Warn], Learnt], *, stacklevel: int = 1
    ) -> Learnt:
        """What `build(path, warn)` returns, and its warnings, from the sidecar if there is one.

        `path` is absolute. A file that cannot be read goes to `build`, which words the error.
        `stacklevel` is what the caller would pass to `warnings.warn`.
        """
        opening = Opening(self, LOCAL, [_entry(path)])
        return _learn(opening, partial(by_path, build), stacklevel + 1)[path].learnt

    def learn(
        self,
        volume: Volume,
        files: Sequence[Entry],
        build: Build,
        *,
        temporary: Container[str] = (),
        lenient: bool = False,
        stacklevel: int = 1,
    ) -> list[Learnt | str]:
        """As `get`, for many files on any volume. Those that are `temporary` get no sidecar.

        At URLs, `build` runs on several threads. If `lenient`, a build's DamagedFileError gives its
        message in place of what was learnt, and a sidecar keeps that.
        """
        found = _learn(Opening(self, volume, files, temporary, lenient), build, stacklevel + 1)
        return [found[file.path].damage or found[file.path].learnt for file in files]

    def look(self, volume: Volume, files: Sequence[Entry]) -> list[Learnt | None]:
        """What each file's sidecar holds, or None. It builds nothing, and gives no warnings."""
        (opening := Opening(self, volume, files)).look()
        found = (opening.found.get(file.path) for file in files)
        return [each.learnt if each else None for each in found]

    def tasks(self, volume: Volume, files: Sequence[Entry], build: Build) -> list[Indexing]:
        """What `Source._indexing` returns."""
        return [Indexing(self, volume, file, build) for file in files if file.size >= self.min_size]

    def tasks_for(self, path: str, build: Callable[[str, Warn], Learnt]) -> list[Indexing]:
        """As `tasks`, for what `get` takes."""
        return self.tasks(LOCAL, [_entry(path)], partial(by_path, build))

    def paths(self, path: str) -> list[str]:
        """Everywhere that a sidecar of the data file at `path` may be, the best first."""
        return [slot for stem in places.stems(path) for slot in self.slots(stem)]

    def kept(self, volume: Volume, file: Entry) -> list[str]:
        """The sidecars that this machine has for a file."""
        slots = self.slots_of(data_file(volume, file, self.ends_only))
        return [slot for slot in slots if os.path.exists(unlimited(slot))]
