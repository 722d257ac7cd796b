"""torch's `Subset` and `ConcatDataset` of our sources, read as the sources themselves are.

Programs already load them as Python datasets. So they keep that order of `"blocks"`, those kinds,
those states and their labels, and what they hold may change between epochs.
"""

import contextlib
from collections.abc import Collection, Hashable, Mapping
from typing import Any, Self

import numpy as np

from ..._base.errors import RowError, UsageError
from ..._base.spread import spread_over
from ..._data.columns import starts_of
from ..._data.fields import (
    Array,
    Audio,
    Boxes,
    Field,
    Image,
    Keypoints,
    Mask,
    checked_fields,
    describe_fields,
)
from ..._media.sample_kinds import plain_fields
from ..._system.blame import pass_on_interruption
from ..live_indices import version_of
from ..python import PythonDataset
from ..source import Source, refuse_if_only_for_loaders
from .base import Combined, groups_of, routes_of
from .fields import common_fields
from .ids import compact
from .routes import Routes, as_array, firsts_within
from .torch_indices import below_subsets, is_torchs, places_in, wrapped_by

_ELSEWHERE = -1  # The id of a sample that none of the sources has.


class _SlowPath(PythonDataset):
    """The wrapper as a Python dataset, for samples that are not in the sources it was opened with.

    It also raises the errors that a Python dataset has for bad indices and for a new length.
    """

    def __init__(self, dataset: Any, length: int, fields: Mapping[str, Field]) -> None:
        self._dataset, self._length, self.fields = dataset, length, dict(fields)


