"""A `datasets.Dataset` as a source."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import RowError
from ..._base.spread import spread_over
from ..._data.columns import Column
from ..._data.fields import Audio, Field, Image, Json, is_scalar
from ..._media.given_files import given_file
from ..._media.kinds import codec_of, declared_fields
from ..._storage.whole_files import WholeFiles
from ..arrow import kinds, types
from ..arrow.origin import Origin, column_origins
from ..arrow.plan import classes_of, label_field, other_classes
from ..cells import Cells, TableCells
from ..python import PythonDataset
from ..source import Source
from ..stored import StoredSource
from . import routes
from .cells import ArrowCells, FileColumn, LibraryCells, NamedFiles
from .store import Buffers
from .table import Table


def _origins(dataset: Any) -> dict[str, Origin]:
    """The columns that its samples have."""
    origins = column_origins(dataset.data.schema, dataset.features.to_dict())
    format = dataset.format
    shown = dataset.column_names if format["output_all_columns"] else format["columns"]
    return {origin.column: origin for origin in origins if origin.column in shown}


def _sounds(origins: Mapping[str, Origin]) -> list[str]:
    """The columns of which the library would make torchcodec's decoders, which are no values."""
    if int(sys.modules["datasets"].__version__.partition(".")[0]) < 4:
        return []
    sounds = (name for name, origin in origins.items() if origin.feature.get("_type") == "Audio")
    return [name for name in sounds if routes.is_decoded(origins[name])]


