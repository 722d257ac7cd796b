"""Which .npy files a source is to read."""

import fnmatch
import os
import re
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..._base.errors import DataError, UsageError
from ..._base.paths import absolute
from ..._system.file import AnyPath, native_path
from ..._system.listing import is_file, list_files, relative_name
from ..._system.text_file import LineError, TextFile

_PATH = str, bytes, os.PathLike


def path_list(files: Any) -> list[str]:
    """A list of paths, from one path or several."""
    paths = list(files) if isinstance(files, Iterable) and not isinstance(files, _PATH) else [files]
    if isinstance(files, set | frozenset) or not all(isinstance(path, _PATH) for path in paths):
        raise UsageError(f"files must be a list of paths, in order, not {files!r:.80}")
    if not paths:
        raise UsageError("files is empty")
    return [os.fsdecode(native_path(path)) for path in paths]


def _listed(file_list: str, base: str, encoding: str | None, comments: bool | None) -> list[str]:
    """A line that plainly names a .npy file is trusted. For any other, the file must be there."""
    names, guessed = [], []
    try:
        file = TextFile(file_list, encoding)
        if doubt := file.doubt():
            warnings.warn(f"{file_list}: {doubt}", stacklevel=4)
        for number, line in enumerate(file.lines(), 1):
            written = re.sub(r"""^(["'])(.*)\1$""", r"\2", line.replace("\u200b", "").strip())
            if sys.getfilesystemencoding() == "ascii":  # the C locale, where names are still UTF-8
                written = os.fsdecode(written.encode())
            comment = written.startswith("#") and comments is not False
            if comment and comments:
                continue
            if (is_npy(written) and not comment) or is_file(base, written):
                names.append(relative_name(base, written))
            elif comment:
                guessed.append(number)
            elif written:
                raise LineError(
                    number,
                    f"there is no file {written!r:.200} in {base}; a line holds one path and "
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


def _matching(root: str, pattern: Any) -> list[str]:
    if not isinstance(pattern, str) or "/" in pattern:
        raise UsageError(f"file_filter must be a pattern for names, without '/', not {pattern!r}")
    matches = re.compile(fnmatch.translate(pattern)).match

    def wanted(name: str) -> bool:
        stem, dot, extension = name.rpartition("/")[2].rpartition(".")
        return bool(matches(stem + dot + extension) or matches(stem + dot + extension.lower()))

    if not (names := list(filter(wanted, list_files(root)))):
        raise DataError(f"{root} has no files that match {pattern!r}")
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


def find_files(
    root: AnyPath | None,
    files: Any,
    file_list: AnyPath | None,
    file_filter: str,
    encoding: str | None,
    comments: bool | None,
) -> tuple[str, list[str]]:
    """A folder, and paths relative to it with forward slashes."""
    if files is not None and file_list is not None:
        raise UsageError("pass files or file_list, not both")
    if not isinstance(root, (*_PATH, type(None))):
        raise UsageError(f"root must be a folder, not {root!r:.80}; pass a list as files=")
    if file_list is not None:
        base = os.path.dirname(absolute(file_list)) if root is None else absolute(root)
        return _under_one_folder(base, _listed(absolute(file_list), base, encoding, comments))
    if files is not None and root is not None:
        return _under_one_folder(absolute(root), path_list(files))
    if files is not None:
        paths = [os.path.join(os.getcwd(), os.path.expanduser(path)) for path in path_list(files)]
        return _under_one_folder(os.path.dirname(absolute(paths[0])), paths)
    if root is None:
        raise UsageError("NumpyFiles needs a root folder, files or a file_list")
    if not os.path.isdir(folder := absolute(root)) and (is_npy(folder) or "*" in folder):
        raise UsageError(
            f"{folder} is not a folder; pass a pattern as file_filter=, paths as files=, or one "
            "file of many rows to fio.NumpyRows"
        )
    return folder, _matching(folder, file_filter)


def is_npy(name: str) -> bool:
    return name.lower().endswith(".npy")
