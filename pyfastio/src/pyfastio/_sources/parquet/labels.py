"""Keeping labels in a table, which is much quicker than asking Arrow for a few at a time."""

from typing import Any

import numpy as np

from ..._base.errors import RowError
from ..._data.columns import Column
from ..._media.codec import Codec
from ..._storage.store import Store
from ..arrow.origin import Origin
from .cells import ArrowCells
from .decoding import Decoder
from .leaf import FIRST_ROW, ROWS

MOST_LABELS = 1 << 22
_ROWS_AT_ONCE = 1 << 16


class KeptLabels(ArrowCells):
    """Keeps all the labels of each unit that it meets. The table takes memory only as it fills."""

    def __init__(self, origin: Origin, decoder: Decoder) -> None:
        super().__init__(origin, decoder)
        (self._leaf,) = decoder.leaves
        self._labels = np.zeros(self._leaf.files.rows, np.int64)
        self._is_kept = np.zeros(len(self._labels), bool)
        self._has_failed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._origin, self._reader)

    def _keep(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> None:
        units = np.unique(self._leaf.units(rows, store)[:, [FIRST_ROW, ROWS]], axis=0)
        every = np.concatenate([np.arange(first, first + count) for first, count in units])
        for some in np.array_split(every, len(every) // _ROWS_AT_ONCE + 1):
            self._labels[some] = np.asarray(super().column(codec, store, some))
            self._is_kept[some] = True

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> Column:
        if not self._has_failed:
            try:
                if not (is_kept := self._is_kept[rows]).all():
                    self._keep(codec, store, rows[~is_kept])
                return self._labels.take(rows)
            except RowError:  # The fault, such as a null, may lie in a row that was not asked for.
                self._has_failed = True
        return super().column(codec, store, rows)
