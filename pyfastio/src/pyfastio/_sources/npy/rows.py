"""The rows of large .npy files as samples."""

import copy
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ..._base.errors import BadValueError, DataError, RowError, among_rows
from ..._base.paths import absolute
from ..._data.columns import Column, resolve, starts_of
from ..._data.fields import Field
from ..._data.regions import Copies, Regions
from ..._media.npy import Header
from ..._native import address
from ..._system.file import AnyPath, native_path
from ..source import Source
from . import layouts
from .finding import path_list

_FINGERPRINT_SIZE = 4096
_RUN_SIZE = 1 << 20
_RUNS_KEPT = 4  # threads that pack are a little apart

_Run = tuple[int, np.ndarray]  # the first row's id, and the rows


class _FieldRows:
    """The files of one field, end to end."""

    def __init__(self, paths: list[str], kind: Field) -> None:
        self.paths = paths
        names = [native_path(path) + b"\0" for path in paths]
        self._names = b"".join(names)
        self._name_starts = starts_of(np.array([len(name) for name in names]))
        found, fingerprint = [], hashlib.sha256()
        for number, path in enumerate(paths):
            read = partial(layouts.read_heads, self._paths_of(np.array([number])))
            try:
                header, head = layouts.whole_header(read)
                found.append((header, head))
                self._check(kind, header, found[0][0])
                fingerprint.update(read(min(header.size + _FINGERPRINT_SIZE, header.file_size))[0])
            except RowError as error:
                cause = error.cause.removeprefix("cannot open: ")
                raise DataError(f"cannot open {path}: {cause}") from None
        self.fingerprint = fingerprint.hexdigest()[:16]
        self._dtype, rank = header.dtype, len(header.shape)
        packed = b"".join(layouts.layout_of(*each) for each in found)
        self._layouts = np.frombuffer(packed, layouts.layout_dtype(rank))
        shapes = self._layouts["lengths"]
        self._first_ids, self.count = starts_of(shapes[:, 0]), int(shapes[:, 0].sum())
        self.size = int(self._layouts["size"].sum())
        shape = (int(axis[0]) if (axis == axis[0]).all() else None for axis in shapes.T[1:])
        self.field: Field = layouts.settled(kind, self._dtype, tuple(shape))

    @staticmethod
    def _check(kind: Field, header: Header, first: Header) -> None:
        if not header.shape:
            raise BadValueError("it holds a single number, which has no rows")
        layouts.check_alike(header, first.dtype, len(first.shape))
        shape = header.shape[1:]
        layouts.check_fit(layouts.settled(kind, header.dtype, shape), header.dtype, shape)

    def _paths_of(self, files: np.ndarray) -> np.ndarray:
        return np.asarray(address(self._names) + self._name_starts[files])

    def _fetch(self, files: np.ndarray, copies: Copies) -> None:
        # Each file is opened once, and neighbouring rows share a read.
        order = np.lexsort((copies.offsets, files))
        files = files[order]
        with among_rows(order), layouts.naming(lambda row: self.paths[files[row]]):
            layouts.read_copies(self._paths_of(files), self._layouts[files], copies.of(order))

    def _whole(self, files: np.ndarray) -> Regions:
        return layouts.regions_in(partial(self._fetch, files), self._dtype, self._layouts[files])

    def column(self, ids: np.ndarray) -> Column:
        files = self._first_ids.searchsorted(ids, "right") - 1
        rows = self._whole(files).element(ids - self._first_ids[files])
        return layouts.column_of(self.field, rows)

    def _run(self, file: int, first: int, count: int) -> np.ndarray:
        """Consecutive rows, as one region: so in Fortran order too they take few reads."""
        whole = self._whole(np.array([file]))
        shapes, starts = whole.shapes, np.zeros_like(whole.lengths)
        starts[0, 0], shapes[0, 0] = first, min(count, shapes[0, 0] - first)
        run = whole.cropped(starts, shapes, np.zeros((), self._dtype))
        assert run
        return np.asarray(resolve(layouts.column_of(self.field, run))[0])

    def value(self, index: int, recent: list[_Run] | None) -> np.ndarray:
        """Given a list to keep `recent` runs in, reads the neighbouring rows too."""
        file = int(self._first_ids.searchsorted(index, "right")) - 1
        place = index - int(self._first_ids[file])
        if recent is None:
            return self._run(file, place, 1)[0, ...]
        count = max(_RUN_SIZE * self.count // self.size, 1)
        first = index - place % count
        run = next((rows for start, rows in recent[:] if start == first), None)
        if run is None:
            try:
                run = self._run(file, place - place % count, count)
            except RowError:  # which may be the fault of a neighbour
                return self.value(index, None)
            recent[:] = [(first, run), *recent[: _RUNS_KEPT - 1]]
        return run[index - first, ...]


_Paths = AnyPath | Iterable[AnyPath]


class NumpyRows(Source):
    """Sample `i` is row `i` of a .npy file, or of several files end to end.

    `files` may map field names to such arrays, which then stand side by side. `fields` declares
    kinds other than Array, such as Image or Int.
    """

    def __init__(
        self, files: _Paths | Mapping[str, _Paths], *, fields: Mapping[str, Any] | None = None
    ) -> None:
        given = files if isinstance(files, Mapping) else {"data": files}
        self._parts: dict[str, _FieldRows] = {}
        for name, kind in layouts.declared_kinds(fields, given).items():
            self._parts[name] = _FieldRows(list(map(absolute, path_list(given[name]))), kind)
        self.fields = {name: part.field for name, part in self._parts.items()}
        first, *others = self._parts.values()
        for other in others:
            if other.count != first.count:
                raise DataError(
                    f"{first.paths[0]} gives {first.count:,} rows, but {other.paths[0]} gives "
                    f"{other.count:,}; arrays side by side need the same number"
                )
        self._count = first.count
        self._recent: dict[str, list[_Run]] = {}

    def __len__(self) -> int:
        return self._count

    @property
    def _title(self) -> str:
        first, *others = (path for part in self._parts.values() for path in part.paths)
        return f"{first} and {len(others)} more" if others else first

    def _identity(self) -> dict[str, Any]:
        contents = " ".join(part.fingerprint for part in self._parts.values())
        return {**super()._identity(), "contents": contents}

    def _sample_bytes(self) -> int:
        return sum(part.size for part in self._parts.values()) // max(len(self), 1)

    def _for_scanning(self) -> Self:
        view = copy.copy(self)
        view._recent = {name: [] for name in self.fields}
        return view

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return layouts.by_field(names, lambda name: self._parts[name].column(ids))

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        recent = self._recent
        return layouts.by_field(
            names, lambda name: self._parts[name].value(index, recent.get(name))
        )
