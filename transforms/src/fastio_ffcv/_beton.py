"""Reading a .beton file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import DataError, Source, UsageError
from pyfastio._ffcv import LOCAL, Container, Descriptor, Homes
from pyfastio._ops import Column, Deferred, Images

from . import fields
from ._data import StoredData
from ._stored import Rows, StoredField

FIELD_CLASSES: dict[int, Any] = {
    kind._type_id: kind
    for name in fields.__all__
    if (kind := getattr(fields, name)) is not fields.Field
}


class _BetonField(StoredField):
    def __init__(self, name: str, cells: np.ndarray, container: Container) -> None:
        super().__init__(name, cells)
        self._container = container

    def images(self, rows: Rows) -> Images:
        return self._container.images(rows.ids, self.cells[rows.ids])

    def arrays(self, rows: Rows, dtype: np.dtype[Any], shape: Sequence[int]) -> Column:
        return self._container.arrays(rows.ids, self.cells[rows.ids], dtype, shape)

    def padded_bytes(self, rows: Rows, length: int) -> Deferred:
        return self._container.padded(rows.ids, self.cells[rows.ids], length)


class _Samples(Source):
    """Only counts and names the samples: decoders choose how their cells are read."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self.fields = {}

    def __len__(self) -> int:
        return int(self._container.count)

    @property
    def _title(self) -> str:
        return self._container.store.name

    def _checkpoint_homes(self) -> Homes:
        return Homes(LOCAL, [self._title])

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        return {}

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return {}


class BetonData(StoredData):
    def __init__(self, path: str, custom: Mapping[str, Any]) -> None:
        self._path, self._custom, self.handlers = path, custom, {}
        self._container = Container(path, self._choose_cells)
        self.source = _Samples(self._container)
        self.metadata, self.page_size = self._container.rows, self._container.page_size

    def _choose_cells(self, descriptors: Sequence[Descriptor]) -> list[np.dtype[Any]]:
        for name, type_id, arguments in descriptors:
            binary = np.frombuffer(arguments, np.uint8).copy()
            if name in self._custom:
                self.handlers[name] = self._custom[name].from_binary(binary)
            elif type_id not in FIELD_CLASSES:
                raise UsageError(
                    f"{self._path} has the custom field {name!r}; give its class, as in "
                    f"custom_fields={{{name!r}: MyField}}"
                )
            else:
                try:
                    self.handlers[name] = FIELD_CLASSES[type_id].from_binary(binary)
                except ValueError as error:
                    raise DataError(f"cannot open {self._path}: field {name!r}: {error}") from None
        return [np.dtype(handler.metadata_type) for handler in self.handlers.values()]

    @property
    def container(self) -> Container:
        return self._container

    def field(self, name: str) -> StoredField:
        return _BetonField(name, self.cells(name), self._container)

    def pages(self) -> np.ndarray | None:
        container = self._container
        if not len(container.pointers):
            return None
        pages = np.zeros(container.count, np.int64)
        pages[container.owners] = container.pointers // self.page_size
        return pages
