"""Cells that name a file without its extension, or without the folder that it lies in."""

import os
from collections.abc import Collection, Iterable

import numpy as np

from ..._data.strings import Strings
from ..._media.kinds import extension_of
from ..._system.listing import composed, is_clutter
from ..roots import Root
from .arrays import Values


def _number(stem: str) -> str:
    """Spreadsheets and pandas drop the zeros that an id starts with."""
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem


class FilesById:
    """The files under `root` that have one of the extensions. Each folder is listed once."""

    def __init__(self, root: Root, extensions: Collection[str], at_any_depth: bool) -> None:
        self._root, self._extensions = root, extensions
        self._folders: dict[str, dict[str, list[str]]] = {}
        if at_any_depth:
            self._folders[""] = self._by_stem(root.visible_files())

    def _by_stem(self, paths: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in paths:
            if extension_of(path) in self._extensions:
                stem = composed(path[path.rfind("/") + 1 : path.rfind(".")])
                found.setdefault(_number(stem), []).append(path)
        return found

    def _in(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._folders:
            names = self._root.names_in(folder)
            self._folders[folder] = self._by_stem(folder + n for n in names if not is_clutter(n))
        return self._folders[folder]

    def named(self, cell: str) -> list[str]:
        """The paths that a cell may stand for. Those that it spells exactly hide the others."""
        cut = (cell := cell.replace("\\", "/")).rfind("/") + 1
        stems, name = self._in(cell[:cut]), composed(cell[cut:])
        if extension_of(name) in self._extensions:
            paths = stems.get(_number(name.rpartition(".")[0]), [])
            if exact := [path for path in paths if composed(os.path.basename(path)) == name]:
                return exact
        if len(paths := stems.get(_number(name), [])) < 2:
            return paths
        return sorted([p for p in paths if os.path.basename(p).startswith(f"{name}.")] or paths)

    def resolved(self, values: Values) -> tuple[Values, dict[int, str]]:
        """The column with the files' paths, and what is wrong with each row that has none."""
        faults = {}

        def path(row: int) -> bytes:
            cell = values.cells.at(row).decode(errors="surrogatepass")
            if len(paths := self.named(cell) if cell else []) == 1:
                return os.fsencode(paths[0])
            if paths:
                faults[row] = f"{cell!r:.80} may be {paths[0]!r} or {paths[1]!r}"
            elif cell:
                folder = self._root.title
                faults[row] = f"no file in {folder} is called {cell!r:.80}, with any extension"
            return b""

        paths = Strings.of(map(path, range(values.cells.length)))
        lacking = np.flatnonzero(paths.bounds[1:] == paths.bounds[:-1])
        return Values(paths, lacking, np.zeros(0, np.int64)), faults
