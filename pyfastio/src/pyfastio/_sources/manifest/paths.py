"""From paths as a manifest writes them to the names of files."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._data.strings import Strings
from ..._system.listing import full_path
from ..roots import Root

_LEADING_DOTS = re.compile(r"\A(?:\./+)+(?=[^/])")
_SPLIT = re.compile(r"(?:train|val|test)(?:ing|id|idation)?\d*", re.IGNORECASE)


class Disk:
    """All that parsing learns from other files. A sidecar fits while the answers stay the same."""

    def __init__(self, root: Root) -> None:
        self.root = root
        self.files: dict[str, bool] = {}
        self.folders: dict[str, bool] = {}
        self._named_root: str | None = None

    def root_by_name(self) -> str:
        """The root, for a guess that goes by what it is called."""
        self._named_root = self.root.title
        return self.root.title

    def is_file(self, written: str) -> bool:
        if written not in self.files:
            self.files[written] = self.root.is_file(written)
        return self.files[written]

    def has_backslashes(self, folder: str) -> bool:
        """Whether any name in the folder may hold one."""
        if folder not in self.folders:
            self.folders[folder] = self.root.has_backslashes(folder)
        return self.folders[folder]

    def answers(self) -> list[Any]:
        return [list(self.files.items()), list(self.folders.items()), self._named_root]

    def gives(self, answers: list[Any]) -> bool:
        files, folders, root = answers
        return (
            root in (None, self.root.title)
            and all(self.is_file(name) == was for name, was in files)
            and all(self.has_backslashes(name) == was for name, was in folders)
        )


def endings(path: str, root: str) -> Iterator[str]:
    """What a path that was written for another machine or folder may be from `root`, longest first.

    One that had `train/` is not taken to lie in `val`, nor `cat/1.jpg` in `dog`.
    """
    parts, here = path.lstrip("/").split("/"), re.split(r"[/\\]", root)
    yield "/".join(parts)
    is_absolute = path.startswith("/") or path[1:2] == ":"
    for start, dropped in enumerate(parts[:-1], 1):
        if _SPLIT.fullmatch(dropped) and dropped not in here:
            return
        if start < len(parts) - 1 or is_absolute or dropped == here[-1]:
            yield "/".join(parts[start:])


def foreign_start(cells: Sequence[str], disk: Disk) -> str | None:
    """What all the paths start with, and must lose to be found. Places365's start with a slash."""
    paths = [cell.replace("\\", "/") for cell in cells[:: len(cells) // 8 + 1]]
    for ending in endings(paths[0], disk.root_by_name()) if paths else ():
        start = paths[0].removesuffix(ending)
        if start and all(path.startswith(start) for path in paths):
            if any(disk.is_file(path.removeprefix(start)) for path in paths):
                return cells[0][: len(start)]
    return None


def simplified(paths: list[str], disk: Disk, from_windows: bool) -> list[str]:
    """Without `./` and, where no file can have them in its name, backslashes."""

    def with_slashes(path: str) -> str:
        before, backslash, _ = path.partition("\\")
        if not backslash or disk.has_backslashes(before[: before.rfind("/") + 1]):
            return path
        return path.replace("\\", "/")

    if from_windows:
        paths = list(map(with_slashes, paths))
    if "./" in "".join(paths):
        paths = [_LEADING_DOTS.sub("", path) for path in paths]
    return paths


def needs_lookup(path: str) -> bool:
    """Whether only the disk can tell what the file is called, or it may be no path at all."""
    if "\\" in path or "\0" in path:
        return True
    return not path.isascii() and not (
        sys.getfilesystemencoding() == "utf-8"
        and re.search("[\ud800-\udfff]", path) is None
        and unicodedata.is_normalized("NFD", path)
        and unicodedata.is_normalized("NFC", path)
    )


def _changed(names: Strings, changes: Iterable[tuple[int, bytes]]) -> Strings:
    """With other names in some rows, which come in order."""
    data, done, growth = bytearray(), 0, np.zeros(len(names.bounds), np.int64)
    for row, name in changes:
        start, end = names.bounds[row : row + 2].tolist()
        data += names.data.data[done:start]
        data += name
        done, growth[row + 1] = end, len(name) - (end - start)
    if not done:
        return names
    data += names.data.data[done:]
    bounds = np.add(growth.cumsum(out=growth), names.bounds, out=growth)
    return Strings(np.frombuffer(data, np.uint8), bounds)


def looked_up(root: Root, paths: Strings, rows: np.ndarray) -> tuple[Strings, dict[int, str]]:
    """The names in the file system's encoding, and the faults of those that cannot be paths."""
    faults = {}

    def changes() -> Iterator[tuple[int, bytes]]:
        for row in map(int, rows):
            name = root.spelt((written := paths.at(row)).decode(errors="surrogatepass"))
            try:
                encoded = os.fsencode(name)
            except UnicodeEncodeError:
                encoded = b"\0"
            if b"\0" in encoded:
                faults[row], encoded = f"{name!r:.80} is not a path", b""
            if encoded != written:
                yield row, encoded

    return _changed(paths, changes()), faults


def whole_paths(root: str, names: Strings) -> Strings | None:
    """Every name as a path from the top, or None if all of them are relative."""
    if len(names.data) < 2:
        return None
    first, second = (names.data[n:].take(names.bounds[:-1], mode="clip") for n in (0, 1))
    anchored = (first == ord("/")) | ((first == ord("~")) & (second == ord("/")))
    anchored |= second == ord(":")
    if not anchored.any():
        return None

    def whole(row: int) -> bytes:
        return (name := names.at(row)) and os.fsencode(full_path(root, os.fsdecode(name)))

    if anchored.all() and (first == first[0]).all() and b"" != whole(0) == names.at(0):
        return names
    return _changed(names, ((row, whole(row)) for row in range(names.length)))
