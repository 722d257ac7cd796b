"""Folders with one file for each sample."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._base.doubts import Doubts, warn_once
from ..._base.errors import DataError, RowError
from ..._data.fields import Field, Int
from ..._storage.whole_files import FileList
from ..._system.listing import Listing
from ..cells import Cells, ListedFiles, TableCells
from ..roots import Root
from ..stored import StoredSource
from .metadata_request import Request
from .pairing import path_in
from .texts import FieldFiles


class FileFolder(StoredSource):
    """The files fill one field, and class folders add `label`."""

    _fingerprinted_at_urls = True
    _partners: Mapping[str, FileList] = {}  # The files of any further fields.
    _rows_written_at: Sequence[str] = ()  # With metadata, each sample's line in it.
    _rows_digest = ""

    def __init__(self, root: str | Root, listing: Listing, name: str, field: Field) -> None:
        root = root if isinstance(root, Root) else Root(root)
        self._files = FileList.of(root.title, listing.names)
        stored = self._files._replace(root=root.path)
        self._store = self._whole_files = root.store(root.title, [stored])
        self.fields, self.classes = {name: field}, listing.classes
        self._cells: dict[str, Cells] = {name: ListedFiles(self._whole_files)}
        if listing.classes is not None:
            self.fields["label"] = Int()
            self._cells["label"] = TableCells(np.array(listing.labels, np.int64))

    def _read_metadata(self, root: Root, request: Request) -> None:
        """In place of `__init__`."""
        from .metadata import described

        found = described(root, request)
        lists = {name: FileList.of(root.title, names) for name, names in found.files.items()}
        stored = [files._replace(root=root.path) for files in lists.values()]
        self._store = self._whole_files = root.store(root.title, stored)
        self._cells = {**found.cells}
        for number, (name, files) in enumerate(lists.items()):
            self._cells[name] = FieldFiles(self._whole_files, number, files, None)
        self._files, self._partners = lists.pop(next(iter(lists))), lists
        self.fields, self.classes, self._rows_written_at = found.fields, found.classes, found.lines
        self._unchecked_counts = True
        digests = b"".join(cells.digest() for cells in found.cells.values())
        self._rows_digest = hashlib.sha256(digests).hexdigest()[:16]

    def __len__(self) -> int:
        return self._files.names.length

    @property
    def _title(self) -> str:
        return self._files.root

    def _name(self, index: int) -> str:
        return self._files.name(index)

    def _names(self, ids: np.ndarray) -> list[str]:
        return self._files.names_at(ids)

    def _describe(self, index: int) -> str:
        line = f", line {self._rows_written_at[index]}" if self._rows_written_at else ""
        return super()._describe(index) + line

    def _data_error(self, index: int, error: RowError) -> DataError:
        if files := self._partners.get(error.field or ""):
            cause = f"{path_in(files.root, files.name(index))}: {error.cause}"
            named = RowError(error.row, cause, error.field)
            named.__cause__, error = error.__cause__, named
        return super()._data_error(index, error)

    def _guessed_encodings(self) -> Doubts:
        return {
            f"encoding of {name}": f"{self._title}: {cells.doubt}"
            for name, cells in self._cells.items()
            if isinstance(cells, FieldFiles) and cells.doubt
        }

    def _doubts(self) -> Doubts:
        return self._guessed_encodings()

    @cached_property
    def _told(self) -> set[str]:
        """The doubts that were given with no batch for them to come with."""
        return set()

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = super().__getitem__(index)
        warn_once(self._guessed_encodings(), self._told)
        return sample

    def column(self, name: str) -> Any:
        values = super().column(name)
        warn_once(self._guessed_encodings(), self._told)
        return values

    def _checkpoints_label(self) -> str:
        # A folder's own name is left out, so that a copy of it finds the sidecar too.
        return "" if self._title == self._files.root else super()._checkpoints_label()

    def _identity(self) -> dict[str, Any]:
        names = "".join(files.digest() for files in (self._files, *self._partners.values()))
        rows = {"rows": self._rows_digest} if self._rows_digest else {}
        return {**super()._identity(), "names": names, **rows}
