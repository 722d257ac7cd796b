"""Where a Dataset's fields lie. Whatever is out of the ordinary is asked of the library."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.errors import RowError, among_rows, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Field
from ..._media.codec import Codec
from ..._media.values import by_name
from ..._storage.parts import fetch_parts
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList, WholeFiles
from ..arrow.origin import Origin
from ..arrow.values import column_of, values_of
from ..cells import Cells
from .pictures import need_the_library
from .store import Buffers
from .table import Table


class LibraryCells(Cells):
    """Values as the Dataset gives them. `fields` are all those that `columns` fill."""

    def __init__(
        self, table: Table, name: str, columns: Sequence[str], fields: Mapping[str, Field]
    ) -> None:
        self.table, self.name, self._columns, self._fields = table, name, columns, fields

    def value(self, codec: Codec[Any], index: int) -> Any:
        sample = self.table.sample(index, self._columns)
        return codec.canonical(by_name(sample, self._fields)[self.name])

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return map_rows(lambda index: self.value(codec, index), rows.tolist())


class ArrowCells(Cells):
    """Numbers, lists, text or JSON. The library has the last word on a null, or any other fault."""

    def __init__(self, library: LibraryCells, origin: Origin) -> None:
        self._library, self._origin = library, origin

    def _take(self, rows: np.ndarray) -> Any:
        return self._library.table.take(self._origin.column, rows)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        with contextlib.suppress(RowError):
            return values_of(self._origin, codec, self._take(rows))
        return self._library.values(codec, store, rows)

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        with contextlib.suppress(RowError):
            return column_of(self._origin, codec, self._take(rows))
        return self._library.column(codec, store, rows)


class NamedFiles:
    """The cells of a column that have no bytes, and name a file on this machine instead."""

    def __init__(self, paths: Any, empty: np.ndarray, list_number: int) -> None:
        ids = empty.nonzero()[0] if paths is not None else np.arange(0)
        given = zip(ids.tolist(), paths.take(ids).to_pylist() if len(ids) else (), strict=True)
        local = {i: path for i, path in given if path and not ("://" in path or "\0" in path)}
        self.ids = np.fromiter(local, np.int64, len(local))
        self.files = FileList.of("", map(os.path.abspath, local.values()))
        self._list_number = list_number

    def locate(self, store: WholeFiles, ids: np.ndarray) -> Parts:
        """A sample that names no file gets a size of zero."""
        if not len(self.ids):
            return Parts(*np.zeros((2, len(ids)), np.int64))
        places = self.ids.searchsorted(ids).clip(max=len(self.ids) - 1)
        parts = store.parts(self._list_number, places)
        return parts._replace(sizes=parts.sizes * (self.ids[places] == ids))


class FileColumn(Cells):
    """Files in the table, files that it names, or some of each.

    The source's store is `named_store` if there is one, and else `buffers`. `converted` is as for
    `need_the_library`, or None if the Dataset leaves these files undecoded.
    """

    def __init__(
        self,
        library: LibraryCells,
        buffers: Buffers,
        named: NamedFiles,
        named_store: WholeFiles | None,
        converted: bool | None,
    ) -> None:
        self._library, self._buffers, self._converted = library, buffers, converted
        self._named, self._named_store = named, named_store

    def parts(self, rows: np.ndarray) -> list[Parts]:
        if self._named_store is None:
            return [self._buffers.locate(self._library.name, rows)]
        return [self._named.locate(self._named_store, rows)]

    def _fetch(self, store: Store, rows: np.ndarray) -> Contents:
        (parts,) = self.parts(rows)
        if self._named_store is None:
            return fetch_parts(store, [parts])[0]
        files = self._buffers.fetch(self._buffers.locate(self._library.name, rows))
        if len(places := parts.sizes.nonzero()[0]):
            with among_rows(places):
                (named,) = fetch_parts(store, [parts.of(places)])
            files.addresses[places], files.sizes[places] = named.addresses, named.sizes
            files.owners.extend(named.owners)
        return files

    def _unusual(self, files: Contents) -> np.ndarray:
        if self._converted is None:
            return np.asarray(files.sizes == 0)
        return need_the_library(files, self._converted)

    def _values(self, codec: Codec[Any], rows: np.ndarray, files: Contents) -> list[Any]:
        def value(cell: tuple[int, bytes, bool]) -> Any:
            index, data, unusual = cell
            return self._library.value(codec, index) if unusual else codec.from_file(data)

        return map_rows(value, zip(rows.tolist(), files.each(), self._unusual(files), strict=True))

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return self._values(codec, rows, self._fetch(store, rows))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        if self._unusual(files := self._fetch(store, rows)).any():
            return codec.column(self._values(codec, rows, files))
        return codec.files_column(files)
