"""The samples that a CSV, TSV or JSON Lines file lists."""

import hashlib
import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError, RowError, UsageError
from ..._base.paths import absolute
from ..._data.fields import INDEX, NAME, VALID, Audio, Field, Image, Int, Text, checked_fields
from ..._media.kinds import declared_fields, media_kind
from ..._storage.whole_files import WholeFiles
from ..._system.listing import checked_classes, composed, is_file
from ..stored import StoredSource
from .columns import ColumnCells, Files
from .delimited import read_delimited
from .inference import Reader, file_extension
from .json_lines import is_json, read_json
from .text import LineError, Table, column_name, loose_name, read_text

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".lst", ".list", *_JSON_SUFFIXES)
Columns = dict[str, Sequence[Any]]


def _numbers_rows(cells: Sequence[Any]) -> bool:
    return len(cells) > 2 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _usual_names(columns: Sequence[Sequence[Any]], path: str) -> list[str]:
    """For a table with no header, as for a Python dataset's tuples."""
    kinds = [media_kind("", file_extension(cells) or "", True) for cells in columns]
    usual = [{Image: "image", Audio: "audio"}.get(type(k), "data") if k else "label" for k in kinds]
    # Many lists start with a row's number: MXNet's before the label, and CUB's instead of one.
    if any(kinds) and _numbers_rows(columns[0]):
        if any(not k and len(set(c)) < len(c) for k, c in zip(kinds, columns, strict=True)):
            usual[0] = "id"
        elif np.ptp([int(cell) for cell in columns[0]]) == len(columns[0]) - 1:
            warnings.warn(
                f"{path}: there is no header, and the first column is taken for the label, though "
                "it counts the rows; if it is an id, name the columns in `fields`",
                stacklevel=4,
            )
    return [f"field{place}" if name in usual[:place] else name for place, name in enumerate(usual)]


