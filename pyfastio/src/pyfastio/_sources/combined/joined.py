"""The base of the sources that number their members' samples end to end."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from ..._data.columns import starts_of
from ..source import Source
from .base import Combined, routes_of
from .classes import match_classes, other_classes
from .fields import common_fields
from .members import listed_sources, open_members
from .readers import title_of_several
from .routes import Routes

# These settle the order of "blocks", so they must never change.
_RUN_BYTES, _LONGEST_RUN = 2 << 20, 256


def _run_length(source: Source) -> int:
    return min(max(_RUN_BYTES // max(source._sample_bytes(), 1), 1), _LONGEST_RUN)


def _borders_or_runs(source: Source, borders: np.ndarray | None) -> np.ndarray:
    if borders is None:
        return np.arange(0, len(source), _run_length(source))
    return np.union1d(0, borders)


class Joined(Combined):
    _members: list[Source]  # They are in the order given, with any repeats.
    _first_ids: np.ndarray  # Each member's first sample, as int64.

    def __init__(self, sources: Iterable[Any]) -> None:
        name = type(self).__name__
        with ExitStack() as on_failure:
            distinct, which, self._opened = open_members(
                listed_sources(sources, name), name, on_failure
            )
            fields = common_fields(distinct)
            self.classes, label_field, labels = match_classes(distinct, fields)
            self._other_classes = other_classes(distinct, label_field)
            parts = [
                routes_of(member).relabelled(own) if own else routes_of(member)
                for member, own in zip(distinct, labels, strict=True)
            ]
            # A member may renumber its labels, even if nothing more is needed here.
            inner = (m._label_field for m in distinct if isinstance(m, Combined) and m._renumbering)
            self._arrange(Routes.joined(parts, which), fields, label_field or next(inner, None))
            on_failure.pop_all()
        self._distinct, self._members = distinct, [distinct[number] for number in which.tolist()]
        self._member_count = len(which)
        self._first_ids = starts_of(np.array(list(map(len, distinct)), np.int64)[which])
        self._repeats = np.bincount(which).tolist()

    @property
    def _title(self) -> str:
        titles = [member._title for member in self._distinct]
        return f"the {type(self).__name__} of {title_of_several(titles)}"

    def _places_of(self, ids: np.ndarray) -> np.ndarray:
        return self._first_ids.searchsorted(ids, "right").astype(np.int64, copy=False) - 1

    def _sample_bytes(self) -> int:
        return self._mean_bytes

    @cached_property
    def _mean_bytes(self) -> int:
        members = zip(self._distinct, self._repeats, strict=True)
        total: int = sum(len(each) * each._sample_bytes() * times for each, times in members)
        return total // max(len(self), 1)

    def _block_borders(self) -> np.ndarray | None:
        return self._borders

    @cached_property
    def _borders(self) -> np.ndarray | None:
        """If any member is stored in groups, the others are cut into runs of a block's size."""
        stated = {member: member._block_borders() for member in self._distinct}
        if all(borders is None for borders in stated.values()):
            return None
        own = {member: _borders_or_runs(member, borders) for member, borders in stated.items()}
        firsts = zip(self._members, self._first_ids.tolist(), strict=True)
        return np.concatenate([own[member] + first for member, first in firsts])