class TorchWrapper(Combined):
    """Its `_routes` lay its sources end to end, and then the slow path, which is its last reader.

    Ids are followed through the wrappers at every read, to find their places in that table.
    """

    _joins_sets_without_classes = True  # Those that an earlier release packed of one have none.

    def __init__(self, dataset: Any, sources: list[Source]) -> None:
        self._dataset, self._length, fields = dataset, len(dataset), common_fields(sources)
        labelled = (s._label_field for s in sources if isinstance(s, Combined) and s._renumbering)
        label_field = next(labelled, sources[0]._label_field)
        parts = [*sources, _SlowPath(dataset, self._length, fields)]
        routes = Routes.joined(list(map(routes_of, parts)), np.arange(len(parts)))
        self._arrange(routes, fields, label_field)
        self._take_after(self._reader_list[:-1])
        *firsts, self._slow_first = starts_of(np.array(list(map(len, parts)), np.int64)).tolist()
        self._firsts = dict(zip(sources, firsts, strict=True))
        self._own_fields, self._own_cut = dict(fields), self._cut
        self._own_declared = self._declared_fields
        self._described_fields = describe_fields(fields)
        self._runs_user_code = True  # So no batch is made before its epoch has begun.
        if all(source.classes == sources[0].classes for source in sources):
            self.classes = sources[0].classes
        if all(source._other_classes == sources[0]._other_classes for source in sources):
            self._other_classes = sources[0]._other_classes
        inner = below_subsets(dataset, np.empty(0, np.int64))[0]
        joins = is_torchs(inner, "ConcatDataset")
        self._member_count = len(inner.datasets) if joins else inner._member_count

    def __len__(self) -> int:
        return self._length

    @property
    def _title(self) -> str:
        return f"the {type(self._dataset).__name__} dataset"

    def _ids_end_to_end(self, dataset: Any, ids: np.ndarray) -> np.ndarray:
        dataset, own = below_subsets(dataset, ids)
        ids, found = as_array(own), np.full(len(ids), _ELSEWHERE)
        if is_torchs(dataset, "ConcatDataset"):
            places, ids = places_in(dataset, ids)
            for rows in groups_of(places):
                found[rows] = self._ids_end_to_end(dataset.datasets[places[rows[0]]], ids[rows])
        elif isinstance(dataset, Source) and dataset in self._firsts:
            found = np.where(ids < len(dataset), ids + self._firsts[dataset], found)
        return found

    def _places_in_routes(self, ids: np.ndarray) -> np.ndarray:
        found = np.full(len(ids), _ELSEWHERE)
        if len(self._dataset) == len(self):
            with contextlib.suppress(LookupError, TypeError):
                found = self._ids_end_to_end(self._dataset, ids)
        return np.where(found == _ELSEWHERE, ids + self._slow_first, found)

    def _located(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._routes.of(self._places_in_routes(ids))

    def _runs_of(self, dataset: Any, ids: np.ndarray | range) -> Routes:
        """Raises LookupError or TypeError for samples that take the slow path."""
        dataset, ids = below_subsets(dataset, ids)
        if not is_torchs(dataset, "ConcatDataset"):
            if not (isinstance(dataset, Source) and dataset in self._firsts):
                raise LookupError("it is none of the sources")
            return routes_of(dataset, compact(ids))
        if not (isinstance(ids, range) and len(ids) >= len(dataset.datasets)):
            if (found := self._ids_end_to_end(dataset, as_array(ids))).min() == _ELSEWHERE:
                raise LookupError("one is in none of the sources")
            return self._routes.picked(compact(found))
        # A long range is cut where the members meet, so that it takes no memory for each sample.
        ascending, parts = ids if ids.step > 0 else ids[::-1], []
        firsts = np.array([0, *dataset.cumulative_sizes], np.int64)
        cuts = firsts_within(firsts, ascending).tolist()
        for place, member in enumerate(dataset.datasets):
            if some := ascending[cuts[place] : cuts[place + 1]]:
                first = int(firsts[place])
                own = range(some.start - first, some.stop - first, some.step)
                parts.append(self._runs_of(member, own))
        routes = Routes.joined(parts, np.arange(len(parts)))
        return routes if ids.step > 0 else routes.picked(range(len(ids))[::-1])

    def _routes_at(self, ids: np.ndarray | range | None) -> Routes:
        ids = range(len(self)) if ids is None else ids
        if len(self._dataset) == len(self):
            with contextlib.suppress(LookupError, TypeError):
                return self._runs_of(self._dataset, ids)
        return self._routes.picked(self._places_in_routes(as_array(ids)))

    def _places_of(self, ids: np.ndarray) -> np.ndarray | None:
        try:
            dataset, own = below_subsets(self._dataset, ids)
        except (LookupError, TypeError) as error:
            raise UsageError(f"{self._title} has indices that cannot work: {error}") from None
        if is_torchs(dataset, "ConcatDataset"):
            return places_in(dataset, as_array(own))[0]
        places = dataset._places_of(as_array(own)) if isinstance(dataset, Source) else None
        if places is None and self._member_count:
            raise UsageError(f"{self._title} is no longer made of several sources")
        return places

    def _describe(self, index: int) -> str:
        if self._places_in_routes(np.array([index], np.int64))[0] >= self._slow_first:
            return self._reader_list[-1]._describe(index)
        return super()._describe(index)

    def _with_fields(self, fields: dict[str, Field]) -> Self:
        """A view in which the sources' columns stand for values of these kinds."""
        *readers, _ = self._reader_list
        view = self._read_by([*readers, _SlowPath(self._dataset, self._length, fields)])
        own = {name for name, kind in fields.items() if _are_alike(kind, self._own_fields[name])}
        view.fields, view._cut = fields, self._own_cut & own
        view._declared_fields = own.intersection(self._own_declared)
        view._targets_as_arrays = [
            name for name, kind in self._own_fields.items() if name not in own and _is_target(kind)
        ]
        return view

    def _with_own_kinds(self, names: Collection[str]) -> Source:
        return self._with_fields(self.fields | {name: self._own_fields[name] for name in names})

    def _for_sounds(self) -> Source:
        kinds = self._own_fields.items()
        return self._with_own_kinds([n for n, k in kinds if isinstance(k, Audio) and not k.per])

    def _version(self) -> Hashable:
        return version_of(self._dataset)

    @property
    def _repeatable(self) -> bool:
        return all(source._repeatable for source in self._firsts)

    def _identity(self) -> dict[str, Any]:
        """It is a Python dataset's, and the same in every view."""
        kind = type(self._dataset).__name__
        return {"samples": len(self), "fields": self._described_fields, "type": kind}


def _kinds_as_a_python_dataset(source: Source) -> dict[str, Field] | None:
    for index in spread_over(len(source)):
        try:
            return plain_fields(source._decoded(index, list(source.fields)))
        except RowError as error:
            pass_on_interruption(error)
    return None


def _are_alike(one: Field, other: Field) -> bool:
    """Whether operations treat the two kinds in the same way."""
    return type(one) is type(other) and getattr(one, "per", None) == getattr(other, "per", None)


def _is_target(kind: Field) -> bool:
    """Whether it would move with its picture, but for being an array in a Python dataset."""
    return isinstance(kind, Image | Mask | Boxes | Keypoints) or bool(getattr(kind, "per", None))


def _with_released_kinds(wrapper: TorchWrapper) -> TorchWrapper | None:
    """None unless the sources' columns can stand for the values that programs have had."""
    if (plain := _kinds_as_a_python_dataset(wrapper)) is None:
        return None
    for name, kind in wrapper.fields.items():
        can_pass = isinstance(plain[name], Array) and (isinstance(kind, Audio) or _is_target(kind))
        if type(kind) is not type(plain[name]) and not can_pass:
            return None
    wrapper._described_fields = describe_fields(plain)
    return wrapper._with_fields(plain)


def open_torch_wrapper(dataset: Any, fields: Mapping[str, Any] | None) -> Source | None:
    """None unless it wraps only our sources, and they give what it would as a Python dataset."""
    if not (is_torchs(dataset, "Subset") or is_torchs(dataset, "ConcatDataset")):
        return None
    inside = wrapped_by(dataset)
    sources = [each for each in inside if isinstance(each, Source)]
    for source in sources:
        refuse_if_only_for_loaders(source, f"be part of torch's {type(dataset).__name__}")
    # A wrapper that is open already may change too, which its routes would not show.
    nests = any(isinstance(source, TorchWrapper) for source in sources)
    if nests or len(sources) < len(inside) or not len(dataset):
        return None
    try:
        wrapper = TorchWrapper(dataset, sources)
    except (UsageError, LookupError, TypeError):  # It may still work, sample by sample.
        return None
    if fields is None:
        return _with_released_kinds(wrapper)
    if list(checked_fields(fields).items()) != list(wrapper.fields.items()):
        return None
    wrapper._declared_fields = wrapper._own_declared = set(fields)
    return wrapper
