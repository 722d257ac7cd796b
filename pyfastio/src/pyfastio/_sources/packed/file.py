"""Reading .fio files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base import limits
from ..._base.errors import BlameField, DataError, RowError
from ..._data.columns import resolve
from ..._data.contents import RANGE
from ..._data.fields import NAME, Image, Text
from ..._data.names import keys_of
from ..._media.kinds import codec_of
from ..._native import NativeError, address
from ..._storage.local import LocalFile
from ..._storage.remote import DOWNLOADS
from ..._storage.store import Store
from ..._system.checksum import checksum
from ..stored import StoredSource
from . import layout
from .cells import packed_cells

# A table up to this size is kept in memory; a larger one costs one more read per sample.
_RESIDENT_TABLE_SIZE = 4 << 20
# The last bytes of an object that are asked for at once, in the hope that they hold its schema.
_REMOTE_TAIL = 32 << 10


class PackedFile(StoredSource):
    _reads_blocks_ahead = True

    def __init__(self, store: str | Store, digest: int | None = None) -> None:
        """`digest` is the one that the file had when another process opened it."""
        self._store = LocalFile(store) if isinstance(store, str) else store
        try:
            self._read_sound_ends()
            if digest not in (None, self._digest):
                raise ValueError("it was replaced after it was first opened")
        except (ValueError, NativeError) as error:
            self.close()
            raise DataError(f"cannot open {self._title}: {error}") from None
        self._store.digests = [self._digest]
        self._declare()

    def _declare(self) -> None:
        self.fields = {name: kind for name, kind in self._schema.fields.items() if name != NAME}
        self.classes, self._cut = self._schema.classes, self._schema.cut
        self._label_field, self._other_classes = self._schema.label, self._schema.other_classes
        self._key_endings = self._schema.key_endings
        self._cells = {
            name: packed_cells(name, self._schema, self._table_offset)
            for name in self._schema.fields
        }
        self._resident: list[np.ndarray | None] = []  # The table, which all views share.

    def _head_and_tail(self) -> tuple[bytes, bytes]:
        """The file's two ends, in one read, since each may be a round trip."""
        size = self._store.size
        head = np.empty(min(size, layout.HEADER.size), np.uint8)
        tail_size = _REMOTE_TAIL if self._store.remote else layout.ENDING_SIZE
        tail = np.empty(min(size, tail_size), np.uint8)
        ranges = [(0, len(head), address(head)), (size - len(tail), len(tail), address(tail))]
        self._store.read(np.array(ranges, RANGE), None)
        return head.tobytes(), tail.tobytes()

    def _read_sound_ends(self) -> None:
        """What came over a network may have been damaged on its way, so it is asked for again."""
        for _ in range(DOWNLOADS - 1 if self._store.remote else 0):
            with suppress(ValueError):
                return self._read_ends()
            self._store.digests = ()  # This goes around the disk cache.
        self._read_ends()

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
        if version != layout.VERSION or features & ~layout.FEATURES:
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
        if features != self._schema.features:
            raise ValueError(f"its header has the features {features:#x}, but its schema others")
        if self._table_offset + self._count * self._schema.row.itemsize != schema_offset:
            raise ValueError("its length is not what its footer says: bytes were lost or added")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._digest)

    def _files(self) -> Sequence["PackedFile"]:
        """The .fio files that hold the samples, in order."""
        return [self]

    def _file_lengths(self) -> Sequence[int]:
        """How many samples each of those holds."""
        return [len(self)]

    def __len__(self) -> int:
        return int(self._count)

    @property
    def _title(self) -> str:
        return self._store.name

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "contents": f"{self._digest:016x}"}

    def _read_rows(self, ids: np.ndarray) -> np.ndarray:
        rows = np.empty(len(ids), self._schema.row)
        seeds = ids.view(np.uint64) + np.uint64(self._digest)
        self._store.read_rows(ids * rows.itemsize + self._table_offset, seeds, rows)
        return rows

    def _table_to_keep(self) -> np.ndarray | None:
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
        if not self._resident:
            self._resident.append(self._table_to_keep())
        if (table := self._resident[0]) is not None:
            return table.take(ids)
        try:
            return self._read_rows(np.ascontiguousarray(ids, np.int64))
        except NativeError as error:
            cause = self._store.cause(error, self._table_offset, "its row of the table")
            raise RowError(error.item, cause) from None

    def _decoded(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        """Recoded images come from their columns, since their values are JPEGs made anew."""
        images = [n for n in names if self._schema.recoded and isinstance(self.fields[n], Image)]
        sample = super()._decoded(index, [name for name in names if name not in images])
        for name in images:
            column = self._read(np.array([index]), [name])[name]
            assert not isinstance(column, list)
            with BlameField(name):
                sample[name] = resolve(column)[0]
        return {name: sample[name] for name in names}

    def _recorded_names(self, rows: np.ndarray) -> list[str]:
        with BlameField(NAME):
            return list(self._cells[NAME].column(codec_of(Text()), self._store, rows))  # type: ignore[arg-type]

    def _name(self, index: int) -> str | None:
        if NAME not in self._cells:
            return None
        return self._recorded_names(self._rows(np.array([index])))[0]

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        if NAME not in self._cells:
            return [None] * len(ids)
        return self._names_of_rows(ids, self._rows(ids))

    def _names_of_rows(self, ids: np.ndarray, rows: np.ndarray) -> Sequence[str | None]:
        return keys_of(self._recorded_names(rows), self._key_endings)
