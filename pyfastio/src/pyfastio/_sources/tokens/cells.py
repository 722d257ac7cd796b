"""The fields of windows, which are all made from one reading of a chunk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._data.columns import Computed, resolve
from ..._media.codec import Codec
from ..._storage.store import Parts, Store
from ..cells import Cells
from .documents import EndToken, Pieces, pieces_by_index
from .megatron import Index
from .windows import Windows

# Embeddings and losses take int64. Kernels that take document numbers want int32.
DTYPES = {"tokens": "int64", "positions": "int64", "documents": "int32"}

Borders = EndToken | Sequence[Index] | None


class _Filled(Computed):
    """It is widened or computed straight into the batch."""

    stage = "read"

    def __init__(
        self, rows: int, length: int, dtype: str, fill: Callable[[np.ndarray], None]
    ) -> None:
        super().__init__(np.full((rows, 1), length, np.int64), np.dtype(dtype))
        self._shape, self._fill = (rows, length), fill

    def write(self, out: np.ndarray) -> None:
        self._fill(out.reshape(self._shape))


class Reading:
    """A chunk's tokens and documents, each found when a field first needs them."""

    def __init__(self, windows: Windows, borders: Borders, store: Store, ids: np.ndarray) -> None:
        self._windows, self._borders, self._store, self._ids = windows, borders, store, ids
        # Python 3.11's cached_property would make all threads share one lock.
        self._tokens: np.ndarray | None = None
        self._pieces: Pieces | None = None

    def _stored(self) -> np.ndarray:
        if self._tokens is None:
            self._tokens = self._windows.read(self._store, self._ids)
        return self._tokens

    def _cut(self) -> Pieces:
        if self._pieces is None:
            if isinstance(self._borders, EndToken):
                self._pieces = self._borders.pieces(self._stored())
            else:
                assert self._borders
                places = self._windows.places(self._ids)
                self._pieces = pieces_by_index(self._borders, *places, self._windows.length)
        return self._pieces

    def column(self, name: str) -> _Filled:
        fill: Callable[[np.ndarray], None]
        if name == "tokens":
            fill = partial(np.copyto, src=self._stored(), casting="unsafe")
        else:
            pieces = self._cut()
            fill = pieces.write_positions if name == "positions" else pieces.write_documents
        return _Filled(len(self._ids), self._windows.length, DTYPES[name], fill)


@dataclass(frozen=True)
class WindowCells(Cells):
    windows: Windows
    borders: Borders
    name: str

    def parts(self, rows: np.ndarray) -> list[Parts]:
        if self.name != "tokens" and not isinstance(self.borders, EndToken):
            return []
        return [self.windows.parts(*self.windows.places(rows))]

    def column(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> _Filled:
        return Reading(self.windows, self.borders, store, rows).column(self.name)

    def values(self, codec: Codec[Any], store: Store, rows: np.ndarray) -> list[Any]:
        column = self.column(codec, store, rows)
        return list(map(np.array, resolve(column)))
