"""Finding the sidecars of many files, and sharing the work of building those that are lacking."""

import contextlib
import json
import random
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..._base.errors import DataError, escaped
from ..._system.checksum import checksum
from ..volume import Entry, Volume
from .container import Learnt
from .data_files import DataFile, data_file
from .progress import Advance, Bar, Share, progress
from .shelf import DamagedFileError, Found, Shelf
from .side_by_side import side_by_side
from .turns import patience_for, turn

Warn = Callable[[str], None]

_BUILDS_AT_ONCE = 4  # At URLs, where a build mostly waits.


class Reading(NamedTuple):
    """What a build is given."""

    volume: Volume
    file: Entry
    warn: Warn  # A warning is given again at every later opening.
    advance: Advance  # A long build may tell the progress bar of each stretch of bytes it has read.


Build = Callable[[Reading], Learnt]


class Opening:
    """One call of a method of `Sidecar`. Files that are `temporary` get no sidecar.

    If `lenient`, that a file is damaged is no error, but is found and kept like anything else.
    """

    def __init__(
        self,
        shelf: Shelf,
        volume: Volume,
        files: Sequence[Entry],
        temporary: Container[str] = (),
        lenient: bool = False,
    ) -> None:
        self._shelf, self._volume = shelf, volume
        self._temporary, self._lenient = temporary, lenient
        self._files = {file.path: data_file(volume, file, shelf.ends_only) for file in files}
        self.found: dict[str, Found] = {}
        self._warnings: dict[str, list[str]] = {path: [] for path in self._files}
        self._unsaved: dict[str, DataFile] = {}

    def look(self) -> None:
        side_by_side(self._volume, self._look_for, list(self._files.values()))

    def learn(self, build: Build, bar: Bar = progress) -> None:
        self.look()
        lacking = [data for path, data in self._files.items() if path not in self.found]
        # Where locks do not work, processes still share the files by taking them in other orders.
        random.Random().shuffle(lacking)
        with bar(sum(data.entry.size for data in lacking)) as share:
            # A file that another process is building is waited for once the others are done.
            for wait in (False, True):
                settle = partial(self._settle, build, share, wait)
                side_by_side(self._volume, settle, lacking, _BUILDS_AT_ONCE)
                lacking = [data for data in lacking if data.entry.path not in self.found]

    def warnings(self) -> Iterator[str]:
        for messages in self._warnings.values():
            yield from messages
        if self._unsaved:
            yield escaped(self._shelf.not_saved(self._unsaved[min(self._unsaved)]))

    def _gets_one(self, data: DataFile) -> bool:
        if data.entry.size < self._shelf.min_size or data.entry.path in self._temporary:
            return False
        # A file on a disk that cannot be read goes to the build, which words the error.
        with contextlib.suppress(OSError, ValueError, DataError):
            return data.volume.remote or bool(data.stamp)
        return False

    def _keep(self, data: DataFile, found: Found | None) -> bool:
        if found is None or (found.damage and not self._lenient):
            return False
        self.found[data.entry.path], self._warnings[data.entry.path] = found, found.warnings
        return True

    def _look_for(self, data: DataFile) -> None:
        if self._gets_one(data):
            self._keep(data, self._shelf.find(data))

    def _built(self, build: Build, data: DataFile, advance: Advance) -> Found:
        warnings = self._warnings[data.entry.path]
        try:
            arrays, notes = build(Reading(data.volume, data.entry, warnings.append, advance))
        except DamagedFileError as error:
            if not self._lenient:
                raise
            return Found(Learnt({}), [], {}, str(error))
        # The first opening must see what later ones will, such as lists in place of tuples.
        return Found(Learnt(arrays, json.loads(json.dumps(notes))), warnings, {})

    def _settle(self, build: Build, share: Share, wait: bool, data: DataFile) -> None:
        advance = share(data.entry.size)
        if not self._gets_one(data):
            self._keep(data, self._built(build, data, advance))
        elif not self._take_turn(build, data, advance, wait):
            return
        advance(data.entry.size)

    def _take_turn(self, build: Build, data: DataFile, advance: Advance, wait: bool) -> bool:
        """Load or build one file's sidecar. False if it is left to another process for now."""
        shelf, own = self._shelf, self._shelf.builder
        # Each set of options has its own lock, so nobody waits for a build that is of no use.
        ending = f".{shelf.name}-v{shelf.version}.{checksum(own.encode()):016x}.lock"
        patience = patience_for(data.entry.size) if wait else 0
        with turn([stem + ending for stem in data.stems()], patience) as free:
            if not (free or wait):
                return False
            if not shelf.slot_of(data):
                self._renew(build, data, advance)
                return True
        # The lock is released, so the processes that waited load the sidecar side by side.
        if not self._keep(data, shelf.load(data)):
            self._renew(build, data, advance)
        return True

    def _renew(self, build: Build, data: DataFile, advance: Advance) -> None:
        data.look_again()
        about = data.about()
        found = self._built(build, data, advance)._replace(about=about)
        if not data.is_unchanged():
            raise DataError(f"cannot open {data.title}: it changed while it was being read")
        self._keep(data, found)
        if not self._shelf.save(data, found):
            self._unsaved[data.title] = data
