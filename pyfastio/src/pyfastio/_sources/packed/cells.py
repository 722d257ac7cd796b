"""Where a pack's table says that a field's values lie. `rows` are rows of that table."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import require
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import is_planar, is_scalar
from ..._data.stretches import stretches
from ..._media.codec import Codec
from ..._media.image.headers import upright
from ..._media.kinds import codec_of
from ..._storage.arrays import StoredArrays
from ..._storage.long_files import blocked_files
from ..._storage.parts import fetch_parts
from ..._storage.store import Parts, Store
from ..cells import Cells
from .layout import Schema, side_prefix


def parts_in(rows: np.ndarray, prefix: str, limit: int) -> Parts:
    """The parts whose columns start with `prefix`, which must end by the offset `limit`."""
    offsets, sizes = rows[prefix + "offset"], rows[prefix + "size"]
    # A valid checksum does not show that the writer was sane.
    inside = ((offsets | sizes) >= 0) & (sizes <= limit - offsets)
    require(inside, "the table points outside the file")
    return Parts(offsets, sizes, rows[prefix + "checksum"])


class _ScalarCells(Cells):
    def __init__(self, name: str) -> None:
        self._column = f"{name}/value"

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return rows[self._column].copy()

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return list(map(np.array, rows[self._column]))


@dataclass(frozen=True)
class _PayloadCells(Cells):
    prefix: str
    side_prefix: str | None
    needs_side_data: bool
    limit: int

    def payloads(self, rows: np.ndarray) -> Parts:
        return parts_in(rows, self.prefix, self.limit)

    def side_data(self, rows: np.ndarray) -> Parts | None:
        return parts_in(rows, self.side_prefix, self.limit) if self.side_prefix else None

    def parts(self, rows: np.ndarray) -> list[Parts]:
        payloads, side = self.payloads(rows), self.side_data(rows) if self.needs_side_data else None
        return [payloads, side] if side and side.sizes.any() else [payloads]

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        return codec.packed_values(_Payloads(self, store, rows))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return codec.packed_column(_Payloads(self, store, rows))

    def lengths(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray | None:
        column = self.prefix + "axis0"
        return rows[column].copy() if column in (rows.dtype.names or ()) else None

    def picture_sizes(self, field: Any, rows: np.ndarray) -> np.ndarray:
        first = int(is_planar(field))
        sizes = np.stack([rows[f"{self.prefix}axis{axis}"] for axis in (first, first + 1)], axis=1)
        if (turns := self.prefix + "orientation") in (rows.dtype.names or ()):
            sizes = upright(field, sizes, rows[turns])
        return sizes.clip(0)


class _Payloads(NamedTuple):
    cells: _PayloadCells
    store: Store
    rows: np.ndarray

    def cell(self, name: str) -> np.ndarray:
        return self.rows[self.cells.prefix + name]

    def contents(self) -> Contents:
        return fetch_parts(self.store, [self.cells.payloads(self.rows)])[0]

    def with_side_data(self) -> tuple[Contents, Contents | None]:
        payloads, *side = fetch_parts(self.store, self.cells.parts(self.rows))
        return payloads, side[0] if side else None

    def arrays(self, shapes: np.ndarray, dtype: np.dtype[Any]) -> Column:
        parts, tables = self.cells.payloads(self.rows), partial(self.cells.side_data, self.rows)
        return StoredArrays(self.store, parts, shapes, dtype, tables)


class _StretchCells(_PayloadCells):
    def parts(self, rows: np.ndarray) -> list[Parts]:
        return []  # Only the decoder knows which blocks of a file it needs.

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        tables = self.side_data(rows)
        assert tables is not None
        files = blocked_files(store, self.payloads(rows), tables)
        return stretches(files, rows[self.prefix + "start"], rows[self.prefix + "duration"])

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return codec.column(self.values(codec, store, rows))


def packed_cells(name: str, schema: Schema, limit: int) -> Cells:
    if is_scalar(field := schema.fields[name]):
        return _ScalarCells(name)
    side = side_prefix(name, field)
    if f"{side}size" not in (schema.row.names or ()):  # A writer may leave side data out.
        side = None
    cells = _StretchCells if name in schema.cut else _PayloadCells
    return cells(f"{name}/", side, codec_of(field).needs_side_data, limit)
