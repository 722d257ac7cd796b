"""Presenting a .fio file or set as if it were a .beton file."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from pyfastio import Source, UsageError
from pyfastio import fields as kinds
from pyfastio._ffcv import JPEG, PACKED_RAW, RAW, Container, packed_files, row_dtype, table_blocks
from pyfastio._ops import Column, Images, Numeric, map_rows

from . import fields
from ._data import StoredData
from ._stored import Rows, StoredField

_PAGE_SIZE = 8 << 20
_PLAIN: dict[kinds.Field, type[fields.Field]] = {
    kinds.Int(): fields.IntField,
    kinds.Float(): fields.FloatField,
    kinds.Image(): fields.RGBImageField,
    kinds.Image(exif=False): fields.RGBImageField,
    kinds.Bytes(): fields.BytesField,
    kinds.Text(): fields.BytesField,
    kinds.Json(): fields.JSONField,
}


class _PackedField(StoredField):
    def __init__(self, name: str, cells: np.ndarray, source: Source) -> None:
        super().__init__(name, cells)
        self._source = source

    def _column(self, rows: Rows) -> Column:
        if self.name in rows.ready:  # taken, since its taker may change it
            return rows.ready.pop(self.name)
        return self._source._read(rows.ids, [self.name])[self.name]

    def images(self, rows: Rows) -> Images:
        images = self._column(rows)
        assert isinstance(images, Images)
        return images

    def arrays(self, rows: Rows, dtype: np.dtype[Any], shape: Sequence[int]) -> Column:
        return self._column(rows)

    def padded_bytes(self, rows: Rows, length: int) -> np.ndarray:
        names = [self.name]
        values = map_rows(lambda id: self._source._values(id, names)[self.name], rows.ids.tolist())
        joined = bytearray().join(value.ljust(length, b"\0") for value in values)
        return np.frombuffer(joined, np.uint8).reshape(len(values), length)


class PackedData(StoredData):
    page_size = _PAGE_SIZE

    def __init__(self, source: Source) -> None:
        self.source = source
        if not (files := packed_files(source)):
            raise UsageError(
                f"fastio_ffcv reads .beton and .fio files; run `fastio pack` on {source._title}"
            )
        wanted = ("value", "size", "encoding", "orientation", "axis")
        blocks: dict[str, list[np.ndarray]] = {}
        for block in (block for file in files for block in table_blocks(file)):
            for column in block.dtype.names or ():
                if column.rpartition("/")[2].startswith(wanted):
                    blocks.setdefault(column, []).append(block[column].copy())
        table = {column: np.concatenate(parts) for column, parts in blocks.items()}
        found = {name: self._handler(name, table) for name in source.fields}
        self.handlers = {name: handler for name, handler in found.items() if handler is not None}
        row = row_dtype(handler.metadata_type for handler in self.handlers.values())
        self.metadata = np.zeros(len(source), row)
        for name in self.handlers if len(source) else ():
            self._fill(name, table)
        self.metadata.flags.writeable = False

    def _handler(self, name: str, table: dict[str, np.ndarray]) -> fields.Field | None:
        """The FFCV field that stands for one of ours, or None for arrays whose shapes differ."""
        kind = self.source.fields[name]
        if kind in _PLAIN:
            return _PLAIN[kind]()
        assert isinstance(kind, Numeric) and kind._shape is not None
        shape = []
        for axis, length in enumerate(kind._shape):
            lengths = np.unique(table.get(f"{name}/axis{axis}", [length or 0]))
            if len(lengths) > 1 or (kind._always_ragged and length is None and axis == 0):
                return None
            shape.append(int(lengths[0]))
        return fields.NDArrayField(kind._dtype, shape)

    def _fill(self, name: str, table: dict[str, np.ndarray]) -> None:
        """Fill in the parts of a field's cells that operations look up. Pointers stay zero."""
        cells, kind, handler = self.cells(name), self.source.fields[name], self.handlers[name]
        if isinstance(handler, fields.IntField | fields.FloatField):
            cells[:] = table[f"{name}/value"]
        elif isinstance(handler, fields.BytesField):
            cells["size"] = table[f"{name}/size"] + isinstance(kind, kinds.Json)
        elif isinstance(handler, fields.RGBImageField):
            sides = table[f"{name}/axis0"], table[f"{name}/axis1"]
            turned = (table[f"{name}/orientation"] > 4) & (kind == kinds.Image())
            cells["height"], cells["width"] = np.where(turned, sides[::-1], sides).clip(max=65535)
            raw = table[f"{name}/encoding"] == PACKED_RAW
            cells["mode"] = np.where(raw, RAW, JPEG)

    @property
    def container(self) -> Container:
        raise UsageError(f"{self.source._title} is not a .beton file, so it has no such tables")

    def memory_read(self) -> Callable[..., Any]:
        def refuse(*arguments: object) -> None:
            raise UsageError(f"memory_read is for .beton files, not {self.source._title}")

        return refuse

    def storage_state(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def field(self, name: str) -> StoredField:
        return _PackedField(name, self.cells(name), self.source)

    def pages(self) -> np.ndarray:
        return np.arange(len(self.source)) * self.source._sample_bytes() // _PAGE_SIZE
