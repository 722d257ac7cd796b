"""Where in a table a field's values come from: a column, or a part of a nested one."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from . import types
from .features import Feature, feature_at


@dataclasses.dataclass(frozen=True)
class Origin:
    column: str
    steps: tuple[str | int, ...]  # Into the column: the keys of structs, and places in lists.
    type: Any  # Arrow's, of one row's value.
    feature: Feature
    leaves: range  # Their places among all the leaves of the schema, as Parquet numbers columns.
    # For each of the table's labels or class names, the label to deliver. None keeps them.
    labels: Mapping[Any, int] | None = None

    @property
    def title(self) -> str:
        return ".".join(map(str, (self.column, *self.steps)))

    @property
    def holds_files(self) -> bool:
        """Whether each row's value is a string of bytes, bare or in a `{bytes, path}` struct."""
        type = types.plain(self.type)
        return types.is_binary(type) or types.is_file_struct(type)

    @property
    def file_leaf(self) -> int | None:
        """The leaf that has exactly one value for each row, which is that row's file."""
        if not self.holds_files or any(isinstance(step, int) for step in self.steps):
            return None
        type = types.plain(self.type)
        return self.leaves[type.get_field_index("bytes") if type.num_fields else 0]

    def child(self, key: str, features: Any) -> "Origin | None":
        """One key of a struct, of each struct in a list, or one place in a list."""
        type = types.plain(self.type)
        if types.is_list(type) and key.isdecimal():
            return dataclasses.replace(self, steps=(*self.steps, int(key)), type=type.value_type)
        axes, struct = types.axes_and_item(type)
        if not pa.types.is_struct(struct) or (place := struct.get_field_index(key)) < 0:
            return None
        before = sum(len(types.leaves(struct.field(each).type)) for each in range(place))
        type = struct.field(place).type
        leaves = self.leaves[before : before + len(types.leaves(type))]
        for length in reversed(axes):
            type = pa.list_(type, -1 if length is None else length)
        steps = (*self.steps, key)
        keys = [self.column, *(step for step in steps if isinstance(step, str))]
        return Origin(self.column, steps, type, feature_at(features, keys), leaves)

    def pick(self, column: Any) -> Any:
        """The field's values, from rows of the column. It may lack the leaves of other fields."""
        array = types.plain_array(column)
        if types.is_binary(array.type):  # A reader has given the `file_leaf` alone.
            return array
        for step in self.steps:
            array = _at_place(array, step) if isinstance(step, int) else _at_key(array, step)
        return array


def column_origins(schema: Any, features: Any) -> list[Origin]:
    origins, start = [], 0
    for column in schema:
        leaves = range(start, start := start + len(types.leaves(column.type)))
        feature = feature_at(features, [column.name])
        origins.append(Origin(column.name, (), column.type, feature, leaves))
    return origins


def lengths_of(lists: Any) -> np.ndarray:
    """A null has the length 0."""
    lengths: np.ndarray = lists.value_lengths().fill_null(0).to_numpy().astype(np.int64)
    return lengths


def _at_key(array: Any, key: str) -> Any:
    if pa.types.is_struct(array.type):
        # Unlike `field`, `flatten` makes a null struct's entries null.
        return types.plain_array(array.flatten()[array.type.get_field_index(key)])
    bounds = np.concatenate([[0], lengths_of(array).cumsum()])
    items = _at_key(types.plain_array(array.flatten()), key)
    return pa.LargeListArray.from_arrays(bounds, items, mask=array.is_null())


def _at_place(lists: Any, place: int) -> Any:
    """A list that is too short gives a null. pyarrow's `take` lacks some types."""
    lengths, items = lengths_of(lists), types.plain_array(lists.flatten())
    null, rows = pa.nulls(1, items.type), zip(lengths.cumsum() - lengths, lengths, strict=True)
    chosen = [items.slice(start + place, 1) if place < length else null for start, length in rows]
    return pa.concat_arrays(chosen or [items])
