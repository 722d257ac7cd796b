"""Folders with one file for each sample."""

from typing import Any

import numpy as np

from ..._data.fields import Field, Int
from ..._storage.whole_files import FileList, WholeFiles
from ..._system.listing import Listing
from ..cells import Cells, ListedFiles, TableCells
from ..stored import StoredSource


class FileFolder(StoredSource):
    """The files fill one field, and class folders add `label`."""

    def __init__(self, root: str, listing: Listing, name: str, field: Field) -> None:
        self._files = FileList.of(root, listing.names)
        self._store = self._whole_files = WholeFiles(root, [self._files])
        self.fields, self.classes = {name: field}, listing.classes
        self._cells: dict[str, Cells] = {name: ListedFiles(self._whole_files)}
        if listing.classes is not None:
            self.fields["label"] = Int()
            self._cells["label"] = TableCells(np.array(listing.labels, np.int64))

    def __len__(self) -> int:
        return self._files.names.length

    @property
    def _title(self) -> str:
        return self._files.root

    def _name(self, index: int) -> str:
        return self._files.name(index)

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "names": self._files.digest()}
