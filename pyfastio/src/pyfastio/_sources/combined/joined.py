"""The base of the sources that number their members' samples end to end."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._base.errors import among_rows
from ..._data.columns import Column, starts_of
from ..._data.gather import Piece, gather
from ..open import open_to_load
from ..source import Source


class Joined(Source):
    def __init__(self, sources: Iterable[Any]) -> None:
        given = list(sources)
        self._members = [open_to_load(each, lenient=False) for each in given]
        self._opened = [m for m, each in zip(self._members, given, strict=True) if m is not each]
        lengths = np.array([len(member) for member in self._members], np.int64)
        self._first_ids, self._length = starts_of(lengths), int(lengths.sum())
        self._member_count = len(given)
        self.fields, self.classes = self._members[0].fields, self._members[0].classes

    def __len__(self) -> int:
        return self._length

    @property
    def _title(self) -> str:
        return f"the {type(self).__name__} of {len(self._members)} sources"

    def _places_of(self, ids: np.ndarray) -> np.ndarray:
        return self._first_ids.searchsorted(ids, "right").astype(np.int64) - 1

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        place = int(self._places_of(np.array([index]))[0])
        return self._members[place]._values(index - int(self._first_ids[place]), names)

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        places, read = self._places_of(ids), []
        for place in np.unique(places).tolist():
            with among_rows(rows := np.flatnonzero(places == place)):
                own = ids[rows] - self._first_ids[place]
                read.append((self._members[place]._read(own, names), rows))
        return {
            name: gather([Piece(each[name], np.arange(len(rows)), rows) for each, rows in read])
            for name in names
        }

    def close(self) -> None:
        for member in self._opened:
            member.close()
