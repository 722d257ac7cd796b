"""Finding the checkpoints of the JPEGs in one tar."""

from functools import partial

import numpy as np

from ..._base.urls import title_of
from ..._storage.parts import fetch_parts
from ..._storage.sidecar import Indexing, Learnt, Reading
from ..._storage.store import Parts, Store
from ..._storage.volume import Entry, Volume
from ..._system.checksum import checksum
from .. import checkpoints
from .members import Index

_JPEG_EXTENSIONS = ("jpg", "jpeg", "jpe", "jfif")
_LEAST_SIZE = 1 << 10  # The decoder scans no smaller file.


def jpeg_members(index: Index) -> np.ndarray:
    is_jpeg = [name.rpartition(".")[2].lower() in _JPEG_EXTENSIONS for name in index.extensions]
    named = np.array(is_jpeg, bool)[index.members["extension"]]
    members: np.ndarray = index.members[named & (index.members["size"] > _LEAST_SIZE)]
    return members


def _read(store: Store, members: np.ndarray, rows: np.ndarray) -> list[bytes]:
    found = members[rows]
    return fetch_parts(store, [Parts(found["offset"].copy(), found["size"].copy())])[0].each()


def _build(tar: Entry, members: np.ndarray, reading: Reading) -> Learnt:
    store = reading.volume.store(title_of(tar.path), [tar])
    return checkpoints.learn(partial(_read, store, members), len(members), reading)


def task_for(volume: Volume, tar: Entry, members: np.ndarray) -> Indexing:
    digest = checksum(np.ascontiguousarray(members["checksum"]))
    return checkpoints.task(volume, tar.path, tar.size, digest, partial(_build, tar, members))
