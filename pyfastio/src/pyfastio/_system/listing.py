"""Finding the data files of a folder, in the same order on every system."""

import contextlib
import os
import sys
import unicodedata
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from .._base.doubts import warn
from .._base.errors import DataError, UsageError
from .platform import unlimited

_CLUTTER = {
    *("__macosx", "__pycache__", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"),
    *("lost+found", "system volume information", "ehthumbs.db", "icon\r"),
}
_NOTES = {".txt", ".md", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".py", ".sh"}
_NOTES.add(".identifier")  # "a.jpg:Zone.Identifier", which WSL leaves beside a download
_NOTE_NAMES = {"license", "licence", "readme", "notice"}


class NoFilesError(DataError):
    """A folder has none of the files that were looked for."""


class Listing(NamedTuple):
    names: list[str]  # relative, with forward slashes
    classes: list[str] | None  # None for a flat folder
    labels: list[int]


def composed(name: str) -> str:
    # Files copied through macOS may have their accents decomposed.
    return unicodedata.normalize("NFC", name)


def sort_key(name: str) -> tuple[str, str]:
    return composed(name), name


def is_litter(name: str) -> bool:
    return name.startswith("._") or name.lower() in _CLUTTER


def is_clutter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or was left by an operating system."""
    return name.startswith(".") or is_litter(name)


def is_note(name: str) -> bool:
    """Whether a file is of a kind that lies beside data, and can be passed over in silence."""
    extension = name[name.rfind(".") :].lower()
    return extension in _NOTES or name.rpartition("/")[2].lower() in _NOTE_NAMES


def _sorted(names: list[str]) -> list[str]:
    return sorted(names, key=None if "".join(names).isascii() else sort_key)


def list_entries(folder: str) -> tuple[list[str], list[str]]:
    """A folder's files and visible subfolders, sorted. A dangling link counts as a file."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(unlimited(folder)) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                    files.append(entry.name)
                elif not is_clutter(entry.name):
                    folders.append(entry.name)
    except OSError as error:
        raise DataError(f"cannot list {folder}: {error.strerror}") from None
    return _sorted(files), _sorted(folders)


def _real(folder: str) -> str:
    """The real path, with a final separator, so that only folders inside it start with it."""
    path = unlimited(folder)
    with contextlib.suppress(OSError):  # not every file system on Windows can tell
        path = os.path.realpath(path)
    return os.path.join(path, "")


def _walk(root: str, top: str, real_root: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder at or under `top`, with its files."""
    waiting: deque[tuple[str, tuple[str, ...]]] = deque([(top, (real_root,))])
    # Folders that all link to each other would otherwise be listed in every possible order.
    followed: set[tuple[str, str]] = set()
    while waiting:
        relative, ancestors = waiting.popleft()
        folder, name = os.path.join(root, *relative.split("/")), relative.rpartition("/")[2]
        real = _real(folder)
        if real != os.path.join(ancestors[-1], name, ""):  # a link
            if (ancestors[-1], name) in followed or any(up.startswith(real) for up in ancestors):
                continue
            followed.add((ancestors[-1], name))
        files, folders = list_entries(folder)
        yield relative, files
        waiting.extend((f"{relative}/{name}", (*ancestors, real)) for name in folders)


def _members(root: str, real_root: str, class_folder: str) -> list[str]:
    # By the folders' whole paths, as torchvision does: "a", "a-b", then "a/c".
    folders = sorted(_walk(root, class_folder, real_root), key=lambda item: sort_key(item[0]))
    return [f"{folder}/{name}" for folder, files in folders for name in files]


def list_files(root: str) -> list[str]:
    """The visible files at any depth, as relative paths: those of `root` itself first."""
    files, folders = list_entries(root)
    real_root = _real(root)
    files += [name for folder in folders for name in _members(root, real_root, folder)]
    return [name for name in files if not name.rpartition("/")[2].startswith(".")]


def checked_classes(classes: Iterable[str]) -> list[str]:
    names = list(classes) if isinstance(classes, Iterable) else [classes]
    if isinstance(classes, str | set | frozenset) or not all(
        isinstance(name, str) for name in names
    ):
        raise UsageError(f"classes must be a list of names, in order, not {classes!r:.80}")
    return [str(name) for name in names]


def _innermost(folder: str, labels: Mapping[str, int]) -> str:
    """The class that a folder is or lies in. Failing that, its first component."""
    while "/" in folder and composed(folder) not in labels:
        folder = folder.rpartition("/")[0]
    return folder


def with_classes(root: str, what: str, listing: Listing, classes: list[str]) -> Listing:
    """The listing, labelled by places in `classes`. One may be a deeper folder, as `a/abbey`."""
    labels = {composed(name): label for label, name in enumerate(classes)}
    if len(labels) != len(classes):
        raise UsageError(f"the classes of {root} hold a name twice")
    if listing.classes is None:
        raise DataError(f"{root} has no {what} in class folders, so `classes` cannot label them")
    if any("/" in name for name in classes):
        folders = [name.rpartition("/")[0] for name in listing.names]
    else:
        folders = [listing.classes[label] for label in listing.labels]
    found = {folder: _innermost(folder, labels) for folder in dict.fromkeys(folders)}
    if unknown := [name for name in dict.fromkeys(found.values()) if composed(name) not in labels]:
        raise DataError(f"{root} has class folders that are not in `classes`: {unknown[:5]}")
    label_of = {folder: labels[composed(name)] for folder, name in found.items()}
    return Listing(listing.names, classes, [label_of[folder] for folder in folders])


def list_folder(root: str, extensions: Collection[str], what: str) -> Listing:
    """Class folders if any of them holds data, and otherwise the files of `root` itself."""
    files, folders = list_entries(root)
    real_root = _real(root)
    # A link back up is no class: it would move the labels after it.
    folders = [f for f in folders if not real_root.startswith(_real(os.path.join(root, f)))]
    inside = {folder: _members(root, real_root, folder) for folder in folders}
    return _arrange(root, files, inside, extensions, what)


def list_names(
    root: str,
    files: Iterable[str],
    folders: Iterable[str],
    extensions: Collection[str],
    what: str,
) -> Listing:
    """What `list_folder` would give for a folder that held these paths, and no clutter."""
    inside: dict[str, list[str]] = {folder.partition("/")[0]: [] for folder in folders}
    by_folder: dict[str, list[str]] = {}
    for name in files:
        by_folder.setdefault(name.rpartition("/")[0], []).append(name)
    loose = sorted(by_folder.pop("", []), key=sort_key)
    for folder in sorted(by_folder, key=sort_key):
        names = sorted(by_folder[folder], key=sort_key)
        inside.setdefault(folder.partition("/")[0], []).extend(names)
    inside = {folder: inside[folder] for folder in sorted(inside, key=sort_key)}
    return _arrange(root, loose, inside, extensions, what)


def _arrange(
    root: str,
    files: list[str],
    inside: dict[str, list[str]],
    extensions: Collection[str],
    what: str,
) -> Listing:
    passed_over: list[str] = []

    def data_files(names: Iterable[str]) -> list[str]:
        kept: list[str] = []
        for name in names:
            extension = name[name.rfind(".") :].lower()
            hidden = name.startswith(".", name.rfind("/") + 1)
            if extension in extensions:
                (passed_over if hidden else kept).append(name)
            elif not (hidden or is_note(name)):
                passed_over.append(name)
        return kept

    loose, folders = data_files(files), list(inside)
    members = {folder: data_files(names) for folder, names in inside.items()}
    if any(members.values()):
        passed_over += loose
        names = [name for folder in folders for name in members[folder]]
        labels = [label for label, folder in enumerate(folders) for _ in members[folder]]
        listing = Listing(names, folders, labels)
        if len(set(map(composed, folders))) < len(folders):
            raise UsageError(f"the classes of {root} hold a name twice")
    elif loose:
        listing = Listing(loose, None, [])
    else:
        raise NoFilesError(
            f"{root} has no {what}: looked for {', '.join(sorted(extensions))}"
            + (f", and passed over files such as {passed_over[0]!r}" if passed_over else "")
        )
    if passed_over:
        warn(
            f"{root}: passed over {len(passed_over)} file(s) that have an unknown extension, are "
            f"hidden or lie outside the class folders, such as {passed_over[0]!r}"
        )
    return listing


def relative_name(root: str, written: str) -> str:
    """A written path with forward slashes, unless a file really has a backslash in its name."""
    if "\\" in written and (os.sep == "\\" or not os.path.lexists(os.path.join(root, written))):
        written = written.replace("\\", "/")
    while written.startswith("./"):
        written = written[2:].lstrip("/")
    if not written.isascii() and sys.getfilesystemencoding() == "ascii":  # under LC_ALL=C
        return os.fsdecode(written.encode(errors="surrogatepass"))
    if not written.isascii():  # macOS may have taken the accents apart, in the list or on the disk
        others = {composed(written), unicodedata.normalize("NFD", written)} - {written}
        if others and not os.path.lexists(full_path(root, written)):
            return next((n for n in sorted(others) if os.path.lexists(full_path(root, n))), written)
    return written


def full_path(root: str, name: str) -> str:
    return os.path.join(root, os.path.expanduser(name) if name.startswith("~/") else name)


def is_file(root: str, written: str) -> bool:
    return os.path.isfile(unlimited(full_path(root, relative_name(root, written))))
