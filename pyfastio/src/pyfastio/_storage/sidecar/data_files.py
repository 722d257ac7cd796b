"""The file that a sidecar is about: how it is recognised, and where its sidecars lie."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..._base.urls import title_of
from ..volume import Entry, Request, Volume
from . import places
from .stamps import Stamp, stamp_at_url, stamp_of


class DataFile(ABC):
    def __init__(self, volume: Volume, entry: Entry, ends_only: bool) -> None:
        self.volume, self.entry, self._ends_only = volume, entry, ends_only
        self.title = title_of(entry.path)

    @abstractmethod
    def _stamped(self) -> Stamp: ...

    @cached_property
    def stamp(self) -> Stamp:
        return self._stamped()

    def about(self) -> dict[str, Any]:
        """What a sidecar's header says of the file."""
        # With a checksum of every byte, a copy that has lost its date can keep its sidecar.
        date = {"date": self.stamp.date} if self._ends_only else {}
        return {"size": self.stamp.size, "checksum": f"{self.stamp.checksum:016x}", **date}

    def has_contents(self, about: Mapping[str, Any]) -> bool:
        """Whether a header describes this file or a copy of it, whatever its date."""
        same_size = about["size"] == self.entry.size
        return bool(same_size and about["checksum"] == self.about()["checksum"])

    @abstractmethod
    def stems(self) -> list[str]:
        """How the paths of its sidecars on this machine begin, the best first."""

    @abstractmethod
    def fits(self, about: Mapping[str, Any]) -> bool:
        """Whether the header of a sidecar on this machine describes the file as it is."""

    @abstractmethod
    def is_unchanged(self) -> bool: ...

    def look_again(self) -> None:  # noqa: B027
        """Take the file as it is now, since it may have changed while others were built."""


class OnDisk(DataFile):
    def _stamped(self) -> Stamp:
        return stamp_of(self.entry.path, self._ends_only)

    def stems(self) -> list[str]:
        return places.stems(self.entry.path)

    def fits(self, about: Mapping[str, Any]) -> bool:
        return about == self.about()

    def is_unchanged(self) -> bool:
        return self._stamped() == self.stamp

    def look_again(self) -> None:
        self.stamp = self._stamped()


class AtUrl(DataFile):
    def _stamped(self) -> Stamp:
        return stamp_at_url(self.volume, self.entry, self._ends_only)

    def stems(self) -> list[str]:
        url, size, version = self.entry
        # A query is left out of the title, and may be all that tells two files apart.
        by_version = version and self._ends_only and "?" not in url
        key = ascii((self.title, size, version, None if by_version else self.stamp.checksum))
        return [places.shared_stem(key)]

    def fits(self, about: Mapping[str, Any]) -> bool:
        return bool(about["size"] == self.entry.size)  # The stem says the rest.

    def is_unchanged(self) -> bool:
        # Each read is held to the version, if there is one.
        return bool(self.entry.version) or self._stamped() == self.stamp


class Summary(Entry):
    """Data that may be many files. Its `version` is a digest of them, in 16 hexadecimal digits."""


class Digested(DataFile):
    """It is known by its source's word, so its sidecars are found without reading it."""

    def _stamped(self) -> Stamp:
        return Stamp(self.entry.size, 0, int(self.entry.version, 16))

    def stems(self) -> list[str]:
        return [places.shared_stem(self.title)] if self.volume.remote else places.stems(self.title)

    def fits(self, about: Mapping[str, Any]) -> bool:
        return self.has_contents(about)

    def is_unchanged(self) -> bool:
        return True


def data_file(volume: Volume, entry: Entry, ends_only: bool) -> DataFile:
    if isinstance(entry, Summary):
        return Digested(volume, entry, ends_only)
    return (AtUrl if volume.remote else OnDisk)(volume, entry, ends_only)


def contents_at(volume: Volume, url: str, most: int) -> Any:
    """A small file's bytes. None if there is no such file, or it has more than `most`."""
    file = volume.optional(url)
    return volume.read([Request(file, 0, file.size)])[0] if file and 0 < file.size <= most else None
