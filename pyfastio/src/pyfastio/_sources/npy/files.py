"""One .npy file for each sample."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._base import arguments
from ..._base.errors import DataError, RowError, UsageError, among_rows, map_rows
from ..._data.columns import Column
from ..._data.contents import Contents
from ..._data.fields import Field
from ..._data.regions import Copies, from_memory
from ..._media.codec import Codec
from ..._media.kinds import codec_of
from ..._media.npy import Header, array_in, parse_header
from ..._storage.parts import fetch_parts, lend_parts
from ..._storage.store import Parts, Store
from ..._storage.whole_files import FileList, ListedStore
from ..._system.file import AnyPath
from ..cells import Cells
from ..finding import Access
from ..source import describe_sample
from ..stored import StoredSource
from . import layouts
from .finding import Search
from .remote import RemoteSamples
from .stores import SampleFiles

_FILES_TO_TRY = 64  # for the dtype and rank; a bad one is reported at its own turn

_LARGEST_WHOLE_FETCH = 1 << 20  # One request for a smaller file is cheaper than several for parts.

# Given rows and a size: that many bytes from the start of their files, and the files' lengths.
_ReadHeads = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


_Fetch = Callable[[Copies], None]


class _FileArrays(Cells):
    """The files of one field."""

    def __init__(self, store: ListedStore, number: int, files: FileList, kind: Field) -> None:
        """`files` is that list of the store. Samples are named after the files of the first."""
        self._store, self._number, self._files = store, number, files
        # Threads can set objects at the same time. Files with equal headers share one.
        self._known = np.full(files.names.length, None)
        self._by_head: dict[bytes, bytes] = {}
        first = self._first_header(kind)
        kind = layouts.settled_by_first(kind, first.shape)
        self._dtype, self._rank, self.first_size = first.dtype, len(first.shape), first.file_size
        self.field = layouts.settled(kind, first.dtype, (None,) * self._rank)

    @property
    def _pieces(self) -> SampleFiles | RemoteSamples:
        """What reads less than whole files."""
        store: Any = self._store
        return RemoteSamples(store) if store.remote else store

    def parts(self, rows: np.ndarray) -> list[Parts]:
        return [self._store.parts(self._number, rows)]

    def _first_header(self, kind: Field) -> Header:
        failures, count = [], len(self._known)
        spread = np.linspace(0, count - 1, _FILES_TO_TRY).astype(np.int64).tolist()
        for index in dict.fromkeys([*range(min(count, 8)), *spread]):
            (file,) = self.parts(np.array([index], np.int64))
            try:
                header = layouts.whole_header(partial(self._pieces.read_heads, file))[0]
                field = layouts.settled_by_first(kind, header.shape)
                field = layouts.settled(field, header.dtype, (None,) * len(header.shape))
                layouts.check_fit(field, header.dtype, header.shape)
                return header
            except RowError as error:
                sample = describe_sample(index, self._files.name(index), self._files.root)
                failures.append(DataError(f"{sample}: {error.cause}"))
        raise failures[0]

    def _path_to_name(self, ids: np.ndarray, row: int) -> str | None:
        root, name = self._files.root, self._files.name(int(ids[row]))
        return os.path.join(root, name) if self._number else None

    def _check(self, header: Header) -> None:
        layouts.check_alike(header, self._dtype, self._rank)
        layouts.check_fit(self.field, header.dtype, header.shape)

    def _array(self, data: bytes) -> np.ndarray:
        self._check(header := parse_header(data))
        if layouts.is_converted(self.field):
            return np.asarray(codec_of(self.field).canonical(array_in(data, header)))
        return array_in(data, header).astype(self.field._dtype, order="C")

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        """This does without the tables, whose upkeep is many times the cost of one small file."""
        self._known[rows] = None  # They may be out of date.
        with layouts.naming(partial(self._path_to_name, rows)):
            return map_rows(self._array, fetch_parts(store, self.parts(rows))[0].each())

    def _layout(self, read: _ReadHeads, row: int) -> bytes:
        with among_rows([row]):
            header, head = layouts.whole_header(partial(read, np.array([row])))
            self._check(header)
        return layouts.layout_of(header, head)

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
            key = keys[first := firsts[place]].tobytes()
            found[place] = self._by_head.get(key) or self._layout(read, int(rows[first]))
            if apart[first] < 0:
                self._by_head[key] = found[place]
        return found[inverse]

    def _fetch(self, ids: np.ndarray, table: np.ndarray, copies: Copies) -> None:
        try:
            self._pieces.read_regions(self.parts(ids)[0], table, copies)
        except RowError as error:
            self._known[ids[error.row]] = None  # so that a mended or replaced file is read anew
            raise

    def _table(self, found: np.ndarray) -> np.ndarray:
        return np.frombuffer(b"".join(found.tolist()), layouts.layout_dtype(self._rank))

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        if layouts.is_converted(self.field):
            return super().column(codec, store, rows)
        path_of, (parts,) = partial(self._path_to_name, rows), self.parts(rows)
        with layouts.naming(path_of):
            files = lend_parts(store, parts)
            if not files and store.remote and self.first_size <= _LARGEST_WHOLE_FETCH:
                (files,) = fetch_parts(store, [parts])
            fetch, table = self._in_memory(files) if files else self._on_disk(rows, parts)

        def named_fetch(copies: Copies) -> None:
            with layouts.naming(path_of):
                fetch(copies)

        return layouts.column_of(self.field, layouts.regions_in(named_fetch, self._dtype, table))

    def lengths(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> np.ndarray:
        with layouts.naming(partial(self._path_to_name, rows)):
            return self._on_disk(rows, self.parts(rows)[0])[1]["lengths"][:, 0]

    def _on_disk(self, ids: np.ndarray, parts: Parts) -> tuple[_Fetch, np.ndarray]:
        def read_heads(rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
            return self._pieces.read_heads(parts.of(rows), size)

        known = self._known[ids]
        if len(unknown := (~known.astype(bool)).nonzero()[0]):
            known[unknown] = self._known[ids[unknown]] = self._layouts(read_heads, unknown)
        table = self._table(known)
        return partial(self._fetch, ids, table), table

    def _in_memory(self, files: Contents) -> tuple[_Fetch, np.ndarray]:
        def read_heads(rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
            return files.of(rows).heads(size), files.sizes[rows]

        found = self._layouts(read_heads, np.arange(len(files.sizes)))
        return from_memory(files.addresses, files.owners), self._table(found)


class NumpyFiles(StoredSource):
    """One sample for each `.npy` file, in the field `data`.

    A field's files must share a dtype and a rank. Shapes that differ need a crop, or the loader's
    `ragged`. A crop reads only the bytes around it (docs/arrays.md).

    Args:
        root: The folder to search, or the one that the paths of `files` or `file_list` are relative
            to. A search takes the folder's own files in sorted order, then each subfolder's. Unlike
            DALI's, it goes to any depth and ignores hidden files. It may be a URL, or a glob or a
            brace pattern of the files.
        files: The paths to read, in order, relative to `root` or else to the current folder. A dict
            of equally long lists by name gives a field for each. Without a `root` they may be
            URLs, and a pattern may stand for a list.
        file_list: In place of `files`, a text file with a path on each line, relative to `root` or
            else to the list's folder. It may have blank lines, `#` comments, quotes and
            backslashes.
        file_filter: The pattern that a file's name must match in a search. An extension that is
            in lower case here matches any case.
        fields: Kinds other than `Array`, by name: `Image` or `Mask` of the files' dtype, so that
            image operations take them, or `Int` or `Float`, which widen scalars to 64 bits.
            `Boxes`, `Keypoints` and kinds with `per` move with the image.
        encoding: The encoding of `file_list`. By default it is found as a manifest's is.
        comments: Whether the lines of `file_list` that start with `#` are passed over. By default
            those that name a file are samples, and a warning counts the others.
        storage_options: For URLs, as in `fio.open`.
        disk_cache: For URLs, as in `fio.open`.
        disk_cache_size: For URLs, as in `fio.open`.

    Example:
        for case in range(2):
            np.save(f"scan{case}.npy", np.zeros((40, 48, 48), "float32"))
        scans = fio.NumpyFiles(files={"volume": ["scan0.npy", "scan1.npy"]})
        assert scans[1]["volume"].shape == (40, 48, 48)
    """

    _fingerprinted_at_urls = True

    def __init__(
        self,
        root: AnyPath | None = None,
        files: Iterable[AnyPath] | Mapping[str, Iterable[AnyPath]] | None = None,
        file_list: AnyPath | None = None,
        file_filter: str = "*.npy",
        *,
        fields: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        comments: bool | None = None,
        storage_options: Mapping[str, Any] | None = None,
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_size: int | None = None,
    ) -> None:
        arguments.choice("comments", comments, (None, True, False))
        given = files if isinstance(files, Mapping) else {"data": files}
        kinds, found = layouts.declared_kinds(fields, given), []
        search = Search(
            root, given, file_list, Access(storage_options, disk_cache, disk_cache_size)
        )
        for name in kinds:
            found.append(search.find(name, file_filter, encoding, comments))
        self._lists = [own.named for own in found]
        self._store = store = search.store(self._title, [own.stored for own in found])
        arrays = {
            name: _FileArrays(store, number, self._lists[number], kind)
            for number, (name, kind) in enumerate(kinds.items())
        }
        counts = {name: own.names.length for name, own in zip(kinds, self._lists, strict=True)}
        if len(set(counts.values())) > 1:
            raise UsageError(f"every field needs the same number of files, not {counts}")
        self._cells = dict(arrays)
        self.fields = {name: cells.field for name, cells in arrays.items()}
        self._declared_fields, self._unchecked_counts = set(fields or ()), True
        self._first_sample_size = sum(cells.first_size for cells in arrays.values())

    def __len__(self) -> int:
        return self._lists[0].names.length

    @property
    def _title(self) -> str:
        return self._lists[0].root

    def _name(self, index: int) -> str:
        return self._lists[0].name(index)

    def _names(self, ids: np.ndarray) -> list[str]:
        return self._lists[0].names_at(ids)

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "names": " ".join(own.digest() for own in self._lists)}

    def _sample_bytes(self) -> int:
        return self._first_sample_size
