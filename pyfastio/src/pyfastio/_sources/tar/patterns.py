"""Which paths, globs and brace patterns mean tar files."""

import os
from collections.abc import Iterable

from ..._base.errors import DataError, UsageError
from ..._base.urls import HUB, is_url, protocol_of
from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.file import AnyPath, File
from ..._system.listing import is_clutter
from ..._system.platform import unlimited
from ..finding import Access, Found, expanded, find_files
from ..splits import warn_of_mixing
from .scanning import BLOCK, is_header

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")


def _holds_only_tars(folder: str) -> bool:
    """Whether a folder has tars, and no subfolder, image or audio file. Notes do not count."""
    found = False
    with os.scandir(unlimited(folder)) as entries:
        for entry in entries:
            if not is_clutter(entry.name):
                if entry.is_dir() or extension_of(entry.name) in FILE_EXTENSIONS:
                    return False
                found |= entry.name.lower().endswith(SUFFIXES)
    return found


def means_tars(path: str) -> bool:
    """Whether `fio.open` should take a path or a pattern for tar files."""
    try:
        if os.path.isdir(unlimited(path)):
            return _holds_only_tars(path)
        if path.lower().endswith(SUFFIXES):
            return True
        if not os.path.lexists(unlimited(path)):
            found = find_tars(next(expanded(path)), Access())
            names = [*(file.path for file in found.files), *found.absent]
            return any(name.lower().endswith(SUFFIXES) for name in names)
        with File(path) as file:
            start = bytearray(BLOCK)
            file.pread_into(start, 0)
        return is_header(bytes(start))
    except (OSError, DataError):  # The source that takes the path will report this.
        return False


def find_tars(patterns: AnyPath | Iterable[AnyPath], access: Access) -> Found:
    first = patterns[0] if isinstance(patterns, list | tuple) and patterns else patterns
    if isinstance(first, str) and first.startswith("pipe:"):
        raise UsageError(
            "tar files are read by byte range, not from a pipe: give their paths or their URLs"
        )
    # A repository of the Hub keeps its shards in folders, and often has several splits.
    on_hub = is_url(first) and protocol_of(first) == HUB
    found = find_files(patterns, access, SUFFIXES, "tar file", deep=on_hub)
    if on_hub:
        warn_of_mixing(patterns, found)
    return found
