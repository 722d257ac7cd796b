"""A file's schema. pyarrow decodes no less than a row group, so it is given pages as a file."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..._base import limits
from ..._native import NativeError
from ..arrow import types
from . import thrift
from .footer import Footer, invalid
from .recognising import MAGIC

BYTE_ARRAY = 6
_TYPES = ("BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY")  # by number
# What pyarrow raises for bytes that it cannot read.
ARROW_ERRORS = (pa.ArrowException, OSError, ValueError)


class LeafType(NamedTuple):
    path: str
    type: int
    max_definition: int
    max_repetition: int


class StoredPages(NamedTuple):
    """Some pages of one leaf, with their headers."""

    pieces: Sequence[Any]  # Buffers, of which the first is the dictionary if there is one.
    codec: int
    values: int


def _opened(
    body: Sequence[Any], elements: Sequence[bytes], notes: Sequence[bytes], groups: list[bytes]
) -> Any:
    lists = {2: elements, 4: groups, 5: notes}
    numbers = {1: thrift.i32(2), 3: thrift.i64(0)}
    footer = thrift.struct(numbers | {field: thrift.structs(lists[field]) for field in lists})
    data = b"".join([MAGIC, *body, footer, len(footer).to_bytes(4, "little"), MAGIC])
    return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)


def _column_starts(elements: Sequence[bytes]) -> list[int]:
    """The element at which each top-level column starts, and the end of the last."""
    listed = thrift.struct({1: thrift.structs(elements)})
    awaited: list[int] = []  # How many children each open group still lacks.
    starts = []
    for place, children in enumerate(thrift.table(listed, [1], count=[5])["count"].tolist()):
        if len(awaited) == 1:
            starts.append(place)
        if awaited:
            awaited[-1] -= 1
        awaited.append(max(children, 0))
        if children > 0:
            limits.check("nesting", len(awaited), "its schema")
        while awaited and not awaited[-1]:
            awaited.pop()
        if not awaited:
            return [*starts, place + 1]
    raise ValueError("its schema is cut short")


class Schema:
    """Arrow's view of a file's columns, and Parquet's own."""

    def __init__(self, footer: Footer) -> None:
        self.elements = footer.elements
        try:
            self._starts = _column_starts(footer.elements)
            empty = _opened([], footer.elements, footer.notes, [])
            self.arrow = empty.schema_arrow
            self.leaves = [
                LeafType(
                    leaf.path,
                    _TYPES.index(leaf.physical_type) if leaf.physical_type in _TYPES else 7,
                    leaf.max_definition_level,
                    leaf.max_repetition_level,
                )
                for leaf in empty.schema
            ]
        except limits.OverLimitError as error:
            raise invalid(footer.file, error) from None
        except (*ARROW_ERRORS, NativeError) as error:
            raise invalid(footer.file, f"its schema cannot be read: {error}") from None
        self._first_leaves = [0]
        for column in self.arrow:
            self._first_leaves.append(self._first_leaves[-1] + len(types.leaves(column.type)))
        if self._first_leaves[-1] != len(self.leaves):
            raise invalid(footer.file, f"its columns do not fit their types: {self}")

    def __str__(self) -> str:
        return "{" + ", ".join(f"{column.name}: {column.type}" for column in self.arrow) + "}"

    def has_columns_of(self, other: "Schema") -> bool:
        return bool(self.arrow.names == other.arrow.names and self.arrow.types == other.arrow.types)

    def _chunk(self, leaf: int, offset: int, pages: StoredPages) -> bytes:
        size = thrift.i64(sum(map(len, pages.pieces)))
        about = {1: thrift.i32(self.leaves[leaf].type), 2: thrift.NO_NUMBERS, 3: thrift.NO_STRINGS}
        about |= {4: thrift.i32(pages.codec), 5: thrift.i64(pages.values), 6: size, 7: size}
        return thrift.struct({2: thrift.i64(0), 3: thrift.inner(about | {9: thrift.i64(offset)})})

    def decode(self, name: str, rows: int, pages: Mapping[int, StoredPages]) -> Any:
        """The rows of a top-level column, pruned to the leaves of which `pages` are given."""
        place = self.arrow.get_field_index(name)
        body: list[Any] = []
        chunks = []
        for leaf in range(*self._first_leaves[place : place + 2]):
            own = pages.get(leaf, StoredPages([], 0, rows))  # pyarrow counts by the first leaf.
            chunks.append(self._chunk(leaf, len(MAGIC) + sum(map(len, body)), own))
            body += own.pieces
        group = thrift.struct({1: thrift.structs(chunks), 2: thrift.i64(0), 3: thrift.i64(rows)})
        root = thrift.struct({4: thrift.binary(b"schema"), 5: thrift.i32(1)})
        elements = [root, *self.elements[self._starts[place] : self._starts[place + 1]]]
        # This is how pyarrow itself records types that Parquet lacks, such as lists of one length.
        own_type = base64.b64encode(pa.schema([self.arrow.field(place)]).serialize())
        note = thrift.struct({1: thrift.binary(b"ARROW:schema"), 2: thrift.binary(own_type)})
        paths = None if len(pages) == len(chunks) else [self.leaves[leaf].path for leaf in pages]
        file = _opened(body, elements, [note], [group])
        return types.plain_array(file.read_row_group(0, paths, use_threads=False).column(0))
