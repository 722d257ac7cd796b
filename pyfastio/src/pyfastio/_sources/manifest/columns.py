"""A manifest's columns, held compactly, each of which serves one field."""

import hashlib
import os
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._base.errors import RowError, map_rows
from ..._base.origins import BUCKETS, origin_of
from ..._base.urls import is_url, protocol_of, title_of, url_in
from ..._data.columns import Column
from ..._data.fields import Field, Numeric
from ..._data.strings import Strings
from ..._media.codec import Codec
from ..._media.objects import json_value
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList, ListedStore
from ..._system.listing import full_path
from ..cells import Cells, FileCells, ListedFiles, TableCells
from ..roots import Root
from .arrays import Values
from .paths import looked_up, whole_paths

_DIGEST_ROWS = 1 << 16


class ColumnCells(Cells):
    """The cells of one column. `lacking` holds the rows that have no value, in order."""

    def __init__(self, lacking: np.ndarray) -> None:
        self.lacking = lacking

    def _lacks(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.lacking.take(self.lacking.searchsorted(rows), mode="clip") == rows)

    def _fault(self, row: int) -> str:
        return "it has no value"

    def check(self, rows: np.ndarray) -> None:
        if len(self.lacking) and (bad := self._lacks(rows)).any():
            raise RowError(int(bad.argmax()), self._fault(int(rows[bad.argmax()])))

    @abstractmethod
    def digest(self) -> bytes:
        """Stands for the column in a loader's state."""


class Numbers(ColumnCells, TableCells):
    def __init__(self, values: np.ndarray, lacking: np.ndarray) -> None:
        super().__init__(lacking)
        self.table = values

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray:
        self.check(rows)
        return super().column(codec, store, rows)

    def digest(self) -> bytes:
        return hashlib.sha256(self.table.data).digest()


class Texts(ColumnCells):
    """Text, or JSON for any other kind."""

    def __init__(self, texts: Strings, lacking: np.ndarray) -> None:
        super().__init__(lacking)
        self._texts = texts

    def _take(self, rows: np.ndarray) -> list[bytes]:
        self.check(rows)
        return self._texts.take(rows)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(codec.from_text, self._take(rows))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        if isinstance(codec.field, Numeric):
            return super().column(codec, store, rows)
        return codec.column(self._take(rows))

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        return codec.settled(json_value(self._take(row)[0]))

    def digest(self) -> bytes:
        digest = hashlib.sha256(self._texts.data.data)
        digest.update(self._texts.bounds.data)
        return digest.digest()


def servers_in(values: Values) -> dict[str, str]:
    """For each server that a column of files names, one of its URLs."""
    if values.to_look_up is None or b"://" not in values.cells.data.tobytes():
        return {}
    cells = map(os.fsdecode, values.cells.take(np.arange(values.cells.length)))
    return {origin_of(cell): cell for cell in cells if is_url(cell)}


def _located(root: Root, name: str) -> str:
    if not name or is_url(name):
        return name
    return url_in(root.path, name) if root.remote else full_path(root.path, name)


def _shown(name: str) -> str:
    """In a bucket a question mark is part of the name, and on the web it may start a secret."""
    return name if protocol_of(name) in ("", *BUCKETS) else title_of(name)


class Files(ColumnCells, FileCells):
    """Paths. They can be located once `place_in` has said which list of a store they are."""

    _has_urls = False

    def __init__(
        self, root: Root, values: Values, faults: Mapping[int, str], has_urls: bool = False
    ) -> None:
        paths, lacking, to_look_up = values
        assert to_look_up is not None
        self._names, self._faults = looked_up(root, paths, to_look_up)
        self._faults |= faults
        super().__init__(np.union1d(lacking, list(self._faults)) if self._faults else lacking)
        self._has_urls, self._prefix = has_urls, ""
        if has_urls:
            names = FileList("", self._names).names_at(np.arange(self._names.length))
            self.list = FileList.of("", (_located(root, name) for name in names))
        elif root.remote or (whole := whole_paths(root.path, self._names)) is None:
            self.list = FileList(root.path, self._names)
        else:
            self._prefix, self.list = (
                os.path.join(root.path, "").replace(os.sep, "/"),
                FileList("", whole),
            )

    def _fault(self, row: int) -> str:
        return self._faults.get(row, "it names no file")

    def place_in(self, store: ListedStore, list_number: int) -> None:
        self._listed = ListedFiles(store, list_number)

    def name(self, index: int) -> str:
        if self._has_urls:
            return _shown(os.fsdecode(self._names.at(index)))
        return self._from_root(self.list.name(index))

    def names_at(self, ids: np.ndarray) -> list[str]:
        if self._has_urls:
            return list(map(self.name, ids.tolist()))
        return list(map(self._from_root, self.list.names_at(ids)))

    def _from_root(self, path: str) -> str:
        return path.replace(os.sep, "/").removeprefix(self._prefix)

    def locate(self, rows: np.ndarray) -> Parts:
        parts = self._listed.locate(rows)
        if len(self.lacking):
            parts.sizes[self._lacks(rows)] = 0
        return parts

    def digest(self) -> bytes:
        """Of the names as text, with a NUL between each two."""
        (data, bounds), digest = self._names, hashlib.sha256()
        for start in range(0, self._names.length, _DIGEST_ROWS):
            some = bounds[start : start + _DIGEST_ROWS + 1]
            names = Strings(data[some[0] : some[-1]], some - some[0]).terminated()[:-1]
            digest.update(b"\0" * bool(start) + os.fsdecode(names).encode(errors="surrogatepass"))
        return digest.digest()


def cells_of(
    values: Values, root: Root, faults: Mapping[int, str], has_urls: bool = False
) -> ColumnCells:
    if values.to_look_up is not None:
        return Files(root, values, faults, has_urls)
    return (Texts if isinstance(values.cells, Strings) else Numbers)(values.cells, values.lacking)
