"""Parquet files as one table: their schemas, which must agree, and their rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._base.urls import title_of
from ..._data.columns import starts_of
from ..._storage.dated import DatedFiles
from ..._storage.volume import Volume
from ..._system.checksum import checksum
from ..arrow.features import feature_at, features_in
from ..arrow.origin import Origin
from .footer import Footer, invalid
from .schema import Schema


def _features(schema: Schema, footer: Footer, origins: Sequence[Origin]) -> list[dict[str, Any]]:
    """What the Hub's metadata says of each origin."""
    tree = features_in(schema.arrow, title_of(footer.file.path))
    keys = ([each.column, *(key for key in each.steps if isinstance(key, str))] for each in origins)
    features = (feature_at(tree, path) for path in keys)
    # A plain value's feature says no more than its type does.
    return [
        {key: value for key, value in feature.items() if value is not None and key != "decode"}
        if feature.get("_type") != "Value"
        else {}
        for feature in features
    ]


class Agreement:
    """Holds files to the first one's columns, and to its metadata for the `origins`."""

    def __init__(self, first: Footer, schema: Schema, origins: Sequence[Origin]) -> None:
        self._first, self._schema, self._origins = first, schema, origins
        self._features = _features(schema, first, origins)
        self._schemas = {first.elements: schema}
        self._agreed = {(first.elements, first.notes)}

    def _refusal(self, footer: Footer, what: str, ours: object, theirs: object) -> DataError:
        first, other = title_of(self._first.file.path), title_of(footer.file.path)
        return DataError(
            f"the files' {what} differ: {first} has {ours!s:.1000}, and {other} has "
            f"{theirs!s:.1000}. Give a pattern that matches only files of one kind"
        )

    def schema_of(self, footer: Footer) -> Schema:
        if (footer.elements, footer.notes) not in self._agreed:
            if not (schema := Schema(footer)).has_columns_of(self._schema):
                raise self._refusal(footer, "schemas", self._schema, schema)
            features = _features(schema, footer, self._origins)
            for origin, ours, theirs in zip(self._origins, self._features, features, strict=True):
                if ours != theirs:
                    raise self._refusal(footer, f"features for {origin.title!r}", ours, theirs)
            self._schemas.setdefault(footer.elements, schema)
            self._agreed = {(footer.elements, footer.notes)}  # Each file may have notes of its own.
        return self._schemas[footer.elements]


class Files:
    """Rows are numbered through the files, which lie in that order in a store."""

    def __init__(self, title: str, volume: Volume, files: Iterable[tuple[Footer, Schema]]) -> None:
        self.volume = volume
        self.schemas: list[Schema] = []
        self.footers: list[Footer] = []
        for footer, schema in files:
            self.schemas.append(schema)
            self.footers.append(footer._replace(elements=(), notes=()))
        entries = [footer.file for footer in self.footers]
        self.store = volume.store(title, entries) if volume.remote else DatedFiles(title, entries)
        self.starts = self.store.starts
        counts = np.array([footer.rows for footer in self.footers], np.int64)
        self.first_rows, self.rows = starts_of(counts), int(counts.sum())

    def chunks(self, number: int, leaf: int) -> np.ndarray:
        footer = self.footers[number]
        if leaf not in footer.chunks:
            raise invalid(footer.file, "its footer is damaged: a row group lacks a column")
        return footer.chunks[leaf]

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        """The file that each row lies in."""
        return self.first_rows.searchsorted(rows, "right") - 1

    def digest(self) -> int:
        return checksum(np.array([footer.digest for footer in self.footers], "<u8"))
