"""Which .npy files a source is to read."""

import fnmatch
import os
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..._base.errors import DataError, UsageError
from ..._base.paths import absolute
from ..._base.urls import folder_of, is_url, plain_path, protocol_of, title_of, url_in
from ..._storage.volume import Entry, Volume
from ..._storage.whole_files import FileList, ListedStore
from ..._system.file import AnyPath, native_path
from ..._system.text_file import LineError, TextFile
from ..finding import Access, Found, find_files, is_pattern
from ..roots import RemoteRoot, Root, hosts_of, root_at
from .stores import SampleFiles

_PATH = str, bytes, os.PathLike


def path_list(files: Any) -> list[str]:
    """A list of paths, from one path or several."""
    paths = list(files) if isinstance(files, Iterable) and not isinstance(files, _PATH) else [files]
    if isinstance(files, set | frozenset) or not all(isinstance(path, _PATH) for path in paths):
        raise UsageError(f"files must be a list of paths, in order, not {files!r:.80}")
    if not paths:
        raise UsageError("files is empty")
    return [os.fsdecode(native_path(path)) for path in paths]


def _listed(
    file_list: str, contents: bytes | None, base: Root, encoding: str | None, comments: bool | None
) -> list[str]:
    """A line that plainly names a .npy file is trusted. For any other, the file must be there."""
    names, guessed = [], []
    try:
        file = TextFile(file_list, encoding, contents)
        if doubt := file.doubt():
            warnings.warn(f"{file_list}: {doubt}", stacklevel=4)
        for number, line in enumerate(file.lines(), 1):
            written = re.sub(r"""^(["'])(.*)\1$""", r"\2", line.replace("\u200b", "").strip())
            if sys.getfilesystemencoding() == "ascii":  # the C locale, where names are still UTF-8
                written = os.fsdecode(written.encode())
            comment = written.startswith("#") and comments is not False
            if comment and comments:
                continue
            if (is_npy(written) and not comment) or base.is_file(written):
                names.append(base.spelt(written))
            elif comment:
                guessed.append(number)
            elif written:
                raise LineError(
                    number,
                    f"there is no file {written!r:.200} in {base.title}; a line holds one path and "
                    "nothing else, or a comment that starts with #",
                )
    except LineError as error:
        raise DataError(f"cannot open {file_list}: {error}") from None
    if not names:
        raise DataError(f"{file_list} lists no files")
    if guessed:
        warnings.warn(
            f"{file_list}, line {guessed[0]}: passed over {len(guessed)} line(s) that start with "
            "'#', as comments; pass comments=True to say so, or comments=False if they are files",
            stacklevel=4,
        )
    return names


def _matching(root: Root, pattern: Any) -> list[str]:
    if not isinstance(pattern, str) or "/" in pattern:
        raise UsageError(f"file_filter must be a pattern for names, without '/', not {pattern!r}")
    matches = re.compile(fnmatch.translate(pattern)).match

    def wanted(name: str) -> bool:
        stem, dot, extension = name.rpartition("/")[2].rpartition(".")
        return bool(matches(stem + dot + extension) or matches(stem + dot + extension.lower()))

    if not (names := list(filter(wanted, root.visible_files()))):
        raise DataError(f"{root.title} has no files that match {pattern!r}")
    return names


def _under_one_folder(base: str, names: list[str]) -> tuple[str, list[str]]:
    """Relative names, so that the data keeps its identity when it is moved, and can be unpacked."""
    paths = [os.path.join(base, os.path.expanduser(name)) for name in names]
    # To the system, ".." after a link is the parent of the link's target.
    paths = [
        os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if ".." in Path(path).parts
        else os.path.abspath(path)
        for path in paths
    ]
    folders = set(map(os.path.dirname, paths))
    try:
        folder = os.path.commonpath([*folders])
        if os.path.join(folder, "").startswith(os.path.join(base, "")):
            folder = base
    except ValueError:  # on several drives
        return "", paths
    skipped = len(os.path.join(folder, ""))
    return folder, [path[skipped:].replace(os.sep, "/") for path in paths]


def _found(patterns: list[str], access: Access) -> Found:
    (found := find_files(patterns, access, (".npy",), ".npy file")).check_present()
    return found


def row_files(given: Mapping[str, Any], access: Access) -> tuple[Volume, dict[str, list[Entry]]]:
    """The volume that all the files lie on, and those of each field."""
    paths = {name: path_list(own) for name, own in given.items()}
    everything = [path for own in paths.values() for path in own]
    if len(set(map(protocol_of, everything))) > 1:
        raise UsageError("give either paths, or URLs of one protocol")
    volume = access.volume(everything[0])

    def files_of(own: list[str]) -> list[Entry]:
        if not volume.remote and not any(is_pattern(p) or os.path.isdir(absolute(p)) for p in own):
            return [Entry(absolute(path), 0) for path in own]  # Their headers give their sizes.
        (found := _found(own, access)).volume.close()
        return found.files

    return volume, {name: files_of(own) for name, own in paths.items()}


