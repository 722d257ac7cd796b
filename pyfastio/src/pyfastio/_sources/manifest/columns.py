"""A manifest's columns, held compactly, each of which serves one field."""

import hashlib
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.errors import RowError, map_rows
from ..._data.columns import Column
from ..._data.fields import Field, Numeric
from ..._data.strings import Strings
from ..._media.codec import Codec
from ..._media.objects import json_value
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList, WholeFiles
from ..._system.listing import full_path, relative_name
from ..cells import Cells, FileCells, ListedFiles, TableCells


class ColumnCells(Cells):
    def __init__(self, faults: Mapping[int, str]) -> None:
        """`faults` says what is wrong with the rows that have no value."""
        self.faults = faults
        self._faulty = np.array(sorted(faults), np.int64)

    def _is_faulty(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._faulty.take(self._faulty.searchsorted(rows), mode="clip") == rows)

    def check(self, rows: np.ndarray) -> None:
        if self.faults and (bad := self._is_faulty(rows)).any():
            raise RowError(int(bad.argmax()), self.faults[int(rows[bad.argmax()])])

    @abstractmethod
    def digest(self) -> bytes:
        """Stands for the column in a loader's state."""


class Numbers(ColumnCells, TableCells):
    def __init__(self, values: np.ndarray, faults: Mapping[int, str]) -> None:
        super().__init__(faults)
        self.table = values

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray:
        self.check(rows)
        return super().column(codec, store, rows)

    def digest(self) -> bytes:
        return hashlib.sha256(self.table.tobytes()).digest()


class Texts(ColumnCells):
    """Text, or JSON for any other kind."""

    def __init__(self, texts: Sequence[str], faults: Mapping[int, str]) -> None:
        super().__init__(faults)
        self._texts = Strings.of(text.encode(errors="surrogatepass") for text in texts)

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
        return hashlib.sha256(b"".join(array.tobytes() for array in self._texts)).digest()


def _usable(name: str) -> bool:
    try:
        return b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


class Files(ColumnCells, FileCells):
    """Paths. They can be located once `place_in` has said which list of a store they are."""

    def __init__(self, root: str, cells: Sequence[str], faults: dict[int, str]) -> None:
        names = [relative_name(root, cell) for cell in cells]
        if not _usable("".join(names)):
            faults |= {n: f"{t!r:.80} is not a path" for n, t in enumerate(names) if not _usable(t)}
            names = ["" if row in faults else name for row, name in enumerate(names)]
        super().__init__(faults)
        self._digest = hashlib.sha256("\0".join(names).encode(errors="surrogatepass")).digest()
        self._prefix = ""
        if re.search(r"^(?:~?/|[A-Za-z]:)", "\n".join(names), re.MULTILINE):
            self._prefix, root = os.path.join(root, ""), ""
            names = [name and full_path(self._prefix, name) for name in names]
        self.list = FileList.of(root, names)

    def place_in(self, store: WholeFiles, list_number: int) -> None:
        self._listed = ListedFiles(store, list_number)

    def name(self, index: int) -> str:
        return self.list.name(index).removeprefix(self._prefix)

    def locate(self, rows: np.ndarray) -> Parts:
        parts = self._listed.locate(rows)
        if self.faults:
            parts.sizes[self._is_faulty(rows)] = 0
        return parts

    def digest(self) -> bytes:
        return self._digest
