"""Finding files on this machine. Folders are listed, so that few files need to be looked at."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ..._base.errors import DataError, UsageError, escaped
from ..._storage.whole_files import FileList, ListedStore, WholeFiles
from ..._system.listing import composed, list_entries, list_files, relative_name
from ..._system.platform import unlimited
from ..finding import spellings
from .finding import Finder, Item, Matched, globbed, whole_folder
from .patterns import WILDCARD, existing_folder, folder_matcher, is_pattern

_WORTH_LISTING = 256  # With fewer of a folder's files in a list, each is looked up by itself.


def _is_folder(path: str) -> bool:
    return os.path.isdir(unlimited(path))


def _folders(root: str, pattern: str) -> Iterator[tuple[str, bool]]:
    """Those that a pattern leads to, each with a final slash, and whether it goes on below."""
    subfolders = cache(lambda folder: list_entries(os.path.join(root, folder))[1])
    choices = (f"/{choice}/".partition("/**/") for choice in spellings(pattern))
    ways = {(way if deep else way[:-1].rpartition("/")[0], deep) for way, deep, _ in choices}
    for way, deep in sorted(ways):
        folders = [""]
        for step in filter(None, way.split("/")):
            if len(folders) == 1 and _is_folder(os.path.join(root, folders[0], step)):
                folders = [f"{folders[0]}{step}/"]
            else:
                fits = folder_matcher(step).fullmatch
                folders = [
                    f"{up}{n}/" for up in folders for n in subfolders(up) if fits(composed(n))
                ]
        if not folders and not WILDCARD.search(way):
            raise DataError(escaped(f"there is no folder {os.path.join(root, *way.split('/'))}"))
        yield from ((folder, bool(deep)) for folder in folders)


def _globbed(path: str) -> Matched:
    root = existing_folder(path)
    pattern = path[len(os.path.join(root, "")) :].replace(os.sep, "/")
    candidates: dict[str, None] = {}  # Unlike a set it stays nearly in order, which sorts quickly.
    for folder, deep in _folders(root, pattern):
        inner = os.path.normpath(os.path.join(root, folder))
        names = list_files(inner) if deep else list_entries(inner)[0]
        candidates.update({folder + name: None for name in names if not name.startswith(".")})
    return globbed(path, root, pattern, candidates)


def _whole(folder: str) -> str:
    # To the system, ".." after a link is the parent of the link's target.
    return os.path.realpath(folder) if ".." in Path(folder).parts else os.path.abspath(folder)


def _looked_up(text: str) -> Item:
    spelt = text if text.isascii() else relative_name("", text)
    return os.path.split(spelt) if os.path.isfile(unlimited(spelt)) else text


def _spelt_out(text: str) -> list[str]:
    if not text:  # as from a shell variable that is not set
        raise UsageError("a path is empty; for the current folder, give '.'")
    is_list = "{" in text and not WILDCARD.search(text) and not os.path.lexists(unlimited(text))
    return spellings(text) if is_list else [text]


class OnDisk(Finder):
    def title(self, text: str) -> str:
        return os.path.abspath(text)

    def items(self, texts: Sequence[str]) -> list[Item]:
        texts = [each for text in texts for each in _spelt_out(text)]
        files = list(map(os.path.split, texts))
        known = {
            folder: set(list_entries(folder or os.curdir)[0])
            for folder, count in Counter(folder for folder, _ in files).items()
            if count >= _WORTH_LISTING and _is_folder(folder or os.curdir)
        }
        return [
            file if file[1] in known.get(file[0], ()) else _looked_up(text)
            for file, text in zip(files, texts, strict=True)
        ]

    def many_files(self, text: str) -> Matched | None:
        if _is_folder(path := os.path.abspath(text)):
            return whole_folder(path, path, list_files(path))
        return _globbed(path) if is_pattern(text) else None

    def one_root(self, folders: set[str]) -> tuple[str, dict[str, str]]:
        whole = {folder: os.path.join(_whole(folder), "") for folder in folders}
        try:
            root = os.path.commonpath(list(whole.values()))
        except ValueError:  # They are on several drives.
            root = ""
        start = len(os.path.join(root, ""))
        return root, {folder: path[start:].replace(os.sep, "/") for folder, path in whole.items()}

    def store(self, name: str, lists: Sequence[FileList]) -> ListedStore:
        return WholeFiles(name, lists)
