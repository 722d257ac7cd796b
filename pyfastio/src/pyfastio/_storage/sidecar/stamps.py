"""Telling whether a data file is still the one that a sidecar was built from."""

import os
from typing import NamedTuple

import numpy as np

from ..._base.errors import DataError
from ..._system.checksum import checksum
from ..._system.file import File
from ..._system.platform import unlimited
from ..volume import Entry, Readable, Request, Volume

_END_SIZE = 16 << 10
_WINDOW = 1 << 20  # It stays in the processor's cache between the read and the checksum.


class Stamp(NamedTuple):
    size: int
    date: int  # Of the last change, in nanoseconds. It is 0 at a URL.
    checksum: int  # Of the whole file, or of its two ends.


def _checksum_of_ends(file: File, size: int) -> int:
    ends = np.zeros((2, _END_SIZE), np.uint8)
    file.pread_into(ends[0], 0)
    file.pread_into(ends[1], max(size - _END_SIZE, 0))
    return checksum(ends.reshape(-1))


def _checksum_of_all(file: Readable, size: int) -> int:
    window = np.empty(_WINDOW, np.uint8)
    sums = [checksum(window[: file.pread_into(window, at)]) for at in range(0, size, _WINDOW)]
    return checksum(np.array(sums, "<u8"))


def stamp_of(path: str, ends_only: bool) -> Stamp:
    with File(path) as file:
        try:
            date = os.stat(unlimited(path)).st_mtime_ns
        except OSError as error:
            raise DataError(f"{path}: cannot open: {error.strerror}") from None
        size = file.size
        return Stamp(size, date, (_checksum_of_ends if ends_only else _checksum_of_all)(file, size))


def stamp_at_url(volume: Volume, file: Entry, ends_only: bool) -> Stamp:
    if not ends_only:
        with volume.open(file) as opened:
            return Stamp(file.size, 0, _checksum_of_all(opened, file.size))
    ends, length = np.zeros((2, _END_SIZE), np.uint8), min(file.size, _END_SIZE)
    if length:
        wanted = [Request(file, 0, length), Request(file, file.size - length, file.size)]
        ends[:, :length] = [np.frombuffer(end, np.uint8) for end in volume.read(wanted)]
    return Stamp(file.size, 0, checksum(ends.reshape(-1)))
