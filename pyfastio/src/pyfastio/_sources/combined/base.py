"""The base of every source that is made of sources."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from ..._base.doubts import Doubts, warn_once
from ..._base.errors import BlameField, among_rows
from ..._data.columns import Column, resolve
from ..._data.fields import Field
from ..._data.stretches import Stretch
from ..._media.kinds import codec_of
from ..._storage.sidecar import Indexing
from ..source import Share, Source
from .classes import Renumbering
from .columns import interleaved
from .readers import readers_of
from .routes import Leaf, Routes

# A scan fetches all that lies between its samples, which is worth it if it uses this share of them.
_SCANNED_SHARE = 1 / 8
_SCANS_AT_ONCE = 4


class _Scans(Sequence[Source]):
    """Views for scanning, of which only the latest are kept, since each holds many megabytes."""

    def __init__(self, readers: Sequence[Source]) -> None:
        self._count = len(readers)
        self._view = lru_cache(_SCANS_AT_ONCE)(lambda number: readers[number]._for_scanning())

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        return self._view(number)


def groups_of(numbers: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct number, in ascending order."""
    order = numbers.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []


def routes_of(source: Source, ids: np.ndarray | range | None = None) -> Routes:
    """Those of the samples with these ids, or else of all."""
    if isinstance(source, Combined):
        return source._routes_at(ids)
    return Routes.whole(source) if ids is None else Routes.whole(source).picked(ids)


def _reading_of(kind: Field) -> Hashable:
    """What must be equal for one kind to take another's files."""
    return type(kind), getattr(kind, "exif", None)


def _without_twins(leaves: Sequence[Leaf]) -> list[Leaf]:
    """The first of the leaves that were opened from the same stored data stands for them all."""
    titles, firsts = Counter(leaf.source._title for leaf in leaves), dict[Hashable, Leaf]()

    def first_twin(leaf: Leaf) -> Leaf:
        source = leaf.source
        if titles[source._title] == 1 or source._runs_user_code:
            return leaf
        key = source._title, repr(source._identity()), repr(source.classes), leaf.labels
        return firsts.setdefault(key, leaf)

    return list(map(first_twin, leaves))


