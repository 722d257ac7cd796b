"""Where one field's values lie, for every sample of a source.

`rows` stands for a chunk's samples. It holds their ids, unless the source has a table to look those
up in first. `store` is the source's store with whatever layers the loader has put in front of it.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._base.errors import map_rows
from .._data.columns import Column
from .._data.contents import Contents
from .._data.fields import Field
from .._media.codec import Codec
from .._storage.parts import fetch_parts
from .._storage.store import Parts, Store
from .._storage.whole_files import ListedStore


class Cells(ABC):
    """The place of one field's values. Many threads call its methods, which raise RowError."""

    def parts(self, rows: np.ndarray) -> list[Parts]:
        """The stored bytes that `column` will read. A row that has none gets a size of zero."""
        return []

    @abstractmethod
    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        """The canonical values."""

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return codec.column(self.values(codec, store, rows))

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        """The codec's field, with its open settings taken from this one row."""
        return codec.field  # type: ignore[no-any-return]

    def lengths(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray | None:
        """The values' lengths, if they cost less than the values. One that is unknown is -1."""
        return None

    def picture_sizes(self, field: Any, rows: np.ndarray) -> np.ndarray | None:
        """Each picture's height and width once decoded, if a table has them. Zeros are unknown."""
        return None


class TableCells(Cells):
    """Numbers that the source holds in memory, with a row for each sample."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray:
        return self.table.take(rows, axis=0).astype(codec.field._dtype, copy=False)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return list(map(np.array, self.column(codec, store, rows)))


class FileCells(Cells):
    """Each value is the contents of a file, which lies in one part of the store."""

    @abstractmethod
    def locate(self, rows: np.ndarray) -> Parts: ...

    def check(self, rows: np.ndarray) -> None:
        """Blame the first row that has no file."""

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return [self.locate(rows)]

    def _fetch(self, store: Store, rows: np.ndarray) -> Contents:
        self.check(rows)
        return fetch_parts(store, [self.locate(rows)])[0]

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(codec.from_file, self._fetch(store, rows).each())

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return self.column_of(codec, rows, self._fetch(store, rows))

    def column_of(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> Column:
        """`column`, once the files are in memory."""
        return codec.files_column(files)

    def settled(self, codec: Codec[Any], store: Store, row: np.ndarray, declared: bool) -> Field:
        return codec.settled_by_file(self._fetch(store, row).each()[0], declared)


class ListedFiles(FileCells):
    """Sample `i` is file `i` of one of the lists in a store of whole files."""

    def __init__(self, files: ListedStore, list_number: int = 0) -> None:
        self._files, self._list_number = files, list_number

    def locate(self, rows: np.ndarray) -> Parts:
        return self._files.parts(self._list_number, rows)
