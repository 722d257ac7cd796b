"""Loading and saving the sidecars of one kind."""

import contextlib
import io
import json
import random
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, BinaryIO, NamedTuple

from ..._base.errors import DataError
from ..._system.file import File
from ..volume import Entry, Readable, Volume
from . import container, places
from .container import InMemory, Learnt
from .data_files import DataFile, contents_at
from .stamps import Stamp

_SLOTS = 8  # How many sets of options have a sidecar at one time, for one data file.
_UNUSABLE = (DataError, ValueError, LookupError, TypeError)
_MOST_GROWTH = 16  # A sidecar is never this many times larger than its data, and a MiB.


class Found(NamedTuple):
    learnt: Learnt
    warnings: list[str]
    about: Mapping[str, Any]  # The header's description of the data file.
    damage: str = ""  # Why nothing could be learnt from it.


class DamagedFileError(DataError):
    """A build has read the file and found it faulty, as every other build of it would."""


def _always(learnt: Learnt, stamp: Stamp) -> bool:
    return True


@dataclass(frozen=True)
class Shelf:
    """The half of `Sidecar` that builds nothing. Its arguments are described there."""

    name: str
    version: int
    _: KW_ONLY
    options: Mapping[str, Any] | None = None
    min_size: int = 0
    ends_only: bool = False
    is_valid: Callable[[Learnt, Stamp], bool] = _always
    older: Callable[[str, Stamp], Learnt | None] | None = None
    foreign: Callable[[Volume, Entry], Learnt | None] | None = None

    @property
    def builder(self) -> str:
        return json.dumps([self.name, self.version, dict(self.options or {})], sort_keys=True)

    def slots(self, stem: str) -> list[str]:
        # The names are fixed because listing a folder once for each of its files is quadratic.
        stem, others = f"{stem}.{self.name}-v{self.version}", range(2, _SLOTS + 1)
        return [f"{stem}.sidecar", *(f"{stem}.{n}.sidecar" for n in others if self.options)]

    def slots_of(self, data: DataFile) -> list[str]:
        return [slot for stem in data.stems() for slot in self.slots(stem)]

    def read(
        self, file: Readable, title: str, fits: Callable[[Mapping[str, Any]], bool]
    ) -> Found | None:
        """What a sidecar holds, if it is intact, is of this kind, and `fits` the data."""
        try:
            header = (reader := container.Reader(file)).header
            about, size = header["data"], int(header["data"]["size"])
            stamp = Stamp(size, about.get("date", 0), int(about["checksum"], 16))
            if header["builder"] != self.builder:
                return None
        except _UNUSABLE:
            return None
        if fits(about):  # It may read the data file, whose errors are not the sidecar's.
            with contextlib.suppress(*_UNUSABLE):
                if "damage" in header:
                    return Found(Learnt({}), [], about, title.join(header["damage"]))
                if self.is_valid(learnt := Learnt(reader.arrays(), header["notes"]), stamp):
                    return Found(learnt, [title.join(each) for each in header["warnings"]], about)
        return None

    def write(self, file: BinaryIO, title: str, found: Found) -> None:
        header = {
            "builder": self.builder,
            "data": found.about,
            "notes": found.learnt.notes,
            # Without the file's path in them, they stay true when the data is moved.
            "warnings": [message.split(title) for message in found.warnings],
        }
        if found.damage:
            header["damage"] = found.damage.split(title)
        container.write(file, header, found.learnt.arrays)

    def as_bytes(self, title: str, found: Found) -> bytes:
        self.write(file := io.BytesIO(), title, found)
        return file.getvalue()

    def load(self, data: DataFile) -> Found | None:
        """The sidecar that this machine has."""
        for slot in self.slots_of(data):
            with contextlib.suppress(DataError), File(slot) as file:
                if found := self.read(file, data.title, data.fits):
                    return found
        if self.older and not data.volume.remote:
            learnt = self.older(data.entry.path, data.stamp)
            if learnt and self.is_valid(learnt, data.stamp):
                return Found(learnt, [], data.about())
        return None

    def find(self, data: DataFile) -> Found | None:
        """As `load`, or else what lies beside a URL, which is then kept on this machine."""
        if (found := self.load(data)) or not data.volume.remote:
            return found
        if found := self._uploaded(data) or self._foreign(data):
            self.save(data, found)
        return found

    def _uploaded(self, data: DataFile) -> Found | None:
        most = _MOST_GROWTH * data.entry.size + (1 << 20)
        for ending in self.slots(""):
            url = places.url_beside(data.entry.path, ending)
            if (contents := contents_at(data.volume, url, most)) is None:
                break
            found = self.read(InMemory(contents), data.title, data.has_contents)
            if found and not found.damage:  # The file may since have been mended in its middle.
                return found
        return None

    def _foreign(self, data: DataFile) -> Found | None:
        learnt = self.foreign(data.volume, data.entry) if self.foreign else None
        # It is never uploaded, so it can do without the requests for a checksum.
        about = {"size": data.entry.size, "checksum": "0" * 16}
        usable = learnt and self.is_valid(learnt, Stamp(data.entry.size, 0, 0))
        return Found(learnt, [], about) if learnt and usable else None

    def slot_of(self, data: DataFile) -> str | None:
        """The slot whose header says that it is this kind's, and is not stale."""
        slots = self.slots_of(data)
        return next((slot for slot in slots if _builder_in(slot, data.fits) == self.builder), None)

    def save(self, data: DataFile, found: Found) -> str | None:
        """The slot that was written, if any could be."""
        for stem in data.stems():
            with contextlib.suppress(OSError):
                return self.save_at(stem, data.title, found, data.fits)
        return None

    def not_saved(self, data: DataFile) -> str:
        tried = " or ".join(self.slots(stem)[0] for stem in data.stems())
        return (
            f"cannot save the sidecar of {data.title} as {tried}, so every run will build it "
            f"again; let {places.folder_variable()} name a folder that can be written"
        )

    def save_at(
        self, stem: str, title: str, found: Found, fits: Callable[[Mapping[str, Any]], bool]
    ) -> str:
        """Write to a slot, which is returned, and empty the others that are of no further use."""
        slots = self.slots(stem)
        spare = [slot for slot in slots if _builder_in(slot, fits) in (None, self.builder)]
        for slot in spare[1:]:
            places.remove(slot)
        # If the oldest always went, options that are used in rotation would never find theirs.
        chosen = spare[0] if spare else random.Random().choice(slots)
        with places.replacing(chosen) as file:
            self.write(file, title, found)
        return chosen


def _builder_in(slot: str, fits: Callable[[Mapping[str, Any]], bool]) -> str | None:
    """What built the sidecar in a slot, by its header. None if it is missing or stale."""
    with contextlib.suppress(*_UNUSABLE), File(slot) as file:
        header = container.Reader(file).header
        if fits(header["data"]):
            return str(header["builder"])
    return None
