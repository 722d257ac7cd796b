"""From a path, a glob or a brace pattern to the tar files that it means."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ..._base.errors import DataError, UsageError
from ..._base.paths import unlimited
from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.file import AnyPath, File
from ..._system.listing import is_clutter, sort_key
from .scanning import BLOCK, is_header

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")
_MAX_SHARDS = 1_000_000
_BRACES = re.compile(r"\{(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{},]*(?:,[^{},]*)+))\}")
_WILDCARD = re.compile(r"[*?\[]")


def _exists(path: str) -> bool:
    return os.path.lexists(unlimited(path))


def _expanded(pattern: str) -> Iterator[str]:
    """Expand braces as a shell does: `{08..11}` keeps its zeros, and `{a,b}` lists choices."""
    if not (match := _BRACES.search(pattern)):
        yield pattern
        return
    first, last, listed = match.groups()
    choices: Iterable[str]
    if listed is None:
        width = max(len(end) if end.startswith("0") else 1 for end in (first, last))
        step = 1 if int(first) <= int(last) else -1
        choices = (f"{n:0{width}}" for n in range(int(first), int(last) + step, step))
    else:
        choices = listed.split(",")
    for choice in choices:
        yield from _expanded(pattern[: match.start()] + choice + pattern[match.end() :])


def _existing_part(pattern: str) -> str:
    """The longest leading folder that exists. Brackets in its name are not wildcards."""
    folder = os.path.dirname(pattern)
    while not _exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder


def _matches(pattern: str) -> list[str]:
    folder = _existing_part(pattern)
    found = glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)
    files = [p for p in found if not is_clutter(os.path.basename(p)) and not os.path.isdir(p)]
    # `shards/*` also matches the tables and notes that lie beside the shards.
    files = [path for path in files if path.lower().endswith(SUFFIXES)] or files
    return sorted(files, key=lambda path: [sort_key(part) for part in path.split(os.sep)])


def _files(path: str) -> list[str]:
    if os.path.isdir(unlimited(path)):
        files = [p for p in _matches(os.path.join(path, "*")) if p.lower().endswith(SUFFIXES)]
    elif _exists(path) or not _WILDCARD.search(path, len(_existing_part(path))):
        return [path]
    else:
        files = _matches(path)
    if not files:
        raise DataError(f"found no tar file at {path}")
    return files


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
        if not _exists(path):
            return any(
                name.lower().endswith(SUFFIXES)
                for name in _files(os.path.abspath(next(_expanded(path))))
            )
        with File(path) as file:
            start = bytearray(BLOCK)
            file.pread_into(start, 0)
        return is_header(bytes(start))
    except (OSError, DataError):  # The source that takes the path will report this.
        return False


def find_tars(patterns: AnyPath | Iterable[AnyPath]) -> tuple[str, list[str]]:
    """A title for messages, and the absolute paths, in order."""
    several = isinstance(patterns, Iterable) and not isinstance(patterns, str | bytes)
    given = list(patterns) if several else [patterns]  # type: ignore[arg-type]
    if not given or not all(isinstance(item, str | bytes | os.PathLike) for item in given):
        raise UsageError(f"give a path, a pattern or a list of them, not {patterns!r:.80}")
    texts = [os.fsdecode(item) for item in given]  # type: ignore[arg-type]
    if remote := [text for text in texts if re.match(r"[a-zA-Z][\w+.-]+://|pipe:", text)]:
        raise UsageError(
            f"tar files are read from a disk, not from {remote[0]}; download them, or pack them "
            "and upload the result"
        )
    if isinstance(patterns, set | frozenset):  # A set's order differs from run to run.
        texts.sort(key=sort_key)
    texts = [os.path.expanduser(text) for text in texts]
    paths = []
    for text in texts:
        choices = [text] if _exists(text) else list(islice(_expanded(text), _MAX_SHARDS + 1))
        if len(choices) > _MAX_SHARDS:
            raise UsageError(f"{text} names over {_MAX_SHARDS:,} files")
        paths += [path for choice in choices for path in _files(os.path.abspath(choice))]
    title = os.path.abspath(texts[0]) + (f" and {len(texts) - 1} more" if texts[1:] else "")
    if absent := [path for path in paths if not _exists(path)]:
        more = f", and so are {len(absent) - 1} more" if absent[1:] else ""
        raise DataError(f"cannot open {title}: {absent[0]} is missing{more}")
    return title, paths