class Combined(Source):
    """Its samples are those of its leaves, which its readers read. A subclass sets `classes`."""

    _opened: Sequence[Source] = ()  # The sources that it opened itself.

    def _arrange(self, routes: Routes, fields: dict[str, Field], label_field: str | None) -> None:
        self._routes, self.fields, self._label_field = routes, fields, label_field
        readers, self._reader_numbers, self._reader_first_ids = readers_of(routes.leaves)
        self._reader_list: Sequence[Source] = readers
        renumbers = any(leaf.labels for leaf in routes.leaves)
        self._renumbering = Renumbering(routes.leaves) if renumbers else None
        self._told: set[str] = set()
        self._take_after(readers)

    def _take_after(self, readers: Sequence[Source]) -> None:
        """Set the attributes that follow from those of the readers."""
        fields = self.fields
        self._runs_user_code = any(each._runs_user_code for each in readers)
        self._skipped_files = [why for each in readers for why in each._skipped_files]
        self._on_request = {name for each in readers for name in each._on_request}
        self._images_as_arrays = {
            k: v for each in readers for k, v in each._images_as_arrays.items()
        }
        self._declared_fields = set(fields).intersection(*(r._declared_fields for r in readers))
        self._cut = frozenset(fields).intersection(*(each._cut for each in readers))
        self._shares_key_endings = len({each._key_endings for each in readers}) == 1
        self._key_endings = readers[0]._key_endings if self._shares_key_endings else None

    def __len__(self) -> int:
        return self._routes.length

    def _routes_at(self, ids: np.ndarray | range | None) -> Routes:
        return self._routes if ids is None else self._routes.picked(ids)

    def _located(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each sample's leaf, and its id there."""
        return self._routes.of(ids)

    def _readers(self) -> Sequence[Source]:
        return self._reader_list

    def _shares_of(self, leaves: np.ndarray, own: np.ndarray) -> list[Share]:
        ids = own + self._reader_first_ids[leaves]
        if len(self._reader_list) == 1:
            return [Share(0, np.arange(len(ids)), ids)]
        numbers = self._reader_numbers[leaves]
        return [Share(int(numbers[rows[0]]), rows, ids[rows]) for rows in groups_of(numbers)]

    def _shares(self, ids: np.ndarray) -> list[Share]:
        return self._shares_of(*self._located(ids))

    def _read_by(self, readers: Sequence[Source]) -> Self:
        view = copy.copy(self)
        view._reader_list = readers
        return view

    def _from_each(
        self, shares: Iterable[Share], read: Callable[[Source, np.ndarray], Any]
    ) -> list[tuple[Any, np.ndarray]]:
        """What `read` gives for each share, with the share's rows."""
        results = []
        for number, rows, ids in shares:
            with among_rows(rows):
                results.append((read(self._reader_list[number], ids), rows))
        return results

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        leaves, own = self._located(ids)
        read = self._from_each(self._shares_of(leaves, own), lambda r, some: r._read(some, names))
        columns = {}
        for name in names:
            with BlameField(name):
                column = interleaved([(each[name], rows) for each, rows in read])
                if self._renumbering and name == self._label_field:
                    assert not isinstance(column, list)
                    column = self._renumbering(resolve(column), leaves)
            columns[name] = column
        return columns

    def _find(self, index: int) -> tuple[Source, int, np.ndarray]:
        """A sample's reader, its id there, and an array of its leaf's number."""
        leaves, own = self._located(np.array([index], np.int64))
        reader = self._reader_list[int(self._reader_numbers[leaves[0]])]
        return reader, int(own[0] + self._reader_first_ids[leaves[0]]), leaves

    def _renumber(self, sample: dict[str, Any], leaves: np.ndarray) -> None:
        if self._renumbering and (name := self._label_field) in sample:
            assert name is not None
            with BlameField(name):
                new = np.asarray(self._renumbering(np.asarray(sample[name])[None], leaves)[0])
            sample[name] = new.item() if isinstance(sample[name], int) else new

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        reader, own, leaves = self._find(index)
        values = reader._values(own, names)
        for name, value in values.items():
            ours, theirs = self.fields[name], reader.fields[name]
            # A pack's field holds either stretches or whole values, and no other kind's files.
            differ = _reading_of(ours) != _reading_of(theirs)
            if differ or (isinstance(value, Stretch) and name not in self._cut):
                with BlameField(name):
                    values[name] = codec_of(ours).canonical(codec_of(theirs).decoded(value))
        self._renumber(values, leaves)
        return values

    def _decoded(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        reader, own, leaves = self._find(index)
        sample = reader._decoded(own, names)
        self._renumber(sample, leaves)
        return sample

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = super().__getitem__(index)
        reader = self._find(int(index) % len(self))[0]
        warn_once({**reader._doubts(), **reader._dropped_keys()}, self._told)
        return sample

    def _name(self, index: int) -> str | None:
        reader, own, _ = self._find(index)
        return reader._name(own) if self._shares_key_endings else reader._names(np.array([own]))[0]

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        names = np.empty(len(ids), object)
        for some, rows in self._from_each(self._shares(ids), lambda r, own: r._names(own)):
            names[rows] = some
        return list(names)

    def _describe(self, index: int) -> str:
        leaves, own = self._located(np.array([index], np.int64))
        real = self._routes.leaves[leaves[0]].source._describe(int(own[0]))
        return f"{real}, which is sample {index} of {self._title}"

    def _stated_lengths(self, ids: np.ndarray, name: str) -> np.ndarray | None:
        stated = self._from_each(self._shares(ids), lambda r, own: r._stated_lengths(own, name))
        lengths = np.full(len(ids), -1.0)
        for some, rows in stated:
            lengths[rows] = -1 if some is None else some
        return lengths

    @cached_property
    def _known_as(self) -> tuple[str, list[Source]]:
        """The digest of its routes, and the leaves that a state knows it by."""
        routes, leaves = self._routes, _without_twins(self._routes.leaves)
        if leaves != routes.leaves:
            routes = routes.with_leaves(leaves)
        return routes.digest(), [leaf.source for leaf in routes.leaves]

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "layout": self._known_as[0]}

    def _version(self) -> Hashable:
        return tuple(reader._version() for reader in self._reader_list)

    @property
    def _repeatable(self) -> bool:
        return all(reader._repeatable for reader in self._reader_list)

    def _doubts(self) -> Doubts:
        return {what: why for each in self._reader_list for what, why in each._doubts().items()}

    def _dropped_keys(self) -> Doubts:
        return {
            what: why for each in self._reader_list for what, why in each._dropped_keys().items()
        }

    def _tasks(self, tasks_of: Callable[[Source], list[Indexing]]) -> list[Indexing]:
        """Two members may read the same file."""
        tasks = (task for reader in self._reader_list for task in tasks_of(reader))
        return list({task.sidecar.slots(task.file.path)[0]: task for task in tasks}.values())

    def _indexing(self) -> list[Indexing]:
        return self._tasks(lambda reader: reader._indexing())

    def _checkpointing(self) -> list[Indexing]:
        return self._tasks(lambda reader: reader._checkpointing())

    def _for_scanning(self) -> Self:
        dense = len(self) >= _SCANNED_SHARE * sum(map(len, self._reader_list))
        scans = dense and routes_of(self).runs_forward
        return self._read_by(_Scans(self._reader_list)) if scans else self

    def _for_columns(self) -> Self:
        return self._read_by([reader._for_columns() for reader in self._reader_list])

    def close(self) -> None:
        for source in self._opened:
            source.close()
