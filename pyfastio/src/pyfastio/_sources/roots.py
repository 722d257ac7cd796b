"""The folder that a source's files lie under, on this machine or at a URL."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .._base.errors import DataError
from .._base.paths import absolute
from .._base.urls import is_url, joined, title_of, url_in
from .._storage.volume import Entry
from .._storage.whole_files import FileList, ListedStore, WholeFiles
from .._system import listing
from .._system.file import AnyPath
from .._system.listing import Listing, is_clutter, is_litter, sort_key
from .._system.platform import unlimited
from .finding import Access

if TYPE_CHECKING:
    from .._storage.remote.hosts import Hosts

# A guess may try a sentence as a name, to which a server could answer with an error.
_PLAUSIBLE_NAME = re.compile(r"[^/\0-\x1f][^\0-\x1f]{0,500}")


class Root:
    """A folder of this machine. Names are relative to it, and have forward slashes."""

    remote = False

    def __init__(self, path: str) -> None:
        self.path, self.title = path, title_of(path)

    def spelt(self, written: str) -> str:
        """The name of the file that a table or a list means."""
        return listing.relative_name(self.path, written)

    def is_file(self, written: str) -> bool:
        return listing.is_file(self.path, written)

    def contents(self, name: str) -> bytes:
        """All of one small file."""
        try:
            return Path(unlimited(path := os.path.join(self.path, *name.split("/")))).read_bytes()
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror}") from None

    def has_backslashes(self, folder: str) -> bool:
        """Whether any name in one of its folders may hold one."""
        try:
            with os.scandir(unlimited(os.path.join(self.path, folder))) as entries:
                return any("\\" in entry.name for entry in entries)
        except (OSError, ValueError) as error:
            return not isinstance(error, FileNotFoundError)

    def names_in(self, folder: str) -> list[str]:
        """What one of its folders holds, in any order. It is empty if that cannot be listed."""
        with suppress(OSError, ValueError):
            return os.listdir(unlimited(listing.full_path(self.path, folder)))
        return []

    def visible_files(self) -> list[str]:
        """Those at any depth, sorted, with the root's own first."""
        return listing.list_files(self.path)

    def listing(self, extensions: Collection[str], what: str) -> Listing:
        """Its files that have these extensions, by class. `what` is a word for them."""
        return listing.list_folder(self.path, extensions, what)

    def store(self, name: str, lists: Sequence[FileList]) -> ListedStore:
        return WholeFiles(name, lists)

    def can_list(self) -> bool:
        return True

    def close(self) -> None:
        """End its connections, unless a store has been made, which does that."""


class RemoteRoot(Root):
    remote = True

    def __init__(self, url: str, hosts: "Hosts") -> None:
        super().__init__(url)
        self.hosts, self.volume = hosts, hosts.volume(url)

    def spelt(self, written: str) -> str:
        written = written.replace("\\", "/")
        while written.startswith("./"):
            written = written[2:].lstrip("/")
        return os.fsdecode(written.encode(errors="surrogatepass"))

    def is_file(self, written: str) -> bool:
        if is_url(written) or not _PLAUSIBLE_NAME.fullmatch(written):
            return False
        from .._storage.remote.failures import MissingError, NoRangesError

        try:
            return self.volume.entries([url_in(self.path, self.spelt(written))])[0] is not None
        except MissingError:  # Some servers refuse a name that they do not have.
            return False
        except NoRangesError:  # It is there, and will be read whole.
            return True

    def contents(self, name: str) -> bytes:
        return self.hosts.contents(url_in(self.path, name))

    def has_backslashes(self, folder: str) -> bool:
        return False

    def _named(self, folder: str, entries: Iterable[Entry]) -> list[str]:
        """The names of a folder's objects, whose URLs have its query at their end."""
        before, after = joined(folder, "\0").split("\0")
        return [path[len(before) :].removesuffix(after) for path, _, _ in entries]

    def names_in(self, folder: str) -> list[str]:
        url = url_in(self.path, folder) if folder else self.path
        return self._named(url, self.volume.files_in(url) or ())

    @cached_property
    def entries(self) -> list[Entry] | None:
        """Its objects at any depth, or None if it cannot be listed."""
        return self.volume.files_in(self.path, deep=True)

    def can_list(self) -> bool:
        return self.entries is not None

    def close(self) -> None:
        self.hosts.close()

    def _names(self) -> list[str]:
        """Those of its objects, but for litter and what lies in hidden folders."""
        if self.entries is None:
            raise DataError(
                f"cannot list {self.title}; name its files in a table, for fio.Manifest, or pack "
                "them and upload the result"
            )
        split = (name.rpartition("/") for name in self._named(self.path, self.entries))
        return [
            folder + slash + name
            for folder, slash, name in split
            if name and not is_litter(name) and not any(map(is_clutter, folder.split("/")))
        ]

    def visible_files(self) -> list[str]:
        def place(name: str) -> list[tuple[str, str]]:
            folder, _, own = name.rpartition("/")
            return list(map(sort_key, (folder.partition("/")[0], folder, own)))

        return sorted((n for n in self._names() if not is_clutter(n.rpartition("/")[2])), key=place)

    def listing(self, extensions: Collection[str], what: str) -> Listing:
        return listing.list_names(self.title, self._names(), (), extensions, what)

    def store(self, name: str, lists: Sequence[FileList]) -> ListedStore:
        from .._storage.remote.files import RemoteFiles

        return RemoteFiles(name, lists, self.hosts, vars(self).get("entries") or ())


def hosts_of(named: Iterable[str], access: Access) -> "Hosts":
    """The servers of a source for which the user has `named` these URLs."""
    from .._storage.remote.hosts import Hosts  # Its client is slow to import.

    return Hosts(named, *access)


def root_at(folder: AnyPath | Root, access: Access) -> Root:
    """`fio.open` passes on the Root that it has listed, so that it is not listed again."""
    if isinstance(folder, Root):
        return folder
    if is_url(folder):
        return RemoteRoot(folder, hosts_of([folder], access))
    access.refuse_if_given()
    return Root(absolute(folder))
