"""A .beton file as a source."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.errors import DataError, UsageError
from ..._data.fields import Array, Bytes, Field, Float, Image, Int, Json, Text
from ..._storage.local_volume import LOCAL
from ..._storage.store import Store
from ..._system.file import File
from ..checkpoints import Homes
from ..packed.layout import MAGIC
from ..stored import StoredSource
from . import layout
from .cells import Reading, cells_of
from .container import IMAGE_KIND, Container, Descriptor
from .layout import CELLS, ArrayLayout, TypeId

_KINDS: dict[TypeId, Field] = {
    TypeId.FLOAT: Float(),
    TypeId.INT: Int(),
    TypeId.IMAGE: IMAGE_KIND,
    TypeId.BYTES: Bytes(),
    TypeId.NDARRAY: Array(),
    TypeId.JSON: Json(),
    TypeId.TENSOR: Array(),
}
_TYPE_IDS = {type(kind): type_id for type_id, kind in _KINDS.items()} | {Text: TypeId.BYTES}


def is_beton(path: str) -> bool:
    """Tell by the contents. The name counts only for a file too damaged to be anything else."""
    start = bytearray(8)
    with File(path) as file:
        file.pread_into(start, 0)
    return layout.looks_like_beton(bytes(start)) or (
        path.lower().endswith(".beton") and start != MAGIC
    )


def _numeric_kind(dtype: np.dtype[Any] | None, shape: tuple[int, ...]) -> Field:
    """Whatever is not numbers, such as records or dates, is handed over as its bytes."""
    if dtype is None or dtype.kind not in "biufc" or dtype.char in "gG":
        return Bytes()
    return Array(dtype, shape)


def _from_cell(name: str, column: str, cell: np.dtype[Any]) -> dict[str, Reading]:
    if cell.names is None:
        return {name: Reading(_numeric_kind(cell.base, cell.shape), column, inline=True)}
    readings = {}
    for member in cell.names:
        dtype = cell[member]
        points = member.endswith("ptr") and dtype == "<u8"
        kind = Bytes() if points else _numeric_kind(dtype.base, dtype.shape)
        readings[f"{name}.{member}"] = Reading(kind, column, member, inline=not points)
    return readings


def _from_kind(field: Descriptor, column: str, kind: Field) -> Reading:
    if not isinstance(kind, Array):
        kind = IMAGE_KIND if isinstance(kind, Image) else kind
        return Reading(kind, column, inline=isinstance(kind, Int | Float))
    if kind.dtype is not None and kind.shape is not None and None not in kind.shape:
        return Reading(kind, column, stored=np.dtype(kind.dtype))
    dtype, shape = ArrayLayout.parse(field.arguments)
    return Reading(_numeric_kind(dtype, shape), column, stored=dtype)


def _checked_layout(name: str, given: Any) -> Field | np.dtype[Any]:
    if isinstance(given, type) and issubclass(given, Field):
        given = given()
    try:
        if not isinstance(given, Field | None) and not np.dtype(given).hasobject:
            return np.dtype(given)  # type: ignore[no-any-return]
    except (TypeError, ValueError, SyntaxError):
        pass
    plain = getattr(given, "per", None) is None and getattr(given, "dtype", None) != "bfloat16"
    if isinstance(given, Image):
        plain = given in (Image(), IMAGE_KIND)
    if type(given) not in _TYPE_IDS or not plain:
        raise UsageError(
            f"{given!r} is no layout for field {name!r} of a .beton file: give its cell's numpy "
            "dtype, or Array, Image, Bytes, Text, Json, Int or Float from fio.fields"
        )
    assert isinstance(given, Field)
    return given


def _unreserved(name: str, place: int, names: Sequence[str]) -> str:
    """Names such as `__index__` are the loader's own."""
    if name.startswith("__") and name.endswith("__"):
        while (name := f"{name}_{place}") in names:
            pass
    return name


def _reopened(
    path: str, layouts: Mapping[str, Any], digest: str, layer: Store | None
) -> "BetonFile":
    source = BetonFile(path, layouts)
    if digest != source._container.digest():
        source.close()
        raise DataError(f"cannot open {path}: it was replaced after it was first opened")
    return source._through(layer) if layer else source


class BetonFile(StoredSource):
    def __init__(self, path: str, layouts: Mapping[str, Any]) -> None:
        if not isinstance(layouts, Mapping):
            raise UsageError(f"fields must map names to layouts, not {layouts!r}")
        self._path = path
        self._layouts = {name: _checked_layout(name, given) for name, given in layouts.items()}
        self._readings: dict[str, Reading] = {}
        self._container = Container(path, self._choose_cells)
        self._store = self._container.store
        self._cells = {name: cells_of(self._container, r) for name, r in self._readings.items()}
        self.fields = {name: reading.kind for name, reading in self._readings.items()}

    def _choose_cells(self, descriptors: Sequence[Descriptor]) -> list[np.dtype[Any]]:
        names = [field.name for field in descriptors]
        layouts = {
            name if name in names else str(name)[: layout.NAME_SIZE]: given
            for name, given in self._layouts.items()
        }
        if unknown := [name for name in layouts if name not in names]:
            raise UsageError(f"{self._path} has no field {unknown[0]!r}, only {names}")
        cells = []
        for place, field in enumerate(descriptors):
            given = layouts.get(field.name, _KINDS.get(field.type_id))
            if given is None:
                raise UsageError(
                    f"{self._path} does not record the layout of its custom field {field.name!r}, "
                    f"without which no field can be read. Pass fio.open(path, fields="
                    f"{{{field.name!r}: ...}}) its cell's numpy dtype, or the kind that it "
                    "derives from, such as fio.fields.Array"
                )
            name = _unreserved(field.name, place, names)
            if isinstance(given, np.dtype):
                cells.append(given)
                self._readings.update(_from_cell(name, f"f{place}", given))
                continue
            cells.append(CELLS[_TYPE_IDS[type(given)]])
            try:
                self._readings[name] = _from_kind(field, f"f{place}", given)
            except ValueError as error:
                cause = f"cannot open {self._path}: field {field.name!r}: {error}"
                raise DataError(cause) from None
        return cells

    def __reduce__(self) -> tuple[Any, ...]:
        layer = None if self._store is self._store.base else self._store
        return _reopened, (self._path, self._layouts, self._container.digest(), layer)

    def __len__(self) -> int:
        return int(self._container.count)

    @property
    def _title(self) -> str:
        return self._path

    def _checkpoint_homes(self) -> Homes:
        return Homes(LOCAL, [self._path])

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "tables": self._container.digest()}
