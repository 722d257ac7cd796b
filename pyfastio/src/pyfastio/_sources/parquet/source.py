"""The rows of Parquet files, read in any order."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError
from ..._base.extras import missing_extra
from ..._base.urls import title_of
from ..._storage.sidecar import DamagedFileError, Indexing
from ..._system.file import AnyPath
from ..checkpoints import Homes
from ..finding import Access, find_files
from ..splits import warn_of_mixing
from ..stored import StoredSource
from .recognising import SUFFIXES


def _require_pyarrow() -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError as error:
        raise missing_extra("Parquet", "parquet", error) from None


class Parquet(StoredSource):
    """Parquet files, such as those of the Hugging Face Hub, read in place and in any order.

    Each row is a sample, and each column a field (docs/parquet.md). Opening reads the footers, and
    at most a page of a column. It needs pyarrow, which is the extra `parquet`.

    Args:
        pattern: A path or URL of a file or a folder, a glob, a brace pattern (`{000..127}`), or a
            list of those. The files of a folder, with its subfolders, or of a glob are sorted by
            name. All must have the same columns.
        fields: The fields to have, with their kinds. Other columns are never read. By default each
            column is a field, of the kind that the Hub's metadata, its type or its bytes suggest.
        rename: For a field's name, the column that fills it, or a part of one, as in
            `{"image": "img", "boxes": "objects.bbox"}`.
        classes: The names of the classes, in the order of their labels. By default they are those
            of the Hub's `ClassLabel`. Labels are renumbered by name, and text becomes numbers.
        exif: Turn images upright by their EXIF orientation.
        on_error: `"raise"` refuses a file that is missing, is cut short or has a damaged footer.
            `"skip"` leaves out all its samples, with a warning.
        storage_options: For URLs: fsspec's settings, such as credentials and an endpoint.
        disk_cache: For URLs: a local folder that keeps what is downloaded, which ranks and later
            runs share (docs/storage.md#the-disk-cache).
        disk_cache_size: That folder's limit in bytes. Give both or neither.

    Example:
        photos = fio.Parquet("tables/train-*.parquet")
        batch = fio.Loader(photos, 4, shuffle=True, pipeline=[T.RandomResizedCrop(224)]).peek()
    """

    _unchecked_counts = True
    _known_by_samples = False  # The footers tell, and a loader must read no other fields' columns.

    def __init__(
        self,
        pattern: AnyPath | Iterable[AnyPath],
        *,
        fields: Mapping[str, Any] | None = None,
        rename: Mapping[str, str] | None = None,
        classes: Iterable[str] | None = None,
        exif: bool = True,
        on_error: str = "raise",
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        _require_pyarrow()
        from .table import Table

        lenient = arguments.choice("on_error", on_error, ("raise", "skip")) == "skip"
        access = Access(storage_options, disk_cache, disk_cache_size)
        found = find_files(pattern, access, SUFFIXES, "Parquet file", deep=True)
        advice = "" if lenient else found.advice_to_skip("fio.Parquet")
        try:
            if not (lenient and found.files):
                found.check_present(advice)
            warn_of_mixing(pattern, found)
            table = Table(found, lenient, fields=fields, rename=rename, classes=classes, exif=exif)
        except BaseException as error:
            found.volume.close()
            if isinstance(error, DamagedFileError):
                raise DataError(f"{error}{advice}") from None
            raise
        self._pattern, self._table, self._rename = found.title, table, dict(rename or {})
        self._skipped_files = table.skipped_files
        self._store, self._cells = table.files.store, table.cells
        self.fields, self.classes = table.plan.fields, table.plan.classes
        self._label_field = table.plan.label
        self._other_classes = table.plan.other_classes
        self._declared_fields = () if fields is None else set(self.fields)

    def __len__(self) -> int:
        return self._table.files.rows

    @property
    def _title(self) -> str:
        return self._pattern

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        paths = self._table.paths
        return paths.of(self._store, ids) if paths and len(ids) else [None] * len(ids)

    def _name(self, index: int) -> str | None:
        return self._names(np.array([index], np.int64))[0]

    def _describe(self, index: int) -> str:
        files = self._table.files
        number = files.numbers_of(np.array(index))
        file, row = title_of(files.footers[number].file.path), index - files.first_rows[number]
        return super()._describe(index) + ("" if file == self._title else f", row {row} of {file}")

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "footers": self._table.digest}

    def _sample_bytes(self) -> int:
        return self._table.row_bytes()

    def _block_borders(self) -> np.ndarray | None:
        return self._table.borders()

    def _indexing(self) -> list[Indexing]:
        from .sidecar import indexing

        return indexing(self._table.files)

    def _checkpoint_homes(self) -> Homes:
        files = self._table.files
        return Homes(files.volume, [footer.file.path for footer in files.footers])

    def _checkpointing(self) -> list[Indexing]:
        from .checkpoints import tasks_for

        return tasks_for(self._table, self._rename) if self._has_jpegs() else []

    def close(self) -> None:
        self._table.columns.clear()
        self._store.close()
        self._table.files.volume.close()
