"""A Dataset's samples, as Arrow holds them and as the library would give them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import BadValueError, describe_exception
from ..._system.blame import pass_on_interruption


class Table:
    """It pickles as its Dataset does, which for one that is memory-mapped is by its paths."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.format: str | None = dataset.format["type"]
        self._chunks: dict[str, tuple[list[Any], np.ndarray]] = {}
        self._views: dict[tuple[str, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dataset,)

    @property
    def fingerprint(self) -> str:
        """The library has no public name for this, nor for `_selection`."""
        return str(self.dataset._fingerprint)

    @cached_property
    def _selection(self) -> np.ndarray | None:
        indices = self.dataset._indices
        return None if indices is None else indices.column(0).to_numpy().astype(np.int64)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """The samples' rows in a whole column, which `select` and `shuffle` leave as it is."""
        return ids if self._selection is None else self._selection[ids]

    def whole(self, name: str) -> Any:
        return self.dataset.data.table.column(name)

    def selected(self, values: Any) -> Any:
        """One array with each sample's value, from one with each row's."""
        return values if self._selection is None else values.take(self._selection)

    def take(self, name: str, ids: np.ndarray) -> Any:
        """Arrow's own `take` would first copy the whole column into one chunk."""
        if name not in self._chunks:
            chunks = [chunk for chunk in self.whole(name).chunks if len(chunk)]
            self._chunks[name] = chunks, np.cumsum([0, *map(len, chunks)])
        (chunks, firsts), rows = self._chunks[name], self.rows_of(ids)
        numbers = firsts.searchsorted(rows, "right") - 1
        starts = ((np.diff(rows, prepend=-2) != 1) | (rows == firsts[numbers])).nonzero()[0]
        runs = numbers[starts], (rows - firsts[numbers])[starts], np.diff(starts, append=len(rows))
        return pa.concat_arrays(
            [
                chunks[number].slice(start, count)
                for number, start, count in np.array(runs).T.tolist()
            ]
        )

    def sample(self, index: int, names: Sequence[str]) -> Any:
        """These columns of a sample, from the library, which decodes none of the others."""
        if (key := tuple(names)) not in self._views:
            self._views[key] = self.dataset.with_format(self.format, columns=list(names))
        try:
            return self._views[key][index]
        except Exception as error:
            pass_on_interruption(error)
            raise BadValueError(describe_exception(error)) from error
