"""From paths, URLs, globs and brace patterns to the files that they mean, and their volume."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from .._base.errors import DataError, UsageError
from .._base.paths import absolute
from .._base.urls import is_url, title_of
from .._storage.local_volume import LOCAL
from .._storage.volume import Entry, Volume
from .._system.file import AnyPath
from .._system.listing import is_clutter, sort_key
from .._system.platform import unlimited

_MAX_FILES = 1_000_000
BRACES = re.compile(r"\{(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{},]*(?:,[^{},]*)+))\}")


class Access(NamedTuple):
    """The options that every source takes for URLs."""

    storage_options: Mapping[str, Any] | None = None
    disk_cache: str | os.PathLike[str] | None = None
    disk_cache_size: int | None = None

    def given(self) -> dict[str, Any]:
        """Those that are set, as keyword arguments."""
        return {name: value for name, value in self._asdict().items() if value is not None}

    def volume(self, path: str) -> Volume:
        """The volume that a path or a URL lies on."""
        if is_url(path):
            from .._storage.remote.volume import RemoteVolume  # Its client is slow to import.

            return RemoteVolume(path, *self)
        self.refuse_if_given()
        return LOCAL

    def refuse_if_given(self) -> None:
        """For data that lies on this machine."""
        if self != Access():
            raise UsageError("storage_options, disk_cache and disk_cache_size are for URLs")


class Found(NamedTuple):
    title: str  # For messages.
    volume: Volume
    files: list[Entry]
    absent: list[str]  # Those that were named, and are missing.

    def check_present(self, advice: str = "") -> None:
        if self.absent:
            more = f", and so are {len(self.absent) - 1} more" if self.absent[1:] else ""
            first = title_of(self.absent[0])
            raise DataError(f"cannot open {self.title}: {first} is missing{more}{advice}")

    def advice_to_skip(self, reader: str) -> str:
        """How the error for a missing or damaged file ends, if there are others to go on with."""
        if not self.files or len(self.files) + len(self.absent) < 2:
            return ""
        return f". To go on with the other files, pass on_error='skip' to {reader}"


def is_pattern(path: object) -> bool:
    """Whether it is a glob or has braces. A local name that exists is never one."""
    if is_url(path):
        return re.search(r"//[^/]*/.*[*{\[]", title_of(path)) is not None
    if not isinstance(path, str | bytes | os.PathLike):
        return False
    return bool(re.search(r"[*?{\[]", text := absolute(path))) and not os.path.lexists(
        unlimited(text)
    )


def expanded(pattern: str) -> Iterator[str]:
    """Expand braces as a shell does: `{08..11}` keeps its zeros, and `{a,b}` lists choices."""
    if not (match := BRACES.search(pattern)):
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
        yield from expanded(pattern[: match.start()] + choice + pattern[match.end() :])


def checked_patterns(patterns: AnyPath | Iterable[AnyPath]) -> list[str]:
    several = isinstance(patterns, Iterable) and not isinstance(patterns, str | bytes)
    given: list[Any] = list(patterns) if several else [patterns]  # type: ignore[arg-type]
    if not given or not all(isinstance(item, str | bytes | os.PathLike) for item in given):
        raise UsageError(f"give a path, a pattern or a list of them, not {patterns!r:.80}")
    texts = [os.path.expanduser(os.fsdecode(item)) for item in given]
    if len({text.partition("://")[0] if is_url(text) else "" for text in texts}) > 1:
        raise UsageError("give either paths, or URLs of one protocol")
    # A set's order differs from run to run.
    return sorted(texts, key=sort_key) if isinstance(patterns, set | frozenset) else texts


def _whole(path: str) -> str:
    return path if is_url(path) else os.path.abspath(path)


def spellings(text: str) -> list[str]:
    """What its braces expand to, within a limit."""
    choices = list(islice(expanded(text), _MAX_FILES + 1))
    if len(choices) > _MAX_FILES:
        raise UsageError(f"{title_of(text)} names over {_MAX_FILES:,} files")
    return choices


def _choices(text: str) -> list[str]:
    is_there = not is_url(text) and os.path.lexists(text)
    return list(map(_whole, [text] if is_there else spellings(text)))


def parts_of(path: str) -> list[str]:
    """A path or a URL, cut at its slashes."""
    return title_of(path).replace(os.sep, "/").split("/")


def _with_suffix(files: Iterable[Entry], suffixes: tuple[str, ...]) -> list[Entry]:
    return [file for file in files if title_of(file.path).lower().endswith(suffixes)]


def _is_no_data(name: str) -> bool:
    return is_clutter(name) or name == "_temporary"  # Spark leaves unfinished attempts there.


def _listed(volume: Volume, path: str, suffixes: tuple[str, ...], deep: bool) -> list[Entry] | None:
    """The files of a glob or a folder, sorted by name. None if `path` is neither."""
    if (matches := volume.matches(path)) is not None:
        matches = [file for file in matches if not is_clutter(parts_of(file.path)[-1])]
        # `shards/*` also matches the tables and notes that lie beside the shards.
        files = _with_suffix(matches, suffixes) or matches
    else:
        inside = volume.files_in(path, deep)
        if inside is None or (volume.remote and not inside):
            return None
        depth = len(parts_of(path.rstrip("/")))
        visible = (
            file for file in inside if not any(map(_is_no_data, parts_of(file.path)[depth:]))
        )
        files = _with_suffix(visible, suffixes)
    return sorted(files, key=lambda file: list(map(sort_key, parts_of(file.path))))


def find_files(
    patterns: AnyPath | Iterable[AnyPath],
    access: Access,
    suffixes: tuple[str, ...],
    what: str,
    deep: bool = False,
) -> Found:
    """The files that `patterns` mean, in order. Messages call one a `what`.

    Of a folder, those with one of the `suffixes` are taken, and from its subfolders too if `deep`.
    """
    texts = checked_patterns(patterns)
    title = title_of(_whole(texts[0])) + (f" and {len(texts) - 1} more" if texts[1:] else "")
    found = Found(title, volume := access.volume(texts[0]), [], [])
    paths = [path for text in texts for path in _choices(text)]
    for path, entry in zip(paths, volume.entries(paths), strict=True):
        if entry:
            found.files.append(entry)
        elif (files := _listed(volume, path, suffixes, deep)) is None:
            found.absent.append(path)
        elif files:
            for file in files:
                if volume.remote or file.version:
                    found.files.append(file)
                else:  # It is a broken link.
                    found.absent.append(file.path)
        else:
            raise DataError(f"found no {what} at {title_of(path)}")
    return found
