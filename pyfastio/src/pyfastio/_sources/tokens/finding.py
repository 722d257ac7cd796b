"""From paths, patterns and Megatron's prefixes to token files and their indexes."""

import os
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ..._base.errors import DataError
from ..._base.side_by_side import map_rows_side_by_side
from ..._base.urls import is_url, split_url, title_of
from ..._storage.volume import Entry, Volume
from ..._system.file import AnyPath
from ..finding import Access, Found, checked_patterns, find_files, spellings
from ..splits import warn_of_mixing

_SUFFIXES = ".bin", ".npy"


class Pair(NamedTuple):
    data: Entry
    idx: Entry | None  # Megatron's index.


def _has_suffix(path: str, suffix: str) -> bool:
    return title_of(path).endswith(suffix)


def _renamed(path: str, old: str, new: str) -> str:
    """The path with another ending. A URL keeps its query."""
    name, query = split_url(path) if is_url(path) else (path, "")
    return name.removesuffix(old) + new + query


def _with_prefixes(texts: list[str], found: Found, access: Access) -> Found:
    """Search again, taking each name that is missing for the prefix of a .bin and an .idx."""
    indexes = {path: _renamed(path, "", ".idx") for path in found.absent}
    entries = found.volume.entries(list(indexes.values()))
    unknown = [path for path, entry in zip(indexes, entries, strict=True) if entry is None]
    found._replace(absent=unknown).check_present(". Nor is it the prefix of a .bin and an .idx")
    paths = [
        indexes.get(path if is_url(path) else os.path.abspath(path), path)
        for text in texts
        for path in ([text] if os.path.lexists(text) else spellings(text))
    ]
    again = find_files(paths, access, _SUFFIXES, "token file")
    return again._replace(title=found.title)


def _paired(volume: Volume, file: Entry) -> Pair:
    if _has_suffix(file.path, ".idx"):
        return Pair(volume.entry(_renamed(file.path, ".idx", ".bin")), file)
    if _has_suffix(file.path, ".bin"):
        return Pair(file, volume.optional(_renamed(file.path, ".bin", ".idx")))
    return Pair(file, None)


def _pairs(volume: Volume, files: list[Entry]) -> list[Pair]:
    # A listing of Megatron's folder names both halves of a pair, which must count once.
    implied = {_renamed(f.path, ".bin", ".idx") for f in files if _has_suffix(f.path, ".bin")}
    files = [file for file in files if file.path not in implied]
    return list((map_rows_side_by_side if volume.remote else map)(partial(_paired, volume), files))


def find_pairs(files: AnyPath | Iterable[AnyPath], access: Access) -> tuple[Found, list[Pair]]:
    texts = checked_patterns(files)
    found = find_files(texts, access, _SUFFIXES, "token file")
    if found.absent:
        with closing(found.volume):
            found = _with_prefixes(texts, found, access)
    try:
        found.check_present()
        warn_of_mixing(files, found)
        return found, _pairs(found.volume, found.files)
    except DataError:
        found.volume.close()
        raise
