"""Reading .fio files."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..._base import limits
from ..._base.errors import BlameField, DataError
from ..._data.columns import Column
from ..._data.fields import NAME, Audio, Image, Mask, Numeric, is_scalar
from ..._media.audio.column import Sounds
from ..._media.decoding import check_jpeg_sizes, collate, image_column, runs_in_c
from ..._media.image.column import IMAGE
from ..._media.values import EncodedFile, object_value
from ..._native import NativeError, address, lib
from ..._storage.parts import (
    Parts,
    StoredArrays,
    borrow_parts,
    read_arena,
    read_each,
    require,
    row_error,
)
from ..._storage.store import RANGE, LocalStore, Store
from ..._system.checksum import checksum
from ..source import Source
from . import layout

# A table up to this size is kept in memory; a larger one costs one more read per sample.
_RESIDENT_TABLE_SIZE = 4 << 20
# Decoding checks a JPEG's recorded size, but only once room has been made for it.
_TRUSTED_PIXELS = 1 << 25
# The last bytes of an object that are asked for at once, in the hope that they hold its schema.
_REMOTE_TAIL = 32 << 10


class PackedFile(Source):
    def __init__(self, store: str | Store, digest: int | None = None) -> None:
        """`digest` is the one that the file had when another process opened it."""
        self._store = LocalStore(store) if isinstance(store, str) else store
        try:
            self._read_ends()
            if digest not in (None, self._digest):
                raise ValueError("it was replaced after it was first opened")
        except (ValueError, NativeError) as error:
            self.close()
            raise DataError(f"cannot open {self._title}: {error}") from None
        self._store.pin([self._digest])
        self._declare()

    def _declare(self) -> None:
        self.fields = {name: kind for name, kind in self._schema.fields.items() if name != NAME}
        self.classes = self._schema.classes

    def _head_and_tail(self) -> tuple[bytes, bytes]:
        """In one read, since each may be a round trip."""
        size = self._store.size
        head = np.empty(min(size, layout.HEADER.size), np.uint8)
        tail_size = _REMOTE_TAIL if self._store.remote else layout.ENDING_SIZE
        tail = np.empty(min(size, tail_size), np.uint8)
        ranges = [(0, len(head), address(head)), (size - len(tail), len(tail), address(tail))]
        self._store.read(np.array(ranges, RANGE), None)
        return head.tobytes(), tail.tobytes()

    def _read_ends(self) -> None:
        store = self._store
        header, tail = self._head_and_tail()
        if not header:
            raise ValueError("the file is empty")
        if not layout.MAGIC.startswith(header[:8]):
            raise ValueError(f"it is not a .fio file: it starts with {header[:8]!r}")
        if store.size < layout.HEADER.size + layout.ENDING_SIZE:
            raise ValueError("the file is cut short")
        _, version, features = layout.HEADER.unpack(header)
        if version != layout.VERSION or features:
            raise ValueError(
                f"it needs format version {version} with features {features:#x}; "
                "upgrade fastio, unless the file is damaged"
            )
        ending = tail[-layout.ENDING_SIZE :]
        summary = ending[: layout.SUMMARY.size]
        expected, magic = layout.SEAL.unpack(ending[len(summary) :])
        if magic != layout.MAGIC:
            raise ValueError("its ending is missing: the file is cut short, unfinished or damaged")
        self._table_offset, self._count, schema_size, self._digest = layout.SUMMARY.unpack(summary)
        schema_offset = store.size - layout.ENDING_SIZE - schema_size
        if schema_offset < layout.HEADER.size:
            raise ValueError("its footer is damaged: the schema's size is impossible")
        limits.check("schema_bytes", schema_size, "its schema")
        text = tail[-layout.ENDING_SIZE - schema_size : -layout.ENDING_SIZE]
        if len(text) < schema_size:
            text = store.read_bytes(schema_offset, schema_size).tobytes()
        if checksum(header + text + summary) != expected:
            raise ValueError("its footer is damaged: the checksum does not match")
        try:
            self._schema = layout.Schema.from_json(text)
        except ValueError as error:
            raise ValueError(f"its schema is invalid: {error}") from None
        if self._table_offset + self._count * self._schema.row.itemsize != schema_offset:
            raise ValueError("its length is not what its footer says: bytes were lost or added")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._digest)

    def _through(self, store: Store) -> Self:
        """The same data, read by way of another store."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), _store=store)
        return view

    def _files(self) -> Sequence["PackedFile"]:
        """The .fio files that hold the samples, in order."""
        return [self]

    def _file_lengths(self) -> Sequence[int]:
        """How many samples each of those holds."""
        return [len(self)]

    def _in_memory(self) -> Self:
        from ..._storage.memory_cache import CachedStore

        return self._through(CachedStore(self._store, f"{self._digest:016x}", len(self)))

    def _leave_memory(self) -> None:
        self._store.leave_memory()

    def _for_scanning(self) -> Self:
        if not self._store.remote:
            return self
        from ..._storage.sequential import ScanningStore

        return self._through(self._store.around(ScanningStore))

    def _sample_bytes(self) -> int:
        return self._store.size // max(len(self), 1)

    def __len__(self) -> int:
        return int(self._count)

    @property
    def _title(self) -> str:
        return self._store.name

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "contents": f"{self._digest:016x}"}

    def close(self) -> None:
        self._store.close()

    def _read_rows(self, ids: np.ndarray) -> np.ndarray:
        rows = np.empty(len(ids), self._schema.row)
        self._store.read_rows(self._table_offset, self._digest, ids, rows)
        return rows

    @cached_property
    def _resident_table(self) -> np.ndarray | None:
        size = self._count * self._schema.row.itemsize
        # Every rank would download it.
        wasteful = self._store.remote and size > self._store.size // 64
        if size > _RESIDENT_TABLE_SIZE or wasteful:
            return None
        try:
            return self._read_rows(np.arange(self._count, dtype=np.int64))
        except NativeError:  # row by row instead, so that only the damaged sample fails
            return None

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        if (table := self._resident_table) is not None:
            return table.take(ids)
        try:
            return self._read_rows(np.ascontiguousarray(ids, np.int64))
        except NativeError as error:
            raise row_error(error, error.item, "its row of the table") from None

    def _parts(self, rows: np.ndarray, prefix: str) -> Parts:
        return Parts.of(rows, prefix, self._table_offset)

    def _side_parts(self, rows: np.ndarray, name: str) -> Parts | None:
        prefix = f"{name}/{layout.side_data(self._schema.fields[name])}."
        return self._parts(rows, prefix) if prefix + "size" in (rows.dtype.fields or ()) else None

    def _shapes(self, rows: np.ndarray, name: str, field: Numeric) -> tuple[np.ndarray, np.ndarray]:
        """Each row's shape, and whether it is stored raw, in which case its size agrees."""
        assert field._shape is not None
        shapes = np.empty((len(rows), len(field._shape)), np.int64)
        for axis, length in enumerate(field._shape):
            shapes[:, axis] = rows[f"{name}/axis{axis}"] if length is None else length
        raw = np.ones(len(rows), bool)
        if isinstance(field, Image | Mask | Audio):
            raw = rows[f"{name}/encoding"] == lib.FASTIO_ENCODING_RAW
        # In floats, which cannot wrap round.
        sizes = shapes.prod(axis=1, dtype=np.float64) * np.dtype(field._dtype).itemsize
        sound = ~raw | (sizes == rows[f"{name}/size"])
        if None in field._shape:
            sound &= shapes.min(axis=1) >= isinstance(field, Image)
            if not sizes.all():  # numpy limits the other axes of an empty array too
                sound &= shapes.clip(1).prod(axis=1, dtype=np.float64) <= 2**48
        require(sound, "the table holds a shape that does not fit the data")
        return shapes, raw

    def _canonical(self, rows: np.ndarray, name: str) -> list[Any]:
        field = self._schema.fields[name]
        if is_scalar(field):
            return [np.array(value) for value in rows[f"{name}/value"]]
        contents = read_each(self._store, self._parts(rows, f"{name}/"))
        if not isinstance(field, Numeric):
            return contents
        shapes, raw = self._shapes(rows, name, field)
        return [
            np.frombuffer(data, field._dtype).reshape(shape) if is_raw else EncodedFile(data)
            for data, shape, is_raw in zip(contents, shapes.tolist(), raw, strict=True)
        ]

    def _images(self, rows: np.ndarray, name: str, field: Image, shapes: np.ndarray) -> Column:
        images = np.zeros(len(rows), IMAGE)
        images["height"], images["width"] = shapes[:, 0], shapes[:, 1]
        images["encoding"] = encoding = rows[f"{name}/encoding"]
        images["orientation"] = orientation = rows[f"{name}/orientation"]
        require((encoding <= 2) & (orientation - 1 < 8), "the table holds an unknown encoding")
        payloads, indexes = self._parts(rows, f"{name}/"), self._side_parts(rows, name)
        groups = [payloads, indexes] if indexes and indexes.sizes.any() else [payloads]
        owners, addresses = borrow_parts(self._store, groups)
        images["data"], images["size"] = addresses[:, 0], payloads.sizes
        if len(groups) == 2:
            images["index"], images["index_size"] = addresses[:, 1], groups[1].sizes
        if (shapes[:, 0] * shapes[:, 1]).max() > _TRUSTED_PIXELS:
            check_jpeg_sizes(images)
        return image_column(field, images, owners)

    def _column(self, rows: np.ndarray, name: str) -> Column:
        field = self.fields[name]
        if is_scalar(field):
            return rows[f"{name}/value"].copy()
        if isinstance(field, Numeric):
            shapes, raw = self._shapes(rows, name, field)
            if isinstance(field, Image) and runs_in_c(field):
                return self._images(rows, name, field, shapes)
            if raw.all():
                parts, tables = self._parts(rows, f"{name}/"), partial(self._side_parts, rows, name)
                return StoredArrays(self._store, parts, shapes, np.dtype(field._dtype), tables)
            if isinstance(field, Audio) and not raw.any():
                arena, addresses = read_arena(self._store, [self._parts(rows, f"{name}/")])
                return Sounds(field, addresses[:, 0], rows[f"{name}/size"], [arena])
        return collate(field, self._canonical(rows, name))

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return self._columns(self._rows(ids), names)

    def _prefixes(self, names: Sequence[str]) -> list[str]:
        """The parts that reading these fields takes."""
        prefixes = []
        for name in names:
            if not is_scalar(field := self.fields[name]):
                prefixes.append(f"{name}/")
            if isinstance(field, Image):
                prefixes.append(f"{name}/{layout.side_data(field)}.")
        return [prefix for prefix in prefixes if prefix + "size" in (self._schema.row.names or ())]

    def _columns(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        columns = {}
        for name in names:
            with BlameField(name):
                columns[name] = self._column(rows, name)
        return columns

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        rows, values = self._rows(np.array([index])), {}
        for name in names:
            with BlameField(name):
                values[name] = self._canonical(rows, name)[0]
        return values

    def _name(self, index: int) -> str | None:
        if NAME not in self._schema.fields:
            return None
        name: str = object_value(self._schema.fields[NAME], self._values(index, [NAME])[NAME])
        return name
