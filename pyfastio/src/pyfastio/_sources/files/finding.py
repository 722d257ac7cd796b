"""The files that a glob, a folder or a list means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ..._base.doubts import warn
from ..._base.errors import DataError, escaped
from ..._storage.whole_files import FileList, ListedStore
from ..._system.listing import composed, is_litter
from ..folder.pairing import some_of, stem_of
from .patterns import Glob

Item = tuple[str, str] | str  # A file, as its folder and its name; or else any other text.


class Matched(NamedTuple):
    title: str
    root: str
    names: list[str]  # They are relative, with forward slashes.
    core: Callable[[str], str]  # The part of a name that tells the file from the others.
    listed: bool = False  # Whether the user named each file.


def _in_order(names: Iterable[str]) -> list[str]:
    """Sorted folder by folder, and alike on every system."""
    return sorted(sorted(names), key=lambda name: composed(name).replace("/", "\0"))


def globbed(title: str, root: str, pattern: str, candidates: Collection[str]) -> Matched:
    """Those of the `candidates` that a pattern matches. Both start at `root`."""
    glob = Glob(pattern)
    if names := glob.matching(candidates):
        return Matched(title, root, _in_order(names), glob.core)
    if candidates:
        hint = f"; it passed over files such as {min(candidates)!r}"
    else:
        hint = "; to search subfolders, put '**/' before the name" * ("**" not in pattern)
    raise DataError(escaped(f"no file matches {title}{hint}"))


def whole_folder(title: str, root: str, names: list[str]) -> Matched:
    if not names:
        raise DataError(escaped(f"{title} has no files"))
    return Matched(title, root, _in_order(names), stem_of)


def _telling(ways: Iterable[str]) -> dict[str, str]:
    """Each way without the folders that all of them pass through, such as `images/`."""
    steps = {way: composed(way).split("/")[:-1] for way in ways}
    shared = set.intersection(*map(set, steps.values()))
    return {way: "".join(f"{s}/" for s in own if s not in shared) for way, own in steps.items()}


class Finder(ABC):
    """Finds the files of one source."""

    @abstractmethod
    def title(self, text: str) -> str: ...

    @abstractmethod
    def items(self, texts: Sequence[str]) -> list[Item]:
        """Braces with no wildcard beside them stand for a list, and give an item for each."""

    @abstractmethod
    def many_files(self, text: str) -> Matched | None:
        """The files of an item that is no file. None if it is no folder or pattern either."""

    @abstractmethod
    def one_root(self, folders: set[str]) -> tuple[str, dict[str, str]]:
        """The folder that holds them all, and the way from there to each, with a final slash."""

    @abstractmethod
    def store(self, name: str, lists: Sequence[FileList]) -> ListedStore: ...

    def close(self) -> None:  # noqa: B027
        """For a source that failed to open. Otherwise its store does this."""

    def _named_files(self, title: str, files: Sequence[tuple[str, str]]) -> Matched:
        root, ways = self.one_root({folder for folder, _ in files})
        telling = _telling(ways.values())

        def core(name: str) -> str:
            way, slash, own = name.rpartition("/")
            return telling[way + slash] + stem_of(own)

        names = [ways[folder] + name for folder, name in files]
        return Matched(title, root, names, core, listed=True)

    def _joined(self, title: str, parts: Sequence[Matched]) -> Matched:
        root, ways = self.one_root({part.root for part in parts})
        telling = _telling(ways.values())
        names = [ways[part.root] + name for part in parts for name in part.names]
        owners = dict(zip(names, (part for part in parts for _ in part.names), strict=True))

        def core(name: str) -> str:
            way = ways[owners[name].root]
            return telling[way] + owners[name].core(name[len(way) :])

        return Matched(title, root, names, core)

    def matched(self, texts: Sequence[str]) -> Matched:
        title = self.title(texts[0]) + (f" and {len(texts) - 1:,} more" if texts[1:] else "")
        items = self.items(texts)
        found = {text: self.many_files(text) for text in items if isinstance(text, str)}
        if absent := [text for text in found if found[text] is None]:
            some = some_of(len(absent), map(self.title, absent))
            raise DataError(escaped(f"there is no file or folder {some}"))
        litter = {item[1] for item in items if isinstance(item, tuple) and is_litter(item[1])}
        if litter and (kept := [i for i in items if isinstance(i, str) or i[1] not in litter]):
            what = f"{len(items) - len(kept)} file(s) that are no data, such as {min(litter)!r}"
            warn(f"{title}: passed over {what}")
            items = kept
        parts: list[Any] = []
        for kind, run in groupby(items, type):
            own: list[Any] = list(run)
            parts += [self._named_files(title, own)] if kind is tuple else map(found.get, own)
        return parts[0] if len(parts) == 1 else self._joined(title, parts)
