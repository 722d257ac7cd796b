"""A folder's `metadata.csv` or `metadata.jsonl` files, as one table."""

import posixpath
from collections.abc import Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import DataError
from ..._base.urls import url_in
from ..._system.text_file import LineError
from ..manifest.inference import Reader
from ..manifest.options import Options
from ..manifest.parsing import named_columns, read_table
from ..manifest.paths import Disk
from ..manifest.table import BLOCK_ROWS, RawColumn, Table
from ..roots import RemoteRoot, Root
from .metadata_request import METADATA_FILES
from .pairing import path_in


class Lines(Sequence[Any]):
    """Where each row is written, in words that follow "line", such as "7 of val/metadata.csv"."""

    def __init__(self, names: list[str], tables: np.ndarray, numbers: np.ndarray) -> None:
        self.names, self.tables, self.numbers = names, tables, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, row: Any) -> Any:
        return f"{self.numbers[row]} of {self.names[self.tables[row]]}"


class Rows(NamedTuple):
    columns: dict[str, RawColumn]
    lines: Lines
    delimiter: str | None

    def folders(self) -> list[str]:
        """For each row, the folder where its paths start."""
        folders = list(map(posixpath.dirname, self.lines.names))
        return list(map(folders.__getitem__, self.lines.tables.tolist()))

    def only(self, kept: np.ndarray) -> "Rows":
        columns = {name: RawColumn() for name in self.columns}
        for name, column in columns.items():
            cells = compress(self.columns[name], kept)
            while block := list(islice(cells, BLOCK_ROWS)):
                column.extend(block)
        names, tables, numbers = self.lines.names, self.lines.tables, self.lines.numbers
        return Rows(columns, Lines(names, tables[kept], numbers[kept]), self.delimiter)


def _read(root: Root, name: str) -> tuple[Table, dict[str, RawColumn]]:
    path, disk = path_in(root.path, name), Disk(root)
    contents = (
        root.hosts.contents(url_in(root.path, name)) if isinstance(root, RemoteRoot) else None
    )
    try:
        table = read_table(path, contents, Options(header=True), disk, warn)
        return table, named_columns(Reader(table, path, None, disk, warn), None)
    except LineError as error:
        raise DataError(f"cannot open {path}: {error}") from None


def read_rows(root: Root, files: Sequence[str]) -> Rows:
    """The rows of all the tables among the folder's `files`."""
    names = [name for name in files if name.rpartition("/")[2].lower() in METADATA_FILES]
    if not names:
        raise DataError(
            f"{root.title} has no {' or '.join(METADATA_FILES)}, in itself or in a subfolder"
        )
    tables, owns = zip(*(_read(root, name) for name in names), strict=True)
    for name, table, own in zip(names, tables, owns, strict=True):
        if bool(table.delimiter) != bool(tables[0].delimiter):
            raise DataError(f"{root.title} has both {names[0]} and {name}; keep to one format")
        if set(own) != set(owns[0]) and table.delimiter:
            raise DataError(
                f"{root.title}: {names[0]} has the columns {list(owns[0])}, but {name} has "
                f"{list(own)}; open their folders one by one"
            )
    columns = {name: RawColumn() for own in owns for name in own}
    for table, own in zip(tables, owns, strict=True):
        for name, column in columns.items():
            for block in own[name].blocks() if name in own else [[None] * len(table.lines)]:
                column.extend(block)
    which = np.arange(len(tables)).repeat([len(table.lines) for table in tables])
    numbers = np.concatenate([np.asarray(table.lines, np.int64) for table in tables])
    return Rows(columns, Lines(names, which, numbers), tables[0].delimiter)