def _named_columns(table: Table, declared: Collection[str] | None, path: str) -> Columns:
    if table.names is None:
        columns = [cells for cells in table.columns if any(cells)]
        if declared and len(declared) != len(columns):
            raise LineError(
                table.lines[0],
                f"there is no header, so `fields` must name all {len(columns)} columns, in order",
            )
        return dict(zip(declared or _usual_names(columns, path), columns, strict=True))
    named: Columns = {}
    for place, (written, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        # pandas and R write their row numbers under no name.
        if not (name := column_name(written)) and (place == 0 or not any(cells)):
            continue
        if name in named:
            raise LineError(table.header_line, f"the header names {name!r} twice")
        if name not in (NAME, INDEX, VALID):
            named[name or f"field{place}"] = cells
    return named


def _find(columns: Columns, name: str, path: str) -> Sequence[Any]:
    for spelling in (column_name, loose_name):
        if len(found := [c for n, c in columns.items() if spelling(n) == spelling(name)]) == 1:
            return found[0]
    raise DataError(
        f"cannot open {path}: it has no column {name!r}, only {list(columns)!r:.300}; pass "
        f"rename={{{name!r}: ...}}, or header=False if those are values"
    )


def _class_list(classes: Iterable[str] | None) -> list[str] | None:
    if classes is None or (isinstance(classes, str) and classes == "sorted"):
        return None
    names = checked_classes(classes)
    if len(set(map(composed, names))) < len(names):
        raise UsageError("classes holds a name twice")
    return names


class Manifest(StoredSource):
    """The columns of a CSV, TSV or JSON Lines file. Paths in it are relative to its folder.

    `fields` chooses columns and their kinds, and `rename` maps a field's name to its column's.
    `classes`, a list of names or "sorted", numbers the `label` column. See docs/sources.md.
    """

    _unchecked_counts = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        fields: Mapping[str, Any] | None = None,
        rename: Mapping[str, str] | None = None,
        root: str | os.PathLike[str] | None = None,
        classes: Iterable[str] | None = None,
        exif: bool = True,
        header: bool | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self._path = absolute(path)
        folder = os.path.dirname(self._path) if root is None else absolute(root)
        declared = declared_fields(fields, exif)
        rename = arguments.renaming(rename, "{'image': 'path'}")
        header = arguments.choice("header", header, (None, True, False))
        decimal = arguments.choice("decimal", decimal, (None, ".", ","))
        if delimiter is not None and (
            not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'
        ):
            raise UsageError(f"delimiter must be one character, such as ';', not {delimiter!r}")
        try:
            text = read_text(self._path, encoding)
            if delimiter is None and (is_json(text) or self._path.lower().endswith(_JSON_SUFFIXES)):
                table = read_json(text)
            else:
                wanted = [*(declared or ()), *rename.values()]
                table = read_delimited(text, delimiter, header, wanted, partial(is_file, folder))
            if not table.lines or not table.columns:
                raise DataError(f"cannot open {self._path}: it lists no samples")
            self._lines = np.array(table.lines, np.int64)
            columns = self._chosen(
                _named_columns(table, declared, self._path),
                declared,
                {} if table.names is None and declared else rename,
            )
            self._declare(
                Reader(table, self._path, folder, decimal, exif), columns, declared, classes
            )
        except LineError as error:
            raise DataError(f"cannot open {self._path}: {error}") from None

    def _chosen(
        self, columns: Columns, declared: Mapping[str, Field] | None, rename: Mapping[str, str]
    ) -> Columns:
        if declared:
            return {name: _find(columns, rename.get(name, name), self._path) for name in declared}
        renamed = {name: _find(columns, old, self._path) for name, old in rename.items()}
        chosen: Columns = {}
        for old, cells in columns.items():
            names = [name for name in renamed if renamed[name] is cells]
            chosen |= dict.fromkeys(names or ([] if old in renamed else [old]), cells)
        return chosen

    def _inferred(self, reader: Reader, columns: Columns, numbered: bool) -> dict[str, Field]:
        kinds = {
            name: Int() if numbered and name == "label" else reader.infer(name, cells)
            for name, cells in columns.items()
            if name == "label" or not reader.is_rare(name, cells)
        }
        found = {
            n: reader.finds_files(c) for n, c in columns.items() if n in kinds and file_extension(c)
        }
        if any(found.values()):  # then a column of names that are not there is only a record
            for name in (name for name in found if not found[name]):
                kinds[name] = Text()
                message = f"{self._path}: column {name!r} is kept as Text: its files are not there"
                warnings.warn(message, stacklevel=4)
        if not kinds:
            raise DataError(f"cannot open {self._path}: it has no column that most rows fill")
        return checked_fields(kinds)

    def _declare(
        self,
        reader: Reader,
        columns: Columns,
        declared: dict[str, Field] | None,
        classes: Iterable[str] | None,
    ) -> None:
        self.fields = declared or self._inferred(reader, columns, classes is not None)
        if classes is not None and self.fields.get("label") != Int():
            raise UsageError(
                f"classes needs an Int field 'label', and {self._path} gives {list(self.fields)}; "
                "name its column as in rename={'label': 'species'}"
            )
        self._listed: dict[str, ColumnCells] = {}
        for name, field in self.fields.items():
            if name == "label" and classes is not None:
                self._listed[name], self.classes = reader.labels(
                    columns[name], _class_list(classes)
                )
            else:
                self._listed[name] = reader.cells(name, field, columns[name])
        self._cells = dict(self._listed)
        self._store = store = WholeFiles(self._path, [files.list for files in self._files.values()])
        for number, files in enumerate(self._files.values()):
            files.place_in(store, number)
        self._settle_fields(declared is not None)

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def _title(self) -> str:
        return self._path

    @property
    def _files(self) -> dict[str, Files]:
        return {name: cells for name, cells in self._listed.items() if isinstance(cells, Files)}

    def _name(self, index: int) -> str | None:
        return next((files.name(index) for files in self._files.values()), None)

    def _describe(self, index: int) -> str:
        return f"{super()._describe(index)}, line {self._lines[index]}"

    def _data_error(self, index: int, error: RowError) -> DataError:
        files = self._files.get(error.field or "")
        if files and files.name(index) not in ("", self._name(index)):
            named = RowError(error.row, f"{files.name(index)}: {error.cause}", error.field)
            named.__cause__, error = error.__cause__, named
        return super()._data_error(index, error)

    def _identity(self) -> dict[str, Any]:
        digest = hashlib.sha256(b"".join(cells.digest() for cells in self._listed.values()))
        return {**super()._identity(), "rows": digest.hexdigest()[:16]}
