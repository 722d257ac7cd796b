"""Putting the columns of chunks together into one batch."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._base.errors import BlameField
from .._data.columns import (
    Arrays,
    Column,
    Deferred,
    blame_largest,
    common_shape,
    flat,
    from_flat,
    shapes_of,
)
from .._data.ragged import Ragged
from .._pipeline.chunk import Chunk
from .._system.buffers import Allocate

# Called with the shapes of a batch's rows; gives the error to raise.
ShapeClash = Callable[[np.ndarray], Exception]


class DenseOutput:
    """Chunks write their rows straight into one array, which the first to arrive allocates."""

    def __init__(self, name: str, rows: int, allocate: Allocate, replacing: bool) -> None:
        """If `replacing`, rows whose `put` failed are put again, in pieces."""
        self._name = name
        self._replacing = replacing
        self._rows = rows
        self._allocate = allocate
        self._lock = threading.Lock()
        self._array: np.ndarray | None = None
        self._shapes: dict[int, np.ndarray] = {}
        self._misfits: dict[int, Arrays] = {}

    def put(self, start: int, chunk: Chunk) -> None:
        column = chunk.columns[self._name]
        assert not isinstance(column, list)
        shape = common_shape(column)
        self._shapes.pop(start, None)
        self._misfits.pop(start, None)
        with self._lock:
            if self._array is None and shape is not None:
                self._array = self._allocate((self._rows, *shape), column.dtype)
        if self._array is None or self._array.shape[1:] != shape:
            self._shapes[start] = shapes_of(column)
            if self._replacing:
                # The odd shape, here or in the array, may be that of a sample that proves bad.
                arrays = chunk.arrays(self._name)
                if shape is not None:
                    self._misfits[start] = arrays
            return
        out = self._array[start : start + len(chunk)]
        if isinstance(column, Deferred):
            with BlameField(self._name):
                column.write(out)
            chunk.stopwatch.lap(column.stage)
        else:
            np.copyto(out, flat(column).reshape(out.shape), casting="no")

    def finish(self, clash: ShapeClash) -> Column:
        if not self._shapes:
            assert self._array is not None
            return self._array
        # Reported only now, so that the samples named do not depend on which chunk came first.
        if ((shapes := self._all_shapes()) != shapes[0]).any():
            raise clash(shapes)
        array = self._allocate((self._rows, *shapes[0].tolist()), self._misfits[0].dtype)
        pieces = [flat(self._misfits[start]) for start in sorted(self._misfits)]
        np.concatenate(pieces, out=array.reshape(-1), casting="no")
        return array

    def _all_shapes(self) -> np.ndarray:
        rank = next(iter(self._shapes.values())).shape[1]
        shapes = np.zeros((self._rows, rank), np.int64)
        if self._array is not None:
            shapes[:] = self._array.shape[1:]
        for start, part in self._shapes.items():
            shapes[start : start + len(part)] = part
        return shapes


class AnyShapeOutput(DenseOutput):
    """Holds a field for steps on the device, which may yet give its rows one shape."""

    def __init__(self, name: str, rows: int, allocate: Allocate) -> None:
        super().__init__(name, rows, allocate, replacing=False)

    def put(self, start: int, chunk: Chunk) -> None:
        super().put(start, chunk)
        if start in self._shapes:
            self._misfits[start] = chunk.arrays(self._name)

    def finish(self, clash: ShapeClash) -> Column:
        if not self._misfits:
            return super().finish(clash)
        pieces, row = [], 0
        for start in sorted({*self._misfits, self._rows}):
            if row < start:
                assert self._array is not None
                pieces.append(self._array[row:start].reshape(-1))
            if start < self._rows:
                pieces.append(flat(self._misfits[start]))
                row = start + len(self._misfits[start])
        data = self._allocate((sum(map(len, pieces)),), pieces[0].dtype)
        return from_flat(np.concatenate(pieces, out=data, casting="no"), self._all_shapes())


class JoinedOutput:
    """Holds lists and ragged arrays, whose place is not known until every chunk is done."""

    def __init__(self, name: str, rows: int, allocate: Allocate) -> None:
        self._name = name
        self._rows = rows
        self._allocate = allocate
        self._pieces: dict[int, Any] = {}
        self._whole: Ragged | None = None  # From a chunk that had all the rows.

    def put(self, start: int, chunk: Chunk) -> None:
        column, self._whole = chunk.columns[self._name], None
        if not isinstance(column, Deferred):
            self._pieces[start] = column
            return
        chunk.stopwatch.lap("transform")
        with BlameField(self._name):
            if len(chunk) == self._rows:
                self._whole = self._joined([column])
            else:
                self._pieces[start] = column.prepared()
        chunk.stopwatch.lap(column.stage)

    def finish(self, clash: ShapeClash) -> Column:
        if self._whole is not None:
            return self._whole
        pieces = [self._pieces[start] for start in sorted(self._pieces)]
        if isinstance(pieces[0], list):
            return [value for piece in pieces for value in piece]
        return self._joined(pieces)

    def _joined(self, pieces: Sequence[Arrays | Deferred]) -> Ragged:
        each = [shapes_of(piece) for piece in pieces]
        shapes, lengths = np.concatenate(each), [int(own.prod(axis=1).sum()) for own in each]
        try:
            data, start = self._allocate((sum(lengths),), pieces[0].dtype), 0
            for piece, length in zip(pieces, lengths, strict=True):
                if isinstance(piece, Deferred):
                    piece.write(data[start : start + length])
                else:
                    np.copyto(data[start : start + length], flat(piece), casting="no")
                start += length
        except MemoryError as error:
            raise blame_largest(shapes, error) from error
        return Ragged(data, shapes)
