"""Reads the index files that fastio wrote before it had sidecars. It writes them no more."""

import contextlib
import struct

import numpy as np

from ..._base.errors import DataError
from ..._storage.sidecar import Stamp, places
from ..._system.checksum import checksum
from ..._system.file import File

# The magic; the tar's stamp; the number of members; the bytes of names, extensions and folders.
# Those four blocks follow, and then a checksum of everything before it.
_HEADER = struct.Struct("<8sQqQ4Q")
_MEMBER_SIZE = 32


def paths(tar: str) -> list[str]:
    return [stem + ".index" for stem in places.stems(tar, cache_subfolder="tar")]


def _blocks(data: bytearray, stamp: Stamp) -> list[bytes] | None:
    body = memoryview(data)[:-8]
    if len(body) < _HEADER.size or checksum(body) != int.from_bytes(data[-8:], "little"):
        return None
    magic, size, date, ends, members, *texts = _HEADER.unpack_from(body)
    sizes = [members * _MEMBER_SIZE, *texts]
    if (magic, size, date, ends) != (b"fiotar01", *stamp) or _HEADER.size + sum(sizes) != len(body):
        return None
    stops = _HEADER.size + np.cumsum(sizes)
    return [bytes(body[stop - size : stop]) for stop, size in zip(stops, sizes, strict=True)]


def read(tar: str, stamp: Stamp) -> list[bytes] | None:
    """The members, names, extensions and folders, from an index that is intact and not stale."""
    for path in paths(tar):
        with contextlib.suppress(DataError), File(path) as file:
            # A name is stored twice at most, as an extension too, so a longer file is no index.
            data = bytearray(min(file.size, 3 * stamp.size + 1024))
            file.pread_into(data, 0)
            if blocks := _blocks(data, stamp):
                return blocks
    return None
