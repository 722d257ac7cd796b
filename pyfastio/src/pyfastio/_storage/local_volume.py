"""This machine's file systems, as a volume."""

import errno
import glob
import os
import re
import stat
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.errors import DataError
from .._system.file import File
from .._system.platform import unlimited
from .local import LocalFiles
from .store import Store
from .volume import Entry, Request, Volume, Whole

_WILDCARD = re.compile(r"[*?\[]")


def _exists(path: str) -> bool:
    return os.path.lexists(unlimited(path))


def _existing_part(pattern: str) -> str:
    """The longest leading folder that exists. Brackets in its name are not wildcards."""
    folder = os.path.dirname(pattern)
    while not _exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder


def _entry(path: str) -> Entry | None:
    try:
        about = os.stat(unlimited(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows allows no wildcard in a name.
            return None
        raise DataError(f"{path}: cannot open: {error.strerror}") from None
    return (
        None if stat.S_ISDIR(about.st_mode) else Entry(path, about.st_size, f"{about.st_mtime_ns}")
    )


def _files_among(paths: Iterable[str]) -> list[Entry]:
    """A broken link stays, with no version, as to pass over it would silently lose its samples."""
    files = (path for path in paths if not os.path.isdir(unlimited(path)))
    return [_entry(path) or Entry(path, 0) for path in files]


class _UncheckedFiles(LocalFiles):
    checksummed = False
    keeps_files_open = False


class LocalVolume(Volume):
    remote = False

    def entries(self, paths: Sequence[str]) -> list[Entry | None]:
        return list(map(_entry, paths))

    def files_in(self, folder: str, deep: bool = False) -> list[Entry] | None:
        if not os.path.isdir(unlimited(folder)):
            return None
        pattern = os.path.join(glob.escape(folder), *["**"] * deep, "*")
        return _files_among(glob.glob(pattern, recursive=True))

    def matches(self, path: str) -> list[Entry] | None:
        folder = _existing_part(path)
        if _exists(path) or not _WILDCARD.search(path, len(folder)):
            return None
        return _files_among(glob.glob(glob.escape(folder) + path[len(folder) :], recursive=True))

    def read(self, requests: Sequence[Request]) -> list[Any]:
        results = []
        for file, start, end in requests:
            results.append(data := np.empty(end - start, np.uint8).data)
            with File(file.path) as opened:
                if opened.pread_into(data, start) < len(data):
                    raise DataError(f"cannot read {file.path}: it ends before byte {end}")
        return results

    def read_whole(self, paths: Sequence[str]) -> list[Whole | DataError]:
        def whole(path: str) -> Whole | DataError:
            try:
                file = self.entry(path)
                return Whole(self.read([Request(file, 0, file.size)])[0], file.version)
            except DataError as error:
                return error

        return list(map(whole, paths))

    def open(self, file: Entry) -> File:
        return File(file.path)

    def store(self, name: str, files: Sequence[Entry]) -> Store:
        return _UncheckedFiles(name, [file.path for file in files], [file.size for file in files])


LOCAL = LocalVolume()
