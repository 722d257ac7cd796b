"""torch's `Subset` and `ConcatDataset` of our sources, read as the sources themselves are.

Programs already load them as Python datasets. So they keep that order of `"blocks"`, those states
and their labels, and their `indices` may change between epochs.
"""

import copy
import operator
import sys
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from ..._base.errors import RowError, UsageError
from ..._base.spread import spread_over
from ..._data.columns import starts_of
from ..._data.fields import Audio, Boxes, Field, Image, Keypoints, Mask, checked_fields
from ..._media.sample_kinds import plain_fields
from ..._system.blame import pass_on_interruption
from ..live_indices import version_of
from ..source import Source, refuse_if_only_for_loaders
from .base import Combined, groups_of, routes_of
from .fields import common_fields
from .ids import compact
from .routes import Routes


def _is(dataset: Any, name: str) -> bool:
    """A subclass does not count, since it may do anything in its `__getitem__`."""
    return type(dataset) is getattr(sys.modules.get("torch.utils.data"), name, None)


def _inside(dataset: Any) -> Iterator[Any]:
    """What it wraps, at any depth."""
    if _is(dataset, "Subset"):
        yield from _inside(dataset.dataset)
    elif _is(dataset, "ConcatDataset"):
        for each in dataset.datasets:
            yield from _inside(each)
    else:
        yield dataset


def _indices(subset: Any, places: np.ndarray) -> np.ndarray:
    """The ids at these places of a Subset. As in Python, a negative one counts from the end."""
    indices, count = subset.indices, len(subset.dataset)
    if hasattr(indices, "__array__") and getattr(indices, "ndim", 0) == 1:
        chosen = np.array(indices[places].tolist())
    else:
        chosen = np.array([operator.index(indices[place]) for place in places.tolist()])
    if len(chosen) and chosen.dtype.kind != "i":
        raise TypeError(f"the indices of a Subset are {chosen.dtype}")
    if len(outside := chosen[(chosen < -count) | (chosen >= count)]):
        raise IndexError(f"there is no sample {outside[0]} among {count}")
    return np.asarray(chosen.astype(np.int64) % max(count, 1))


def _as_it_is_now(dataset: Any) -> Routes:
    if _is(dataset, "Subset"):
        ids, valid = dataset.indices, range(len(dataset.dataset))
        if not (isinstance(ids, range) and ids and ids[0] in valid and ids[-1] in valid):
            ids = _indices(dataset, np.arange(len(ids)))
        return _as_it_is_now(dataset.dataset).picked(compact(ids))
    if _is(dataset, "ConcatDataset"):
        distinct = {id(each): each for each in dataset.datasets}
        numbers = {key: number for number, key in enumerate(distinct)}
        which = np.array([numbers[id(each)] for each in dataset.datasets], np.int64)
        return Routes.joined(list(map(_as_it_is_now, distinct.values())), which)
    return routes_of(dataset)


