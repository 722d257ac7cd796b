"""A folder to write into, under names that nobody has vouched for."""

import contextlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from .._base.errors import ExistsError, FastioError
from .._base.paths import absolute
from .._system.atomic_file import move_into_place, writing_to
from .._system.platform import NAMES_IGNORE_CASE, is_link, is_ordinary_name, unlimited


def is_plain(component: str) -> bool:
    """Whether this system takes it as an ordinary name inside a folder."""
    if component in ("", ".", "..") or "/" in component or "\0" in component:
        return False
    try:
        os.fsencode(component)
    except UnicodeEncodeError:
        return False
    return is_ordinary_name(component)


def _identity(name: str) -> str:
    """Equal for names that this system's usual file systems do not tell apart."""
    return unicodedata.normalize("NFC", name).casefold() if NAMES_IGNORE_CASE else name


def first_unusable(files: Iterable[str], folders: Iterable[str]) -> str | None:
    """A name that is not a plain relative path, or that clashes with another."""
    taken: set[str] = set()
    parents: dict[str, str] = {}
    for name in files:
        components = name.split("/")
        if _identity(name) in taken or not all(map(is_plain, components)):
            return name
        taken.add(_identity(name))
        for depth in range(1, len(components)):
            parents["/".join(components[:depth])] = name
    for name in folders:
        if not is_plain(name):
            return name
        parents[name] = name
    return next((name for parent, name in parents.items() if _identity(parent) in taken), None)


class Destination:
    """Names are relative, with forward slashes."""

    def __init__(self, root: str, overwrite: bool) -> None:
        self._shown = root
        self._root = absolute(root)
        self._overwrite = overwrite
        self._made: set[str] = set()

    def _path(self, name: str) -> str:
        components = name.split("/") if name else []
        if not all(map(is_plain, components)):
            raise FastioError(f"{name!r} cannot be a path inside {self._shown}")
        return unlimited(os.path.join(self._root, *components))

    def check_free(self, name: str) -> None:
        if not self._overwrite and os.path.lexists(self._path(name)):
            path = os.path.join(self._shown, name)
            raise ExistsError(f"{path} exists; to replace it, pass --overwrite")

    def make_folder(self, name: str) -> None:
        if name in self._made:
            return
        if name:
            self.make_folder(name.rpartition("/")[0])
        path = self._path(name)
        with writing_to(os.path.join(self._shown, name)):
            if name and is_link(path):
                raise FastioError(
                    f"{os.path.join(self._shown, name)} is a link, which unpack does not follow"
                )
            os.makedirs(path, exist_ok=True)
        self._made.add(name)

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """The file is whole or absent. A link at its name is replaced, never written through."""
        folder = name.rpartition("/")[0]
        self.make_folder(folder)
        temporary = os.path.join(self._path(folder), f".{os.urandom(8).hex()}.partial")
        try:
            with writing_to(os.path.join(self._shown, name)):
                with open(temporary, "xb") as file:
                    yield file
                path = self._path(name)
                move_into_place(temporary, path, self._overwrite, lambda: self.check_free(name))
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise
