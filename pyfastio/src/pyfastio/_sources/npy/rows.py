"""The rows of large .npy files as samples."""

import contextlib
import copy
import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..._base.errors import BadValueError, DataError, RowError, among_rows, map_rows
from ..._base.urls import title_of
from ..._data.columns import Column, resolve, starts_of
from ..._data.fields import Field
from ..._data.regions import Copies, Regions, from_memory
from ..._media.codec import Codec
from ..._media.npy import Header
from ..._storage.parts import lend_parts
from ..._storage.store import Parts, Store
from ..._storage.volume import Entry, Volume
from ..._system.file import AnyPath
from ..cells import Cells
from ..finding import Access
from ..stored import StoredSource
from . import layouts
from .finding import row_files
from .remote import RemoteRows, head_readers
from .stores import RowFiles, head_reader

_FINGERPRINT_SIZE = 4096
_RUN_SIZE = 1 << 20
_RUNS_KEPT = 4  # threads that pack are a little apart

_Run = tuple[int, np.ndarray]  # the first row's id, and the rows


class _Headers:
    """What the files of one field say of themselves."""

    def __init__(self, volume: Volume, files: list[Entry], kind: Field) -> None:
        self.files, self.paths = files, [title_of(file.path) for file in files]
        readers = head_readers(volume, files) if volume.remote else map(head_reader, self.paths)
        found, fingerprint = [], hashlib.sha256()
        for path, read in zip(self.paths, readers, strict=True):
            try:
                header, head = layouts.whole_header(read)
                found.append((header, head))
                kind = layouts.settled_by_first(kind, header.shape[1:])
                self._check(kind, header, found[0][0])
                fingerprint.update(read(min(header.size + _FINGERPRINT_SIZE, header.file_size))[0])
            except RowError as error:
                raise DataError(f"cannot open {path}: {error.cause}") from None
        self.fingerprint = fingerprint.hexdigest()[:16]
        self.dtype, rank = header.dtype, len(header.shape)
        packed = b"".join(layouts.layout_of(*each) for each in found)
        self.layouts = np.frombuffer(packed, layouts.layout_dtype(rank))
        shapes = self.layouts["lengths"]
        self.first_ids, self.count = starts_of(shapes[:, 0]), int(shapes[:, 0].sum())
        self.size = int(self.layouts["size"].sum())
        shape = (int(axis[0]) if (axis == axis[0]).all() else None for axis in shapes.T[1:])
        self.field: Field = layouts.settled(kind, self.dtype, tuple(shape))

    @staticmethod
    def _check(kind: Field, header: Header, first: Header) -> None:
        if not header.shape:
            raise BadValueError("it holds a single number, which has no rows")
        layouts.check_alike(header, first.dtype, len(first.shape))
        shape = header.shape[1:]
        layouts.check_fit(layouts.settled(kind, header.dtype, shape), header.dtype, shape)


