"""Sources whose samples lie in files, which is all of them but Python datasets."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .._base.errors import BlameField, RowError
from .._base.spread import spread_over
from .._data.columns import Column
from .._data.contents import Contents
from .._data.fields import Field
from .._media.codec import Codec
from .._media.kinds import codec_of
from .._media.values import check_following, warn_of_doubtful_kinds
from .._media.whole_columns import IDS_AT_ONCE
from .._storage.parts import fetch_parts
from .._storage.sequential import ScanningFiles, ScanningStore
from .._storage.sidecar import Indexing
from .._storage.sidecar.places import name_in_folder
from .._storage.store import Store
from .._storage.whole_files import ListedStore
from .._system.checksum import checksum
from . import checkpoints
from .cells import Cells, FileCells
from .checkpoints import Homes
from .source import Source

_TRIES = 64  # Samples, to settle a field.
_LOOKS = 4  # Samples, to check a kind that was guessed.
# A column's values that lie this close on average share their requests.
_COLUMN_GAP = 4 << 10


class StoredSource(Source):
    """A subclass says where its bytes lie, by setting `fields`, `_store` and `_cells`.

    They are fetched here, so every such source has read-ahead and the memory cache.
    """

    _store: Store
    _cells: dict[str, Cells]
    # Whether nothing has checked that each `per` field has an entry for each of its boxes.
    _unchecked_counts = False
    # Whether shuffle="blocks" turns read-ahead on, even before storage is seen to be slow.
    _reads_blocks_ahead = False
    # Whether a loader reads three samples at a URL too, so that its state is the local data's.
    _fingerprinted_at_urls = False

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        """What `_cells` take to stand for these samples."""
        return ids

    def _through(self, store: Store) -> Self:
        """The same data, read by way of another store."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), _store=store)
        return view

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        return self._columns(ids, self._rows(ids), names)

    def _columns(
        self, ids: np.ndarray, rows: np.ndarray, names: Sequence[str]
    ) -> dict[str, Column]:
        if self._unchecked_counts and any(getattr(self.fields[n], "per", None) for n in names):
            return super()._read(ids, names)
        files, columns = self._fetch_files(rows, names), {}
        for name in names:
            cells, codec = self._cells[name], codec_of(self.fields[name])
            with BlameField(name):
                if isinstance(cells, FileCells):
                    columns[name] = cells.column_of(codec, rows, files[name])
                else:
                    columns[name] = cells.column(codec, self._store, rows)
        return columns

    def _names_of_rows(self, ids: np.ndarray, rows: np.ndarray) -> Sequence[str | None]:
        """`_names`, once `rows` are known. Names that `_cells` holds are read ahead."""
        return self._names(ids)

    def _fetch_files(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, Contents]:
        """Fetch all fields in one read, so that an archive is opened once for each sample."""
        wanted = {}
        for name in names:
            if isinstance(cells := self._cells[name], FileCells):
                with BlameField(name):
                    cells.check(rows)
                wanted[name] = cells.locate(rows)
        fetched = fetch_parts(self._store, list(wanted.values()), list(wanted)) if wanted else []
        return dict(zip(wanted, fetched, strict=True))

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        rows, values = self._rows(np.array([index], np.int64)), {}
        for name in names:
            with BlameField(name):
                codec = codec_of(self.fields[name])
                values[name] = self._cells[name].values(codec, self._store, rows)[0]
        if self._unchecked_counts:
            check_following({name: self.fields[name] for name in names}, values)
        return values

    def _stated_lengths(self, ids: np.ndarray, name: str) -> np.ndarray | None:
        return self._cells[name].lengths(codec_of(self.fields[name]), self._store, self._rows(ids))

    def _settle_fields(self, declared: Collection[str]) -> None:
        """Take what `fields` leave open from the first sample that is valid.

        The user chose the kinds of the `declared` fields, so only the others are doubted.
        """
        self._declared_fields = set(declared)
        for name, field in self.fields.items():
            if (codec := codec_of(field)).unsettled:
                self.fields[name] = self._settled(name, codec, name in declared)
        warn_of_doubtful_kinds(
            self._title,
            self.fields,
            lambda name: () if name in declared else self._some_values(name),
        )

    def _some_values(self, name: str) -> Iterator[Any]:
        """A field's values in a few samples that lie far apart, each read when it is asked for."""
        for index in range(0, len(self), len(self) // _LOOKS + 1):
            with contextlib.suppress(RowError):
                yield self._values(index, [name])[name]

    def _settled(self, name: str, codec: Codec[Any], declared: bool) -> Field:
        failures = []
        for index in range(min(len(self), _TRIES)):
            try:
                with BlameField(name):
                    row = self._rows(np.array([index], np.int64))
                    return self._cells[name].settled(codec, self._store, row, declared)
            except RowError as error:
                failures.append(error)
        if codec.usable:
            return self.fields[name]
        raise self._data_error(0, failures[0])

    def _checkpoints_label(self) -> str:
        """What tells its files from those of other sources in the same folder."""
        return self._title.replace("\\", "/").rpartition("/")[2]

    def _checkpoint_homes(self) -> Homes | None:
        if not isinstance(files := self._store.base, ListedStore):
            return None
        place = files.in_folder(name_in_folder(self._checkpoints_label()))
        return Homes(place[0], [place[1]]) if place else None

    def _image_files(self, ids: np.ndarray) -> Iterator[bytes]:
        return checkpoints.files_in_cells(self.fields, self._cells, self._store, self._rows(ids))

    def _has_jpegs(self) -> bool:
        """Whether a few samples show any that gain from checkpoints."""
        rows = np.array(spread_over(len(self)), np.int64)[:, None] if len(self) else ()
        return any(checkpoints.entries_for(self._image_files, row) for row in rows)

    def _checkpointing(self) -> list[Indexing]:
        """One task for the whole source."""
        if not (homes := self._checkpoint_homes()) or not self._has_jpegs():
            return []
        (path,), (identity, sizes) = homes.paths, self._store.survey()
        build = partial(checkpoints.learn, self._image_files, len(self))
        return [checkpoints.task(homes.volume, path, int(sizes.sum()), checksum(identity), build)]

    def _for_scanning(self) -> Self:
        layer = ScanningFiles if self._store.whole_files else ScanningStore
        return self._through(self._store.around(layer)) if self._store.remote else self

    def _for_columns(self) -> Self:
        spare = _COLUMN_GAP * min(len(self), IDS_AT_ONCE)
        return self._through(self._store.around(lambda store: store.sparing(spare)))

    def _sample_bytes(self) -> int:
        if self._store.whole_files:
            return super()._sample_bytes()
        return self._store.size // max(len(self), 1)

    def close(self) -> None:
        self._store.close()


def stored_readers(source: Source) -> dict[int, StoredSource]:
    """Those of a source's readers that storage layers can serve, by their numbers."""
    readers = enumerate(source._readers())
    return {number: each for number, each in readers if isinstance(each, StoredSource)}


def stored_sample_bytes(readers: Collection[StoredSource]) -> int:
    """About how much storage one of their samples takes."""
    total = sum(len(reader) * reader._sample_bytes() for reader in readers)
    return total // max(sum(map(len, readers)), 1)


def with_layers(source: Source, views: Mapping[int, Source]) -> Source:
    """The source, with these views in place of the readers that have their numbers."""
    return source._read_by([views.get(n, reader) for n, reader in enumerate(source._readers())])