class TorchWrapper(Combined):
    _joins_sets_without_classes = True  # Those that an earlier release packed of one have none.

    def __init__(self, dataset: Any, sources: list[Source]) -> None:
        self._dataset = dataset
        labelled = (s._label_field for s in sources if isinstance(s, Combined) and s._renumbering)
        label_field = next(labelled, sources[0]._label_field)
        self._arrange(_as_it_is_now(dataset), common_fields(sources), label_field)
        self._own_fields, self._own_cut = dict(self.fields), self._cut
        self._runs_user_code = True  # So no batch is made before its epoch has begun.
        # Both tables number the leaves in the order in which they first appear.
        self._end_to_end = Routes.joined(list(map(routes_of, sources)), np.arange(len(sources)))
        firsts = starts_of(np.array(list(map(len, sources)), np.int64))
        self._firsts = dict(zip(sources, firsts.tolist(), strict=True))
        if all(source.classes == sources[0].classes for source in sources):
            self.classes = sources[0].classes
        while _is(dataset, "Subset"):
            dataset = dataset.dataset
        joins = _is(dataset, "ConcatDataset")
        self._member_count = len(dataset.datasets) if joins else dataset._member_count

    @property
    def _title(self) -> str:
        return f"the {type(self._dataset).__name__} dataset"

    def _changed(self) -> UsageError:
        return UsageError(f"{self._title} changed in its length or its sources; make a new Loader")

    def _ids_end_to_end(self, dataset: Any, ids: np.ndarray) -> np.ndarray:
        while _is(dataset, "Subset"):
            dataset, ids = dataset.dataset, _indices(dataset, ids)
        if not _is(dataset, "ConcatDataset"):
            if not (isinstance(dataset, Source) and dataset in self._firsts):
                raise self._changed()
            return np.asarray(ids + self._firsts[dataset])
        firsts = np.array([0, *dataset.cumulative_sizes], np.int64)
        places, found = firsts.searchsorted(ids, "right") - 1, np.empty_like(ids)
        own = ids - firsts[places]
        for rows in groups_of(places):
            found[rows] = self._ids_end_to_end(dataset.datasets[places[rows[0]]], own[rows])
        return found

    def _located(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(self._dataset) != len(self):
            raise self._changed()
        try:
            return self._end_to_end.of(self._ids_end_to_end(self._dataset, ids))
        except (LookupError, TypeError) as error:
            raise UsageError(f"{self._title} now has indices that cannot work: {error}") from None

    def _places_of(self, ids: np.ndarray) -> np.ndarray | None:
        dataset = self._dataset
        while _is(dataset, "Subset"):
            dataset, ids = dataset.dataset, _indices(dataset, ids)
        if _is(dataset, "ConcatDataset"):
            return np.searchsorted(dataset.cumulative_sizes, ids, "right").astype(np.int64)
        places: np.ndarray | None = dataset._places_of(ids)
        return places

    def _for_sounds(self) -> Source:
        view = copy.copy(self)
        view.fields, view._cut = self._own_fields, self._own_cut
        return view

    def _version(self) -> Hashable:
        return version_of(self._dataset)

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "type": type(self._dataset).__name__}


def _kinds_as_a_python_dataset(source: Source) -> dict[str, Field] | None:
    for index in spread_over(len(source)):
        try:
            return plain_fields(source._decoded(index, list(source.fields)))
        except RowError as error:
            pass_on_interruption(error)
    return None


def _moves_with_its_picture(kind: Field) -> bool:
    """A Python dataset has these as arrays, which operations leave behind."""
    return isinstance(kind, Image | Mask | Boxes | Keypoints) or bool(getattr(kind, "per", None))


def _keep_released_kinds(source: TorchWrapper) -> bool:
    """Return whether the sources' columns can stand for the values that programs have had."""
    if (plain := _kinds_as_a_python_dataset(source)) is None:
        return False
    for name, kind in source.fields.items():
        if isinstance(kind, Audio) and not kind.per:
            source.fields[name] = plain[name]  # As Audio, clips of one length would turn Ragged.
        elif type(kind) is not type(plain[name]) and not _moves_with_its_picture(kind):
            return False
    source._cut = frozenset(name for name in source._cut if isinstance(source.fields[name], Audio))
    source._plain_fields = plain
    return True


def open_torch_wrapper(dataset: Any, fields: Mapping[str, Any] | None) -> Source | None:
    """None unless it wraps only our sources, and they give what it would as a Python dataset."""
    if not (_is(dataset, "Subset") or _is(dataset, "ConcatDataset")):
        return None
    inside = list({id(each): each for each in _inside(dataset)}.values())
    sources = [each for each in inside if isinstance(each, Source)]
    for source in sources:
        refuse_if_only_for_loaders(source, f"be part of torch's {type(dataset).__name__}")
    if len(sources) < len(inside) or not len(dataset):
        return None
    try:
        wrapper = TorchWrapper(dataset, sources)
    except (UsageError, LookupError, TypeError):  # It may still work, sample by sample.
        return None
    if fields is None:
        return wrapper if _keep_released_kinds(wrapper) else None
    if list(checked_fields(fields).items()) != list(wrapper.fields.items()):
        return None
    wrapper._declared_fields = set(fields)
    return wrapper
