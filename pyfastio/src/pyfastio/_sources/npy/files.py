"""One .npy file for each sample."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ..._base.errors import RowError, UsageError, among_rows
from ..._data.columns import Column
from ..._data.fields import Field
from ..._data.regions import Copies, from_memory
from ..._media.npy import Header, array_in, parse_header
from ..._native import address, lib, pointer, struct_dtype
from ..._system.file import AnyPath
from ..._system.listing import Listing
from ..folder.images import FileFolder
from ..source import Source
from . import layouts
from .finding import find_files

_FILES_TO_TRY = 64  # for the dtype and rank; a bad one is reported at its own turn

# Given rows and a size: that many bytes from the start of their files, and the files' lengths.
_ReadHeads = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def _heads_in_memory(
    addresses: np.ndarray, sizes: np.ndarray, rows: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    heads = np.zeros((len(rows), size), np.uint8)
    ranges = np.zeros(len(rows), struct_dtype("fastio_range"))
    ranges["size"] = np.minimum(sizes[rows], size)
    ranges["dest"] = address(heads) + np.arange(len(rows)) * size
    sources = pointer(addresses[rows], "int64_t")
    lib.fastio_copy_ranges(sources, pointer(ranges, "fastio_range"), len(rows))
    return heads, sizes[rows]


class _FieldFiles(FileFolder):
    """The files of one field."""

    def __init__(self, root: str, names: list[str], name: str, kind: Field, leads: bool) -> None:
        """Samples are named after the files of the field that `leads`."""
        super().__init__(root, Listing(names, None, []), name, kind)
        self._leads = leads
        # Objects, because threads can set those at once. Files with equal headers share one.
        self._known = np.full(len(names), None)
        self._shared: dict[bytes, bytes] = {}
        first = self._first_header(kind)
        self._dtype, self._rank, self._first_size = first.dtype, len(first.shape), first.file_size
        self.fields = {name: layouts.settled(kind, first.dtype, (None,) * self._rank)}

    def _first_header(self, kind: Field) -> Header:
        failures = []
        spread = np.linspace(0, len(self) - 1, _FILES_TO_TRY).astype(np.int64).tolist()
        for index in dict.fromkeys([*range(min(len(self), 8)), *spread]):
            paths = self._paths_of(np.array([index]))
            try:
                header = layouts.whole_header(partial(layouts.read_heads, paths))[0]
                field = layouts.settled(kind, header.dtype, (None,) * len(header.shape))
                layouts.check_fit(field, header.dtype, header.shape)
                return header
            except RowError as error:
                failures.append(self._data_error(index, error))
        raise failures[0]

    def _paths_of(self, ids: np.ndarray) -> np.ndarray:
        return np.asarray(address(self._paths) + self._path_starts[ids])

    def _path_to_name(self, ids: Sequence[int] | np.ndarray, row: int) -> str | None:
        return None if self._leads else os.path.join(self._title, self._name(int(ids[row])))

    def _check(self, header: Header) -> None:
        layouts.check_alike(header, self._dtype, self._rank)
        layouts.check_fit(self.fields[self._file_field], header.dtype, header.shape)

    def value(self, index: int) -> np.ndarray:
        """Without the tables, whose upkeep is many times the cost of one small file."""
        self._known[index] = None  # which may be out of date
        with layouts.naming(partial(self._path_to_name, [index])):
            data = self._values(index, [self._file_field])[self._file_field].data
            self._check(header := parse_header(data))
            array = array_in(data, header)
        field: Any = self.fields[self._file_field]
        return array.astype(field._dtype, order="C")

    def _layout(self, read: _ReadHeads, row: int) -> bytes:
        with among_rows([row]):
            header, head = layouts.whole_header(partial(read, np.array([row])))
            self._check(header)
        layout = layouts.layout_of(header, head)
        return self._shared.setdefault(layout, layout)

    def _layouts(self, read: _ReadHeads, rows: np.ndarray) -> np.ndarray:
        """Parses each distinct header once."""
        with among_rows(rows):
            heads, sizes = read(rows, layouts.HEAD_SIZE)
        # Right for version 1, and for the others if the header is short.
        ends = heads[:, 8:10].copy().view("<u2")[:, 0] + np.where(heads[:, 6] == 1, 10, 12)
        heads[np.arange(layouts.HEAD_SIZE) >= np.maximum(ends, 12)[:, None]] = 0
        # Files share a verdict if they have one length and one header, which was seen whole.
        apart = np.where(ends > layouts.HEAD_SIZE, rows, -1)
        keys = np.hstack([heads.view(np.int64), sizes[:, None], apart[:, None]])
        _, firsts, inverse = np.unique(keys.view(f"V{keys[0].nbytes}")[:, 0], True, True)
        found = np.full(len(firsts), None)
        for place in firsts.argsort().tolist():
            found[place] = self._layout(read, int(rows[firsts[place]]))
        return found[inverse]

    def _fetch(self, ids: np.ndarray, table: np.ndarray, copies: Copies) -> None:
        try:
            layouts.read_copies(self._paths_of(ids), table, copies)
        except RowError as error:
            self._known[ids[error.row]] = None  # so that a mended or replaced file is read anew
            raise

    def _table(self, found: np.ndarray) -> np.ndarray:
        return np.frombuffer(b"".join(found.tolist()), layouts.layout_dtype(self._rank))

    def column(self, ids: np.ndarray) -> Column:
        path_of = partial(self._path_to_name, ids)
        with layouts.naming(path_of):
            fetch, table = self._in_cache(ids) if self._cached else self._on_disk(ids)

        def named_fetch(copies: Copies) -> None:
            with layouts.naming(path_of):
                fetch(copies)

        regions = layouts.regions_in(named_fetch, self._dtype, table)
        return layouts.column_of(self.fields[self._file_field], regions)

    def _on_disk(self, ids: np.ndarray) -> tuple[Callable[[Copies], None], np.ndarray]:
        paths, known = self._paths_of(ids), self._known[ids]
        if len(unknown := (~known.astype(bool)).nonzero()[0]):
            found = self._layouts(lambda rows, size: layouts.read_heads(paths[rows], size), unknown)
            known[unknown] = self._known[ids[unknown]] = found
        table = self._table(known)
        return partial(self._fetch, ids, table), table

    def _in_cache(self, ids: np.ndarray) -> tuple[Callable[[Copies], None], np.ndarray]:
        assert self._cached
        addresses, sizes, owners = self._cached.locate(ids)
        found = self._layouts(partial(_heads_in_memory, addresses, sizes), np.arange(len(ids)))
        return from_memory(addresses, owners), self._table(found)


class NumpyFiles(Source):
    """One sample for each .npy file: those of `files`, of `file_list`, or found under `root`.

    `files` may map field names to lists of equal length, which pairs their files. `fields`
    declares kinds other than Array, such as Image. `encoding` is that of `file_list`.
    """

    def __init__(
        self,
        root: AnyPath | None = None,
        files: Iterable[AnyPath] | Mapping[str, Iterable[AnyPath]] | None = None,
        file_list: AnyPath | None = None,
        file_filter: str = "*.npy",
        *,
        fields: Mapping[str, Any] | None = None,
        encoding: str | None = None,
    ) -> None:
        given = files if isinstance(files, Mapping) else {"data": files}
        self._parts: dict[str, _FieldFiles] = {}
        for name, kind in layouts.declared_kinds(fields, given).items():
            folder, names = find_files(root, given[name], file_list, file_filter, encoding)
            self._parts[name] = _FieldFiles(folder, names, name, kind, not self._parts)
        counts = {name: len(part) for name, part in self._parts.items()}
        if len(set(counts.values())) > 1:
            raise UsageError(f"every field needs the same number of files, not {counts}")
        self.fields = {name: part.fields[name] for name, part in self._parts.items()}

    @property
    def _first(self) -> _FieldFiles:
        return next(iter(self._parts.values()))

    def __len__(self) -> int:
        return len(self._first)

    @property
    def _title(self) -> str:
        return self._first._title

    def _name(self, index: int) -> str:
        return self._first._name(index)

    def _identity(self) -> dict[str, Any]:
        names = [part._identity()["names"] for part in self._parts.values()]
        return {**super()._identity(), "names": " ".join(names)}

    def _sample_bytes(self) -> int:
        return sum(part._first_size for part in self._parts.values())

    def _in_memory(self) -> Self:
        view = copy.copy(self)
        view._parts = {name: part._in_memory() for name, part in self._parts.items()}
        return view

    def _leave_memory(self) -> None:
        for part in self._parts.values():
            part._leave_memory()

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return layouts.by_field(names, lambda name: self._parts[name].column(ids))

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        return layouts.by_field(names, lambda name: self._parts[name].value(index))
