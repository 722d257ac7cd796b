"""A tar's index: the name, place and checksum of each member, kept in a sidecar."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._storage.sidecar import Learnt, Sidecar, Stamp
from ..._system.file import File
from ..._system.listing import is_clutter, is_litter
from . import released_index
from .scanning import FAULTS, scan

MEMBER = np.dtype(
    [("offset", "<i8"), ("size", "<i8"), ("checksum", "<u8"), ("key", "<i4"), ("extension", "<i4")]
)


class Index(NamedTuple):
    size: int  # The tar's size in bytes.
    members: np.ndarray  # `key` numbers the samples, and `extension` is a place in `extensions`.
    names: bytes  # Each member's name, followed by a NUL.
    extensions: list[str]
    folders: list[str]


def split_names(joined: bytes) -> list[str]:
    return joined.decode(errors="surrogateescape").split("\0")[:-1]


def split_key(name: str) -> tuple[str, str]:
    """WebDataset's rule: the extension starts at the first dot of the last component."""
    dot = name.find(".", start := name.rfind("/") + 1)
    return (name, "") if dot <= start else (name[:dot], name[dot + 1 :].lower())


def _visible(folder: str) -> bool:
    return not any(is_clutter(part) and part != ".." for part in folder.split("/"))


def _wanted(name: str) -> bool:
    """False for clutter. A hidden file that looks like data is kept, so a warning can count it."""
    folder, _, last = name.rpartition("/")
    if last.startswith(".") and extension_of(last) not in FILE_EXTENSIONS:
        return False
    return bool(last) and not is_litter(last) and _visible(folder)


def _learnt(index: Index) -> Learnt:
    arrays = {"members": index.members, "names": np.frombuffer(index.names, np.uint8)}
    notes = {"size": index.size, "extensions": index.extensions, "folders": index.folders}
    return Learnt(arrays, notes)


def _index(learnt: Learnt) -> Index:
    arrays, notes = learnt
    return Index(members=arrays["members"], names=arrays["names"].tobytes(), **notes)


def _build(tar: str, title: str, nested: bool) -> Learnt:
    with File(tar) as file:
        size, contents = file.size, scan(file, title, nested)
    names, rows, samples = [], [], 0
    extensions: dict[str, int] = {}
    latest: dict[str, int] = {}
    filled: set[tuple[int, int]] = set()
    for name, place in zip(contents.names, contents.places, strict=True):
        if not _wanted(name):
            continue
        key, extension = split_key(name)
        number = extensions.setdefault(extension, len(extensions))
        # A name that comes again starts another sample, as where two tars were joined.
        if key not in latest or (latest[key], number) in filled:
            latest[key], samples = samples, samples + 1
        filled.add((latest[key], number))
        names.append(name)
        rows.append((*place, latest[key], number))
    folders = [name for name in contents.folders if name and _visible(name)]
    joined = "\0".join([*names, ""]).encode(errors="surrogateescape")
    return _learnt(Index(size, np.array(rows, MEMBER), joined, list(extensions), folders))


def _is_valid(learnt: Learnt, stamp: Stamp) -> bool:
    """Whether every member has a name, lies inside the tar, and has a key and an extension."""
    size, members, names, extensions, folders = _index(learnt)
    if size != stamp.size or members.dtype != MEMBER or members.shape != (names.count(0),):
        return False
    inside = (members["offset"] >= 0) & (members["size"] <= size - members["offset"])
    known = (members["extension"] >= 0) & (members["extension"] < len(extensions))
    known &= (members["key"] >= 0) & (members["key"] <= np.arange(len(members)))
    named = names[-1:] in (b"", b"\0") and all(type(each) is str for each in extensions + folders)
    return named and bool((inside & known & (members["size"] > -len(FAULTS))).all())


def _from_release(tar: str, stamp: Stamp) -> Learnt | None:
    if not (blocks := released_index.read(tar, stamp)):
        return None
    members, names, *texts = blocks
    return _learnt(
        Index(stamp.size, np.frombuffer(members, MEMBER), names, *map(split_names, texts))
    )


# The version must change with the arrays, and with what `_build` passes over or groups. Reading
# a whole tar to see if it has changed would cost as much as indexing it, and each member's contents
# are checked as they are read, so only its date and its two ends are looked at.
_SIDECAR = Sidecar("members", 1, ends_only=True, is_valid=_is_valid, older=_from_release)
_NESTED = Sidecar("nested-members", 1, ends_only=True, is_valid=_is_valid)


def index_paths(tar: str) -> list[str]:
    """Everywhere that the tar's index may be, in the order in which it is looked for."""
    return _SIDECAR.paths(tar) + released_index.paths(tar) + _NESTED.paths(tar)


def indexes_of(tars: Sequence[str], originals: Sequence[str], nested: bool = False) -> list[Index]:
    """The index of each tar. One that is a temporary copy of its original gets no sidecar."""
    original = dict(zip(tars, originals, strict=True))
    copies = {tar for tar in tars if tar != original[tar]}
    found = (_NESTED if nested else _SIDECAR).get_all(
        tars, lambda tar, _: _build(tar, original[tar], nested), temporary=copies, stacklevel=3
    )
    return [_index(learnt) for learnt in found]
