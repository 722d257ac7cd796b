"""Loading a file's sidecar, or building and saving it."""

import collections
import contextlib
import json
import os
import random
import warnings
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ..._base.errors import DataError, escaped
from ..._base.paths import unlimited
from ..._system.checksum import checksum
from ..._system.file import File
from . import container, places
from .container import Learnt
from .stamps import Stamp, stamp_of
from .turns import patience_for, turn

Warn = Callable[[str], None]
Build = Callable[[str, Warn], Learnt]

_SLOTS = 8  # How many sets of options have a sidecar at one time, for one data file.
_UNUSABLE = (DataError, ValueError, LookupError, TypeError)


class _Found(NamedTuple):
    learnt: Learnt
    warnings: list[str]


@dataclass(frozen=True)
class Sidecar:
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
        older: Finds what an earlier release kept for the file, in a form of its own.
    """

    name: str
    version: int
    _: KW_ONLY
    options: Mapping[str, Any] | None = None
    min_size: int = 0
    ends_only: bool = False
    is_valid: Callable[[Learnt, Stamp], bool] = lambda learnt, stamp: True
    older: Callable[[str, Stamp], Learnt | None] = lambda path, stamp: None

    def get(self, path: str, build: Build, *, stacklevel: int = 1) -> Learnt:
        """What `build(path, warn)` returns, and its warnings, from the sidecar if there is one.

        `path` is absolute. A file that cannot be read goes to `build`, which words the error.
        `stacklevel` is what the caller would pass to `warnings.warn`.
        """
        return self.get_all([path], build, stacklevel=stacklevel + 1)[0]

    def get_all(
        self,
        paths: Sequence[str],
        build: Build,
        *,
        temporary: Container[str] = (),
        stacklevel: int = 1,
    ) -> list[Learnt]:
        """As `get`, for many files. Those that are `temporary` get no sidecar."""
        opening = _Opening(self, build, temporary)
        try:
            return opening.learn(paths)
        finally:
            # A build that fails may have warned of the reason.
            for message in opening.warnings():
                warnings.warn(message, stacklevel=stacklevel + 1)

    def paths(self, path: str) -> list[str]:
        """Everywhere that a sidecar of the data file at `path` may be, the best first."""
        return [slot for stem in self._stems(path) for slot in self._slots(stem)]

    def _stems(self, path: str) -> list[str]:
        return [f"{stem}.{self.name}-v{self.version}" for stem in places.stems(path)]

    def _slots(self, stem: str) -> list[str]:
        # The names are fixed because listing a folder once for each of its files is quadratic.
        others = range(2, _SLOTS + 1) if self.options else ()
        return [f"{stem}.sidecar", *(f"{stem}.{number}.sidecar" for number in others)]

    def _builder(self) -> str:
        return json.dumps([self.name, self.version, dict(self.options or {})], sort_keys=True)

    def _data(self, stamp: Stamp) -> dict[str, Any]:
        # With a checksum of every byte, a copy that has lost its date can keep its sidecar.
        date = {"date": stamp.date} if self.ends_only else {}
        return {"size": stamp.size, "checksum": f"{stamp.checksum:016x}", **date}

    def _load(self, path: str, stamp: Stamp) -> _Found | None:
        for slot in self.paths(path):
            with contextlib.suppress(*_UNUSABLE), File(slot) as file:
                header = (reader := container.Reader(file)).header
                if (header["builder"], header["data"]) == (self._builder(), self._data(stamp)):
                    learnt = Learnt(reader.arrays(), header["notes"])
                    if self.is_valid(learnt, stamp):
                        return _Found(learnt, [path.join(each) for each in header["warnings"]])
        older = self.older(path, stamp)
        return _Found(older, []) if older and self.is_valid(older, stamp) else None

    def _save(self, path: str, stamp: Stamp, found: _Found) -> bool:
        about = {
            "builder": self._builder(),
            "data": self._data(stamp),
            "notes": found.learnt.notes,
            # Without the file's path in them, they stay true when the data is moved.
            "warnings": [message.split(path) for message in found.warnings],
        }
        for stem in self._stems(path):
            with contextlib.suppress(OSError):
                with places.replacing(self._make_room(stem, stamp)) as file:
                    container.write(file, about, found.learnt.arrays)
                return True
        return False

    def _make_room(self, stem: str, stamp: Stamp) -> str:
        """Choose the slot to write, and empty the other slots that are of no further use."""
        slots = self._slots(stem)
        spare = [slot for slot in slots if self._builder_in(slot, stamp) in (None, self._builder())]
        for slot in spare[1:]:
            places.remove(slot)
        # If the oldest always went, options that are used in rotation would never find theirs.
        return spare[0] if spare else random.Random().choice(slots)

    def _builder_in(self, slot: str, stamp: Stamp) -> str | None:
        """What built the sidecar in a slot, by its header. None if it is missing or stale."""
        with contextlib.suppress(*_UNUSABLE), File(slot) as file:
            header = container.Reader(file).header
            if header["data"] == self._data(stamp):
                return str(header["builder"])
        return None


class _Opening:
    """One call of `Sidecar.get_all`."""

    def __init__(self, sidecar: Sidecar, build: Build, temporary: Container[str]) -> None:
        self._sidecar, self._build, self._temporary = sidecar, build, temporary
        self._learnt: dict[str, Learnt] = {}
        self._warnings: dict[str, list[str]] = {}
        self._unsaved: list[str] = []

    def learn(self, paths: Sequence[str]) -> list[Learnt]:
        self._warnings = {path: [] for path in paths}
        stamps = {path: self._stamp(path) for path in self._warnings}
        lacking = [
            path for path, stamp in stamps.items() if not (stamp and self._load(path, stamp))
        ]
        # Where locks do not work, processes still share the files by taking them in other orders.
        random.Random().shuffle(lacking)
        # A file that another process is building goes to the back, and is then waited for.
        queue = collections.deque((path, False) for path in lacking)
        with _progress(len(lacking)) as advance:
            while queue:
                path, wait = queue.popleft()
                if self._settle(path, stamps[path], wait):
                    advance()
                else:
                    queue.append((path, True))
        return [self._learnt[path] for path in paths]

    def warnings(self) -> Iterator[str]:
        for messages in self._warnings.values():
            yield from messages
        if self._unsaved:
            path, sidecar = min(self._unsaved), self._sidecar
            tried = " or ".join(sidecar._slots(stem)[0] for stem in sidecar._stems(path))
            yield escaped(
                f"cannot save the sidecar of {path} as {tried}, so every run will build it again; "
                f"let {places.folder_variable()} name a folder that can be written"
            )

    def _stamp(self, path: str) -> Stamp | None:
        """None for a file that gets no sidecar."""
        with contextlib.suppress(OSError, ValueError, DataError):
            large = os.path.getsize(unlimited(path)) >= self._sidecar.min_size
            if large and path not in self._temporary:
                return stamp_of(path, self._sidecar.ends_only)
        return None

    def _load(self, path: str, stamp: Stamp) -> bool:
        if found := self._sidecar._load(path, stamp):
            self._learnt[path], self._warnings[path] = found
        return found is not None

    def _built(self, path: str) -> _Found:
        arrays, notes = self._build(path, self._warnings[path].append)
        # The first opening must see what later ones will, such as lists in place of tuples.
        self._learnt[path] = Learnt(arrays, json.loads(json.dumps(notes)))
        return _Found(self._learnt[path], self._warnings[path])

    def _settle(self, path: str, seen: Stamp | None, wait: bool) -> bool:
        """Load or build one file's sidecar. False if it is left to another process for now."""
        if seen is None:
            self._built(path)
            return True
        sidecar, own = self._sidecar, self._sidecar._builder()
        # Each set of options has its own lock, so nobody waits for a build that is of no use.
        locks = [f"{stem}.{checksum(own.encode()):016x}.lock" for stem in sidecar._stems(path)]
        with turn(locks, patience_for(seen.size) if wait else 0) as free:
            if not (free or wait):
                return False
            if not any(sidecar._builder_in(slot, seen) == own for slot in sidecar.paths(path)):
                self._renew(path)
                return True
        # The lock is released, so the processes that waited load the sidecar side by side.
        if not self._load(path, seen):
            self._renew(path)
        return True

    def _renew(self, path: str) -> None:
        stamp = stamp_of(path, self._sidecar.ends_only)
        found = self._built(path)
        if stamp_of(path, self._sidecar.ends_only) != stamp:
            raise DataError(f"cannot open {path}: it changed while it was being read")
        if not self._sidecar._save(path, stamp, found):
            self._unsaved.append(path)


@contextlib.contextmanager
def _progress(files: int) -> Iterator[Callable[[], object]]:
    if files < 2:
        yield lambda: None
        return
    from tqdm import tqdm  # It is slow to import, and most openings build nothing.

    with tqdm(None, "indexing", files, unit=" files", delay=2, leave=False, disable=None) as bar:
        yield bar.update