@dataclass(frozen=True)
class _Rows(Cells):
    """The rows of one field's files, which follow one another in the store from `first_file`."""

    headers: _Headers
    files: RowFiles | RemoteRows
    first_file: int
    recent: list[_Run] | None = None  # Given a list to keep them in, `values` reads runs of rows.

    def _places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's file among the field's, and its place in that file."""
        files = self.headers.first_ids.searchsorted(rows, "right") - 1
        return files, rows - self.headers.first_ids[files]

    def parts(self, rows: np.ndarray) -> list[Parts]:
        """In Fortran order a row is scattered, so its part is all of the file's elements."""
        files, places = self._places(rows)
        found = self.headers.layouts[files]
        total, step = found["size"] - found["header_size"], found["steps"][:, 0]
        together = step * found["lengths"][:, 0] == total
        starts = self.files.starts[files + self.first_file] + found["header_size"]
        return [Parts(starts + places * step * together, np.where(together, step, total))]

    def _regions(self, files: np.ndarray, fetch: Callable[[Copies], None]) -> Regions:
        def named_fetch(copies: Copies) -> None:
            with layouts.naming(lambda row: self.headers.paths[files[row]]):
                fetch(copies)

        return layouts.regions_in(named_fetch, self.headers.dtype, self.headers.layouts[files])

    def _fetch(self, store: Store, rows: np.ndarray, files: np.ndarray, copies: Copies) -> None:
        if store is not store.base:
            (parts,) = self.parts(rows)
            _, firsts, inverse = np.unique(parts.offsets, return_index=True, return_inverse=True)
            with among_rows(firsts):
                held = lend_parts(store, parts.of(firsts))
            if held:
                within = parts.offsets - self.files.starts[files]
                return from_memory(held.addresses[inverse] - within, held.owners)(copies)
        self.files.read_regions(files, copies)

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        files, places = self._places(rows)
        whole = self._regions(files, partial(self._fetch, store, rows, files + self.first_file))
        column = layouts.column_of(self.headers.field, whole.element(places))
        if layouts.is_converted(self.headers.field):
            return codec.column(map_rows(codec.canonical, resolve(column)))
        return column

    def lengths(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.headers.layouts["lengths"][self._places(rows)[0], 1])

    def _run(self, file: np.ndarray, first: int, count: int) -> np.ndarray:
        """Consecutive rows, as one region, so that in Fortran order too they take few reads."""
        whole = self._regions(file, partial(self.files.read_regions, file + self.first_file))
        shapes, starts = whole.shapes, np.zeros_like(whole.lengths)
        starts[0, 0], shapes[0, 0] = first, min(count, shapes[0, 0] - first)
        run = whole.cropped(starts, shapes, np.zeros((), whole.dtype))
        assert run
        return np.asarray(resolve(layouts.column_of(self.headers.field, run))[0])

    def _value(self, index: int) -> np.ndarray:
        file, places = self._places(np.array([index]))
        place = int(places[0])
        if self.recent is not None:
            count = max(_RUN_SIZE * self.headers.count // self.headers.size, 1)
            first = index - place % count
            run = next((rows for start, rows in self.recent[:] if start == first), None)
            with contextlib.suppress(RowError):  # It may be the fault of a neighbour.
                if run is None:
                    run = self._run(file, place - place % count, count)
                    self.recent[:] = [(first, run), *self.recent[: _RUNS_KEPT - 1]]
                return run[index - first, ...]
        return self._run(file, place, 1)[0, ...]

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        values = map_rows(self._value, rows.tolist())
        converted = layouts.is_converted(self.headers.field)
        return map_rows(codec.canonical, values) if converted else values


_Paths = AnyPath | Iterable[AnyPath]


class NumpyRows(StoredSource):
    """The rows of large `.npy` files: sample `i` is row `i`.

    A row of a Fortran-ordered file is scattered over all of it, and costs a read for each element:
    pack such a file, or use the loader's `cache` (docs/arrays.md).

    Args:
        files: A path or a URL, for the field `data`. The rows of several files follow one another:
            give a list, a folder, a glob or a brace pattern. A dict of any of those by name gives
            a field for each, and they need the same number of rows.
        fields: Kinds other than `Array`, by name: `Image` or `Mask` of the files' dtype, so that
            image operations take them, or `Int` or `Float`, which widen scalars to 64 bits.
            `Boxes`, `Keypoints` and kinds with `per` move with the image.
        storage_options: For URLs, as in `fio.open`.
        disk_cache: For URLs, as in `fio.open`.
        disk_cache_size: For URLs, as in `fio.open`.

    Example:
        np.save("pixels.npy", np.zeros((100, 32, 32, 3), "uint8"))
        np.save("labels.npy", np.arange(100) % 10)
        files = {"image": "pixels.npy", "label": "labels.npy"}
        rows = fio.NumpyRows(files, fields={"image": fio.fields.Image, "label": fio.fields.Int})
    """

    _fingerprinted_at_urls = True

    def __init__(
        self,
        files: _Paths | Mapping[str, _Paths],
        *,
        fields: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        given = files if isinstance(files, Mapping) else {"data": files}
        kinds = layouts.declared_kinds(fields, given)
        volume, found = row_files(given, Access(storage_options, disk_cache, disk_cache_size))
        self._headers = {name: _Headers(volume, found[name], kind) for name, kind in kinds.items()}
        self.fields = {name: part.field for name, part in self._headers.items()}
        self._declared_fields, self._unchecked_counts = set(fields or ()), True
        first, *others = self._headers.values()
        for other in others:
            if other.count != first.count:
                raise DataError(
                    f"{first.paths[0]} gives {first.count:,} rows, but {other.paths[0]} gives "
                    f"{other.count:,}; arrays side by side need the same number"
                )
        self._count = first.count
        entries = [file for part in self._headers.values() for file in part.files]
        tables = [part.layouts for part in self._headers.values()]
        store: RowFiles | RemoteRows
        if volume.remote:
            self._store = volume.store(self._title, entries)
            store = RemoteRows(self._store)
        else:
            self._store = store = RowFiles(self._title, [file.path for file in entries], tables)
        firsts = starts_of(np.array([len(table) for table in tables])).tolist()
        self._arrays = {
            name: _Rows(part, store, first)
            for (name, part), first in zip(self._headers.items(), firsts, strict=True)
        }
        self._cells = dict(self._arrays)

    def __len__(self) -> int:
        return self._count

    @property
    def _title(self) -> str:
        first, *others = (path for part in self._headers.values() for path in part.paths)
        return f"{first} and {len(others)} more" if others else first

    def _identity(self) -> dict[str, Any]:
        contents = " ".join(part.fingerprint for part in self._headers.values())
        return {**super()._identity(), "contents": contents}

    def _sample_bytes(self) -> int:
        return sum(part.size for part in self._headers.values()) // max(len(self), 1)

    def _for_scanning(self) -> Self:
        view = copy.copy(self)
        view._cells = {n: dataclasses.replace(rows, recent=[]) for n, rows in self._arrays.items()}
        return view
