"""Building a tar's index, and keeping it in a sidecar."""

import os
from collections.abc import Mapping
from functools import partial

import numpy as np

from ..._base.errors import DataError
from ..._base.urls import title_of
from ..._storage.sidecar import DamagedFileError, Learnt, Reading, Sidecar, Stamp
from ..._storage.volume import Entry, Readable, Volume
from . import dali, released_index
from .compression import compression_of, refusal
from .members import MEMBER, Index, Knows, index_of, split_names
from .scanning import FAULTS, scan
from .streaming import Metered, Through


def _scanned(reading: Reading, file: Readable, title: str, nested: bool) -> Index:
    with file:
        try:
            return index_of(file.size, scan(Metered(file, reading.advance), title, nested))
        except DamagedFileError:
            if method := compression_of(file):  # Its name did not give it away.
                raise DataError(refusal(title, method)) from None
            raise


def build(
    reading: Reading,
    nested: bool = False,
    titles: Mapping[str, str] | None = None,
    through: Through | None = None,
) -> Learnt:
    """`titles` names the tars that are copies. Reading `through` a store fills its disk cache."""
    volume, tar = reading.volume, reading.file
    title = (titles or {}).get(tar.path) or title_of(tar.path)
    try:
        return _scanned(reading, (through or volume).open(tar), title, nested).as_learnt()
    except DamagedFileError:
        if not volume.remote:
            raise
    # The network may have done the damage, and then other ranks would not see it.
    return _scanned(reading, volume.open(tar), title, nested).as_learnt()


def _is_valid(needs: Knows, learnt: Learnt, stamp: Stamp) -> bool:
    """Whether every member has a name, lies inside the tar, and has a key and an extension."""
    size, members, names, extensions, folders, knows = Index.from_learnt(learnt)
    if knows < needs:
        return False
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
    extensions, folders = map(split_names, texts)
    return Index(stamp.size, np.frombuffer(members, MEMBER), names, extensions, folders).as_learnt()


def sidecar(nested: bool = False, needs: Knows = Knows.CHECKSUMS) -> Sidecar:
    """Its version must change with the arrays, and with what `index_of` passes over or groups.

    Reading a whole tar to see if it has changed would cost as much as indexing it, and each member
    is checked as it is read, so only its date and its two ends are looked at.
    """
    is_valid = partial(_is_valid, needs)
    if nested:
        return Sidecar("nested-members", 1, ends_only=True, is_valid=is_valid)
    foreign = dali.index_beside if needs < Knows.CHECKSUMS else None
    return Sidecar(
        "members", 1, ends_only=True, is_valid=is_valid, older=_from_release, foreign=foreign
    )


def kept_indexes(volume: Volume, tar: Entry) -> list[str]:
    """The files in which this machine keeps the tar's index."""
    if volume.remote:
        return sidecar().kept(volume, tar) + sidecar(nested=True).kept(volume, tar)
    paths = sidecar().paths(tar.path) + released_index.paths(tar.path)
    return list(filter(os.path.exists, paths + sidecar(nested=True).paths(tar.path)))
