"""Where the values of each image's objects lie."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.errors import RowError
from ..._data.columns import Column
from ..._media.codec import Codec
from ..._storage.store import Store
from ..cells import Cells
from ..coco.cells import per_box_column, places_of


@dataclass(frozen=True)
class Objects:
    """Which rows of the table each sample has."""

    places: np.ndarray  # Those of a sample lie together.
    starts: np.ndarray
    counts: np.ndarray
    faults: dict[int, str]  # For each sample whose file is bad, what is wrong with it.

    def check(self, rows: np.ndarray) -> None:
        for row, index in enumerate(rows.tolist() if self.faults else ()):
            if index in self.faults:
                raise RowError(row, self.faults[index])

    def of(self, store: Store, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of these samples' objects, and how many each sample has."""
        self.check(rows)
        counts = self.counts[rows]
        return self.places[places_of(self.starts[rows], counts)], counts


@dataclass(frozen=True)
class PerObject(Cells):
    """A table with a row for each object."""

    table: np.ndarray
    objects: Objects

    def _entries(self, store: Store, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, counts = self.objects.of(store, rows)
        return self.table.take(places, axis=0), counts

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        entries, counts = self._entries(store, rows)
        return np.split(entries, counts.cumsum()[:-1])

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        return per_box_column(*self._entries(store, rows))
