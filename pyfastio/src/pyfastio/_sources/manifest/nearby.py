"""Looking round a manifest for the files that a column names, so that a message can say where."""

import os
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..._media.kinds import extension_of
from ..._system.listing import is_clutter, is_file
from ..._system.platform import unlimited
from .paths import endings

_ENTRIES = 1000  # A folder of a million files shows its kind in the first few.
_LEVELS_UP = 3
_MANY_FOLDERS = 50
_MEDIA_FOLDER = re.compile(
    r"(jpeg|png)?_?(images?|imgs?|photos|masks?|segmentationclass|wavs?|audios?|clips|data)", re.I
)


class Find(NamedTuple):
    root: str
    extension: str
    example: str  # The path of one file.


class _Glance(NamedTuple):
    folder: str
    files: list[str]
    folders: list[str]


def _glance(folder: str) -> _Glance:
    seen = _Glance(folder, [], [])
    with suppress(OSError, ValueError), os.scandir(unlimited(folder)) as entries:
        for entry in islice(entries, _ENTRIES):
            if not is_clutter(entry.name):
                (seen.folders if entry.is_dir() else seen.files).append(entry.name)
    return seen


def _above(folder: str) -> Iterator[str]:
    for _ in range(_LEVELS_UP):
        if folder != (folder := os.path.dirname(folder)):
            yield folder


def _downwards(tops: Sequence[str], cells: Sequence[str]) -> Iterator[_Glance]:
    """The folders under `tops`, the shallowest first."""
    waiting, seen = deque(tops), set()
    while waiting:
        if (real := os.path.realpath(folder := waiting.popleft())) not in seen:
            seen.add(real)
            yield (glance := _glance(folder))
            names = sorted(glance.folders)
            if len(names) > _MANY_FOLDERS:
                # An id may start with its folder's name, as ImageNet's do.
                names = [n for n in names if any(cell.startswith(n) for cell in cells)] or names
            waiting.extend(os.path.join(folder, name) for name in names)


class Surroundings:
    """The first `count` folders under `tops`, and under the folders of media that lie above them.

    A dataset often keeps its lists in a folder beside its files, as Pascal VOC does.
    """

    def __init__(self, tops: Sequence[str], cells: Sequence[str], count: int) -> None:
        self._above = [_glance(up) for up in dict.fromkeys(u for t in tops for u in _above(t))]
        beside = [
            os.path.join(up.folder, name)
            for up in self._above
            for name in sorted(filter(_MEDIA_FOLDER.fullmatch, up.folders))
        ]
        self._below = list(islice(_downwards([*tops, *beside], cells), count))

    def find(self, cells: Sequence[str], extensions: Collection[str]) -> list[Find]:
        """Each root from which the cells name files."""
        nested = any("/" in cell.replace("\\", "/") for cell in cells)
        hits = {
            glance.folder: found
            for glance in self._below + self._above * nested
            if (found := _named_in(glance, cells, extensions))
        }
        most = len({cell for found in hits.values() for cell in found})
        roots = [root for root, found in hits.items() if len(found) == most > len(cells) // 2]
        if not roots and len(hits) > 1 and most > 1 and not nested:
            # They are spread over folders, of which only some may have been seen.
            few = all(map(str.isdecimal, cells)) and most <= len(cells) // 2
            top, first = os.path.commonpath(list(hits)), next(iter(hits.values()))
            if not few and any(top == glance.folder for glance in self._below):
                hits, roots = {top: first}, [top]
        examples = {root: next(iter(hits[root].values())) for root in roots}
        # A path's ending may lead to the same file from a deeper root.
        shallowest = {path: root for root, path in reversed(examples.items())}
        return [
            Find(root, extension_of(p), p) for root, p in examples.items() if shallowest[p] == root
        ]


def _first_file(folder: str, names: Iterator[str]) -> str | None:
    found = next((name for name in names if is_file(folder, name)), None)
    return found and os.path.join(folder, *found.split("/"))  # One file has one spelling.


def _named_in(glance: _Glance, cells: Sequence[str], extensions: Collection[str]) -> dict[str, str]:
    """The file of each cell that has one, from this folder."""
    media = [name for name in glance.files if extension_of(name) in extensions]
    found = {}
    for cell in cells:
        path, names = cell.replace("\\", "/"), media
        if "/" in path:
            starts = (e for e in endings(path, glance.folder) if "/" in e or media)
            path = next((e for e in starts if _may_hold(glance, e)), "")
            names = (
                _glance(os.path.join(glance.folder, os.path.dirname(path))).files if path else []
            )
        if names and (file := _first_file(glance.folder, _spellings(path, names, extensions))):
            found[cell] = file
    return found


def _may_hold(glance: _Glance, path: str) -> bool:
    return "/" not in path or os.path.isdir(os.path.join(glance.folder, os.path.dirname(path)))


def _spellings(path: str, neighbours: list[str], extensions: Collection[str]) -> Iterator[str]:
    """What the file would be called if it were named as its neighbours are."""
    if extension_of(path) in extensions:
        yield path
    split = [os.path.splitext(n) for n in neighbours[:64] if extension_of(n) in extensions]
    for extension, _ in Counter(extension for _, extension in split).most_common(3):
        yield path + extension
        if path.isdecimal():
            yield path.lstrip("0").zfill(len(split[0][0])) + extension
