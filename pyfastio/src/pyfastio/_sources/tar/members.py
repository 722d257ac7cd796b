"""A tar's index in memory: the name, place and checksum of each member."""

import enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._storage.sidecar import Learnt
from ..._system.listing import is_clutter, is_litter
from .scanning import Contents

MEMBER = np.dtype(
    [("offset", "<i8"), ("size", "<i8"), ("checksum", "<u8"), ("key", "<i4"), ("extension", "<i4")]
)


class Knows(enum.IntEnum):
    """How much an index has. DALI's have less than ours."""

    PLACES = 0  # Its names are made up, but for their extensions.
    NAMES = 1
    CHECKSUMS = 2


class Index(NamedTuple):
    size: int  # The tar's size in bytes.
    members: np.ndarray  # `key` numbers the samples, and `extension` is a place in `extensions`.
    names: bytes  # Each member's name, followed by a NUL.
    extensions: list[str]
    folders: list[str]
    knows: int = Knows.CHECKSUMS

    @classmethod
    def from_learnt(cls, learnt: Learnt) -> "Index":
        arrays, notes = learnt
        return cls(members=arrays["members"], names=arrays["names"].tobytes(), **notes)

    def as_learnt(self) -> Learnt:
        arrays = {"members": self.members, "names": np.frombuffer(self.names, np.uint8)}
        notes = {"size": self.size, "extensions": self.extensions, "folders": self.folders}
        return Learnt(
            arrays, notes | ({"knows": self.knows} if self.knows < Knows.CHECKSUMS else {})
        )


def split_names(joined: bytes) -> list[str]:
    return joined.decode(errors="surrogateescape").split("\0")[:-1]


def split_key(name: str) -> tuple[str, str]:
    """WebDataset's rule: the extension starts at the first dot of the last component."""
    dot = name.find(".", start := name.rfind("/") + 1)
    return (name, "") if dot <= start else (name[:dot], name[dot + 1 :].lower())


@lru_cache(256)  # Neighbours mostly share their folder.
def _visible(folder: str) -> bool:
    return not any(is_clutter(part) and part != ".." for part in folder.split("/"))


def visible_folders(names: list[str]) -> list[str]:
    return [name for name in names if name and _visible(name)]


def is_wanted(name: str) -> bool:
    """False for clutter. A hidden file that looks like data is kept, so a warning can count it."""
    folder, _, last = name.rpartition("/")
    if last.startswith(".") and extension_of(last) not in FILE_EXTENSIONS:
        return False
    return bool(last) and not is_litter(last) and _visible(folder)


def index_of(size: int, contents: Contents) -> Index:
    """The members that are wanted, grouped by key."""
    names, rows, samples = [], [], 0
    extensions: dict[str, int] = {}
    latest: dict[str, int] = {}
    filled: set[tuple[int, int]] = set()
    for name, place in zip(contents.names, contents.places, strict=True):
        if not is_wanted(name):
            continue
        key, extension = split_key(name)
        number = extensions.setdefault(extension, len(extensions))
        # A name that comes again starts another sample, as where two tars were joined.
        if key not in latest or (latest[key], number) in filled:
            latest[key], samples = samples, samples + 1
        filled.add((latest[key], number))
        names.append(name)
        rows.append((*place, latest[key], number))
    folders = visible_folders(contents.folders)
    joined = "\0".join([*names, ""]).encode(errors="surrogateescape")
    return Index(size, np.array(rows, MEMBER), joined, list(extensions), folders)


def in_folder(index: Index, folder: str) -> Index:
    start = folder.encode(errors="surrogateescape") + b"/"
    names = b"".join(start + name + b"\0" for name in index.names.split(b"\0")[:-1])
    return index._replace(names=names, folders=[folder])
