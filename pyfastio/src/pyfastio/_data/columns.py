"""Columns: one field's values for all the rows of a chunk."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from .._base.errors import RowError, out_of_memory
from .._native import address, brief, lib
from .._system.buffers import scratch
from .contents import Contents
from .ragged import Ragged

_lay_out = brief(lib.fastio_lay_out)


class Deferred(ABC):
    """Arrays whose shapes are known, but that are read or computed only once they have a place.

    Operations can narrow the work first, and the last step writes straight into the batch.
    """

    stage = "read"  # where stats() counts the work

    @property
    @abstractmethod
    def shapes(self) -> np.ndarray:
        """Each sample's shape, as `(rows, rank)` int64."""

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @abstractmethod
    def write(self, out: np.ndarray) -> None:
        """Fill a contiguous array with the samples, back to back."""

    def scatter(self, dests: np.ndarray) -> None:
        """Write each sample to its address in `dests`. Override this to save a copy."""
        scatter(resolve(self), dests)

    def prepared(self) -> "Arrays | Deferred":
        """The same values, with no work left that could fail or that costs more than a copy."""
        return resolve(self)

    def gathered(self, pieces: Sequence[tuple[Any, np.ndarray]], order: np.ndarray) -> Self | None:
        """Rows of several columns, of which this is the first, as one that is still deferred.

        `pieces` pairs each column with its rows, and `order` rearranges all of those. The result is
        None if the work must be done first.
        """
        return None


class Computed(Deferred):
    """What operations will compute, in shapes and a dtype that are given."""

    stage = "transform"

    def __init__(self, shapes: np.ndarray, dtype: np.dtype[Any]) -> None:
        self._shapes, self._dtype = shapes, dtype

    @property
    def shapes(self) -> np.ndarray:
        return self._shapes.copy()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype


# An ndarray has one row per sample. A list holds text, bytes or JSON values.
Arrays: TypeAlias = np.ndarray | Ragged
Column: TypeAlias = np.ndarray | Ragged | Deferred | list[Any]


def shapes_of(column: Arrays | Deferred) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return np.full((len(column), column.ndim - 1), column.shape[1:], np.int64)
    return column.shapes


def common_shape(column: Arrays | Deferred) -> tuple[int, ...] | None:
    """The shape that every sample has, if there is one."""
    if isinstance(column, np.ndarray):
        return column.shape[1:]
    shapes = column.shapes
    return tuple(shapes[0].tolist()) if _all_alike(shapes) else None


def _all_alike(shapes: np.ndarray) -> bool:
    """As bytes, which is several times quicker than numpy's comparison, and keeps the GIL."""
    return bool(shapes.tobytes() == shapes[0].tobytes() * len(shapes))


def flat(column: Arrays) -> np.ndarray:
    """The samples back to back: a view, unless the column is strided."""
    return column.reshape(-1) if isinstance(column, np.ndarray) else np.asarray(column._data)


def from_flat(data: np.ndarray, shapes: np.ndarray) -> Arrays:
    if _all_alike(shapes):
        return data.reshape(len(shapes), *shapes[0].tolist())
    return Ragged(data, shapes)


def blame_largest(shapes: np.ndarray, error: MemoryError) -> RowError:
    """The error for work on rows of these shapes, for all of which together memory ran out."""
    row = int(shapes.prod(axis=1).argmax())
    work = f"its shape {tuple(shapes[row].tolist())}, and any samples that are made with it"
    return out_of_memory(row, error, work)


def from_samples(samples: Sequence[np.ndarray]) -> Arrays:
    try:
        if len({sample.shape for sample in samples}) == 1:
            return np.array(samples)
        return Ragged._from_arrays(samples)
    except MemoryError as error:
        raise blame_largest(np.array([each.shape for each in samples]), error) from error


def resolve(column: Arrays | Deferred) -> Arrays:
    if not isinstance(column, Deferred):
        return column
    shapes = column.shapes
    try:
        data = scratch(int(borders_of(shapes)[-1]), column.dtype)
        column.write(data)
    except MemoryError as error:
        raise blame_largest(shapes, error) from error
    return from_flat(data, shapes)


def scatter(column: Arrays | Deferred, dests: np.ndarray) -> None:
    """Put each sample at its address in `dests`, in one native call for all."""
    if isinstance(column, Deferred):
        return column.scatter(dests)
    data = np.ascontiguousarray(flat(column))
    sizes = shapes_of(column).prod(axis=1) * data.itemsize
    assert sizes.sum() == data.nbytes
    Contents(address(data) + starts_of(sizes), sizes, [data]).copy_to(dests)


def borders_of(shapes: np.ndarray, item_size: int = 1, start: int = 0) -> np.ndarray:
    """Where each sample begins if they lie back to back from `start`, and where the last ends."""
    shapes, borders = np.ascontiguousarray(shapes, np.int64), np.empty(len(shapes) + 1, np.int64)
    _lay_out(address(shapes), *shapes.shape, item_size, start, address(borders))
    return borders


def places_in(data: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The address of each of the samples that fill a contiguous array."""
    borders = borders_of(shapes, data.itemsize, start := address(data))
    assert borders[-1] == start + data.nbytes
    return borders[:-1]


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of several back-to-back pieces starts."""
    starts: np.ndarray = sizes.cumsum() - sizes
    return starts
