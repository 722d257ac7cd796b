"""Where the values of a .beton file's fields lie: in its rows, or in the payloads of those."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import require
from ..._data.columns import Column, resolve
from ..._data.fields import Field, Image, Json, Numeric
from ..._media.codec import Codec, EncodedFile
from ..._media.image.decoding import check_jpeg_sizes
from ..._storage.parts import fetch_parts
from ..._storage.store import Parts, Store
from ..cells import Cells
from . import layout
from .container import Container


class Reading(NamedTuple):
    """How one field of the source comes from a column of cells."""

    kind: Field
    column: str
    member: str | None = None
    inline: bool = False  # the cell is the value, and points to nothing
    stored: np.dtype[Any] | None = None  # an array's dtype in the file


@dataclass(frozen=True)
class _BetonCells(Cells):
    container: Container
    reading: Reading

    def _cells(self, rows: np.ndarray) -> np.ndarray:
        cells: np.ndarray = self.container.rows.take(rows)[self.reading.column]
        return cells if self.reading.member is None else cells[self.reading.member]

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        column = self.column(codec, store, rows)
        assert not isinstance(column, list)
        return list(map(np.asarray, resolve(column)))


class _InlineNumbers(_BetonCells):
    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return self._cells(rows).astype(codec.field._dtype)


class _InlineBytes(_BetonCells):
    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        cells = self._cells(rows)
        return [cells[row : row + 1].tobytes() for row in range(len(cells))]


class _StoredBytes(_BetonCells):
    """The payloads of Bytes, Text or Json."""

    def parts(self, rows: np.ndarray) -> list[Parts]:
        cells = self._cells(rows)
        find = self.container.span_parts if cells.dtype.names else self.container.parts
        return [find(rows, cells)]

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        contents = fetch_parts(store, self.parts(rows))[0].each()
        if not isinstance(codec.field, Json):
            return contents
        require(np.array([text[-1:] == b"\0" for text in contents]), "its JSON has no end")
        return [text[:-1] for text in contents]


class _Arrays(_BetonCells):
    def _arguments(self, rows: np.ndarray) -> tuple[Any, ...]:
        kind: Any = self.reading.kind
        return rows, self._cells(rows), self.reading.stored, kind.shape

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return [self.container.array_parts(*self._arguments(rows))]

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return self.container.through(store).arrays(*self._arguments(rows))


class _Images(_BetonCells):
    def parts(self, rows: np.ndarray) -> list[Parts]:
        return [self.container.image_parts(rows, self._cells(rows))]

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return self.container.through(store).images(rows, self._cells(rows))

    def picture_sizes(self, field: Any, rows: np.ndarray) -> np.ndarray:
        cells = self._cells(rows)
        return np.stack([cells["height"], cells["width"]], axis=1)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        cells = self._cells(rows)
        images, files = self.container.through(store).image_structs(rows, cells)
        check_jpeg_sizes(images)
        return [
            np.frombuffer(data, np.uint8).reshape(cell["height"], cell["width"], 3)
            if cell["mode"] == layout.RAW
            else EncodedFile(data)
            for cell, data in zip(cells, files.each(), strict=True)
        ]


def cells_of(container: Container, reading: Reading) -> Cells:
    if not isinstance(reading.kind, Numeric):
        return (_InlineBytes if reading.inline else _StoredBytes)(container, reading)
    if reading.inline:
        return _InlineNumbers(container, reading)
    return (_Images if isinstance(reading.kind, Image) else _Arrays)(container, reading)