class SampleList(NamedTuple):
    """The files of one field, as samples are named after them and as they are read."""

    named: FileList
    stored: FileList

    @classmethod
    def under(cls, root: str, names: list[str]) -> "SampleList":
        stored = FileList.of(root, names)
        return cls(stored._replace(root=title_of(root)), stored)


def _at_urls(urls: list[str]) -> SampleList:
    """Each may have a host or a signature of its own."""
    paths = list(map(plain_path, urls))
    folder = os.path.commonprefix(paths).rpartition("/")[0]
    if "://" not in folder:
        return SampleList(FileList.of("", paths), FileList.of("", urls))
    names, root = [path[len(folder) + 1 :] for path in paths], urls[0]
    for _ in names[0].split("/"):
        root = folder_of(root)
    if all(url == url_in(root, name) for url, name in zip(urls, names, strict=True)):
        return SampleList.under(root, names)
    return SampleList(FileList.of(folder, names), FileList.of("", urls))


class Search:
    """The options of `NumpyFiles` that say where files are. `given` has each field's `files`."""

    def __init__(
        self, root: Any, given: Mapping[str, Any], file_list: AnyPath | None, access: Access
    ) -> None:
        if file_list is not None and any(files is not None for files in given.values()):
            raise UsageError("pass files or file_list, not both")
        if not isinstance(root, (*_PATH, Root, type(None))):
            raise UsageError(f"root must be a folder, not {root!r:.80}; pass a list as files=")
        self._file_list, self._access = file_list, access
        if file_list is None and list(given.values()) == [None] and is_pattern(root):
            root, given = None, dict.fromkeys(given, root)
        self._files = {name: self._paths(files, root) for name, files in given.items()}
        named = [file_list, root, *(path for own in self._files.values() for path in own or ())]
        if isinstance(root, RemoteRoot):
            self._remote: RemoteRoot | None = root
        elif urls := list(filter(is_url, named)):
            self._remote = RemoteRoot(root if is_url(root) else urls[0], hosts_of(urls, access))
        else:
            access.refuse_if_given()
            self._remote = None
        if root is None and file_list is not None:
            root = (
                folder_of(file_list) if is_url(file_list) else os.path.dirname(absolute(file_list))
            )
        self._root = None if root is None else self._root_at(root)

    def _paths(self, files: Any, root: Any) -> list[str] | None:
        if root is None and is_pattern(files):
            (found := _found(path_list(files), self._access)).volume.close()
            return [file.path for file in found.files]
        return None if files is None else path_list(files)

    def _root_at(self, root: Any) -> Root:
        if not (self._remote and is_url(root)):
            return root_at(root, Access())
        return self._remote if self._remote.path == root else RemoteRoot(root, self._remote.hosts)

    def store(self, name: str, lists: list[FileList]) -> ListedStore:
        return self._remote.store(name, lists) if self._remote else SampleFiles(name, lists)

    def _list_file(self, path: AnyPath) -> tuple[str, bytes | None]:
        if not (self._remote and is_url(path)):
            return absolute(path), None
        return title_of(path), self._remote.hosts.contents(path)

    def find(
        self, field: str, file_filter: str, encoding: str | None, comments: bool | None
    ) -> SampleList:
        root, names = self._root, self._files[field]
        if root and self._file_list is not None:
            names = _listed(*self._list_file(self._file_list), root, encoding, comments)
        if names is None:
            if root is None:
                raise UsageError("NumpyFiles needs a root folder, files or a file_list")
            if is_npy(root.title) and not os.path.isdir(root.path):
                raise UsageError(
                    f"{root.title} is not a folder; pass paths as files=, or one file of many rows "
                    "to fio.NumpyRows"
                )
            return SampleList.under(root.path, _matching(root, file_filter))
        if any(map(is_url, names)):
            if self._file_list is not None or not all(map(is_url, names)):
                raise UsageError("give whole URLs as files=, with no paths among them")
            return _at_urls(names)
        if root and root.remote:
            return SampleList.under(root.path, list(map(root.spelt, names)))
        if root:
            return SampleList.under(*_under_one_folder(root.path, names))
        paths = [os.path.join(os.getcwd(), os.path.expanduser(path)) for path in names]
        return SampleList.under(*_under_one_folder(os.path.dirname(absolute(paths[0])), paths))


def is_npy(name: str) -> bool:
    return name.lower().endswith(".npy")