class HuggingFaceDataset(StoredSource):
    """It has the fields and values that the Dataset would have as a Python dataset."""

    _unchecked_counts = True
    _runs_user_code = True  # It may be given a transform between epochs.
    _joins_sets_without_classes = True  # Those that an earlier release packed of one have none.

    def __init__(self, dataset: Any, fields: Mapping[str, Any] | None) -> None:
        self._fingerprint = Table(dataset).fingerprint
        sounds = _sounds(_origins(dataset))
        for name in sounds:
            undecoded = dataclasses.replace(dataset.features[name], decode=False)
            dataset = dataset.cast_column(name, undecoded)
        self._table, self._python = Table(dataset), PythonDataset(dataset, fields)
        self._opened_as = self._table.fingerprint
        self.fields, self._declared_fields = self._python.fields, self._python._declared_fields
        origins = {n: origin for n, origin in _origins(dataset).items() if n in self.fields}
        self._settle_sounds(origins, sounds, declared_fields(fields, exif=True))
        if fields is None:
            self._mend_absent_images(origins)
        self.classes, self._label_field = classes_of(origins), label_field(origins)
        self._other_classes = other_classes(origins, self._label_field)
        self._find_cells(origins)
        paths = (self._paths(origin) for origin in origins.values() if origin.holds_files)
        self._file_names = next((each for each in paths if each is not None), None)
        if fields is None:
            # An earlier release took a cell that the Dataset does not decode for JSON.
            cells = [
                name
                for name, origin in origins.items()
                if types.is_file_struct(origin.type) and not routes.is_decoded(origin)
            ]
            self._plain_fields = self.fields | dict.fromkeys(cells, Json())

    def _mend_absent_images(self, origins: Mapping[str, Origin]) -> None:
        """A first sample with no image suggests JSON, which no other sample's image would fit."""
        for name, origin in origins.items():
            if origin.feature.get("_type") == "Image" and routes.is_decoded(origin):
                column = self._table.whole(name)
                if self.fields[name] == Json() and column.null_count < len(column):
                    self.fields[name] = Image()

    def _first_files(self, name: str) -> list[bytes]:
        for index in spread_over(len(self)):
            try:
                if file := given_file(self._table.sample(index, [name])[name]):
                    return [file.data]
            except RowError:
                continue
        return []

    def _settle_sounds(
        self, origins: Mapping[str, Origin], decoded: list[str], declared: dict[str, Field] | None
    ) -> None:
        """Sounds are converted to their feature's rate, as the library does it."""
        for name, origin in origins.items():
            if origin.feature.get("_type") != "Audio" or not origin.holds_files:
                continue
            if declared is None:
                if name in decoded or isinstance(self.fields[name], Audio):
                    self.fields[name] = kinds.sound_kind(origin.feature, self._first_files(name))
            elif isinstance(kind := declared[name], Audio) and codec_of(kind).unsettled:
                if rate := origin.feature.get("sampling_rate"):
                    self.fields[name] = dataclasses.replace(kind, sample_rate=rate, resample=True)

    def _find_cells(self, origins: Mapping[str, Origin]) -> None:
        table, format = self._table, self._table.format
        files = [n for n in origins if routes.gives_files(self.fields[n], origins[n], format)]
        self._cells = self._file_cells({name: origins[name] for name in files})
        others = {name: kind for name, kind in self.fields.items() if name not in files}
        for name, kind in others.items():
            if name not in origins:  # It is declared, and is a key in one of the columns.
                columns = [column for column in _origins(table.dataset) if column not in files]
                self._cells[name] = LibraryCells(table, name, columns, others)
            elif not routes.gives_plain_values(kind, origins[name], format):
                self._cells[name] = self._library_cells(name)
            elif is_scalar(kind) and (numbers := self._numbers(name)) is not None:
                self._cells[name] = TableCells(numbers)
            else:
                self._cells[name] = ArrowCells(self._library_cells(name), origins[name])

    def _library_cells(self, name: str) -> LibraryCells:
        return LibraryCells(self._table, name, [name], {name: self.fields[name]})

    def _numbers(self, name: str) -> np.ndarray | None:
        """Every sample's number, if all are there and fit the field."""
        column = self._table.whole(name)
        if column.null_count or not types.is_number(column.type):
            return None
        numbers: np.ndarray = self._table.selected(column.to_numpy())
        return numbers if np.can_cast(numbers.dtype, self.fields[name]._dtype) else None  # type: ignore[attr-defined]

    def _paths(self, origin: Origin) -> Any:
        """Each sample's `path`, if its cells have one."""
        if not (path := origin.child("path", None)) or not types.is_text(path.type):
            return None
        chunks = [
            path.pick(c).cast(pa.large_string()) for c in self._table.whole(path.column).chunks
        ]
        return self._table.selected(pa.concat_arrays(chunks))

    def _file_cells(self, origins: Mapping[str, Origin]) -> dict[str, Cells]:
        """It also sets the store, which can be of only one sort."""
        buffers = Buffers(self._title, self._table, list(origins))
        named = {
            name: NamedFiles(self._paths(origin), buffers.lacking(name), number)
            for number, (name, origin) in enumerate(origins.items())
        }
        lists = [each.files for each in named.values()]
        store = WholeFiles(self._title, lists) if any(f.names.length for f in lists) else None
        self._store = store or buffers
        cells: dict[str, Cells] = {}
        for name, origin in origins.items():
            converted = routes.is_converted(origin, self._table.format)
            cells[name] = FileColumn(
                self._library_cells(name),
                buffers,
                named[name],
                store,
                converted if routes.is_decoded(origin) else None,
            )
        return cells

    def __len__(self) -> int:
        return len(self._python)

    @property
    def _title(self) -> str:
        return self._python._title

    @property
    def _is_as_opened(self) -> bool:
        """`set_transform` and `set_format` change a Dataset in place."""
        return self._table.fingerprint == self._opened_as

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return super()._read(ids, names) if self._is_as_opened else self._python._read(ids, names)

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        if self._is_as_opened:
            return super()._values(index, names)
        return self._python._values(index, names)

    def _name(self, index: int) -> str | None:
        return None if self._file_names is None else self._file_names[index].as_py()

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        if self._file_names is None:
            return [None] * len(ids)
        return self._file_names.take(ids).to_pylist()  # type: ignore[no-any-return]

    def _identity(self) -> dict[str, Any]:
        return {**self._python._identity(), "datasets_fingerprint": self._fingerprint}

    def _sample_bytes(self) -> int:
        """It settles the order of `"blocks"`, which stays that of a Python dataset."""
        return Source._sample_bytes(self)
