"""Parts of arrays that have not been read yet, so that only those parts need be."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._native import address, lib, pointer, struct
from .columns import Deferred, starts_of


class Copies(NamedTuple):
    """One strided copy per row, as `fastio_regions` describes them."""

    offsets: np.ndarray
    dests: np.ndarray
    axes: np.ndarray  # (rows, rank, 3): length, step in the source, step in the destination
    item_size: int

    def of(self, rows: np.ndarray | slice) -> "Copies":
        return Copies(self.offsets[rows], self.dests[rows], self.axes[rows], self.item_size)

    def shifted(self, by: np.ndarray | int) -> "Copies":
        return self._replace(offsets=self.offsets + by)

    def native(self) -> Any:
        arrays = [np.ascontiguousarray(array, np.int64) for array in self[:3]]
        tables = map(pointer, arrays, ("int64_t", "int64_t", "fastio_axis"))
        return struct("fastio_regions", *self.axes.shape[:2], self.item_size, *tables)


def steps_of(shapes: np.ndarray, item_size: int) -> np.ndarray:
    """The strides of C-ordered arrays."""
    steps = np.full(shapes.shape, item_size, np.int64)
    steps[:, :-1] *= shapes[:, :0:-1].cumprod(axis=1)[:, ::-1]
    return steps


def from_memory(addresses: np.ndarray, owner: object) -> Callable[[Copies], None]:
    """Does copies whose offsets count from `addresses`, which `owner` keeps valid."""

    def fetch(copies: Copies, _: object = owner) -> None:
        lib.fastio_copy_regions(copies.shifted(addresses).native())

    return fetch


class Addressable(Deferred):
    """Arrays of which a part can be had for less than the whole."""

    @abstractmethod
    def regions(self) -> "Regions": ...


class _Padding(NamedTuple):
    before: np.ndarray
    shapes: np.ndarray  # of the results
    fill: np.ndarray  # one element


@dataclass(frozen=True, eq=False)
class Regions(Addressable):
    """A strided view of a stored array for each row, perhaps with padding around it."""

    fetch: Callable[[Copies], None]  # raises RowError
    item: np.dtype[Any]
    offsets: np.ndarray  # of each view's first element, in bytes
    lengths: np.ndarray  # (rows, rank)
    steps: np.ndarray  # (rows, rank), in bytes
    swapped: np.ndarray | None = None  # the rows that are stored in the other byte order
    padding: _Padding | None = None
    stage: str = "read"

    @classmethod
    def whole(
        cls, fetch: Callable[[Copies], None], item: np.dtype[Any], shapes: np.ndarray, **more: Any
    ) -> "Regions":
        offsets = np.zeros(len(shapes), np.int64)
        return cls(fetch, item, offsets, shapes, steps_of(shapes, item.itemsize), **more)

    def regions(self) -> "Regions":
        return self

    @property
    def shapes(self) -> np.ndarray:
        return (self.padding.shapes if self.padding else self.lengths).copy()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.item

    def cropped(self, start: np.ndarray, shapes: np.ndarray, fill: np.ndarray) -> "Regions | None":
        """Whatever lies outside the arrays becomes `fill`. None if that would take two fills."""
        if self.padding:
            outside = ((start < 0) | (start + shapes > self.padding.shapes)).any()
            if outside and fill.tobytes() != self.padding.fill.tobytes():
                return None
            start, fill = start - self.padding.before, self.padding.fill
        first = np.clip(start, 0, self.lengths)
        lengths = np.clip(start + shapes, first, self.lengths) - first
        padding = _Padding(first - start, shapes, fill) if (lengths != shapes).any() else None
        offsets = self.offsets + (first * self.steps).sum(axis=1)
        return dataclasses.replace(self, offsets=offsets, lengths=lengths, padding=padding)

    def flipped(self, axes: np.ndarray) -> "Regions":
        """`axes` is `(rows, rank)` booleans."""
        if padding := self.padding:
            after = padding.shapes - padding.before - self.lengths
            padding = padding._replace(before=np.where(axes, after, padding.before))
        offsets = self.offsets + ((self.lengths - 1) * self.steps * axes).sum(axis=1)
        steps = np.where(axes, -self.steps, self.steps)
        return dataclasses.replace(self, offsets=offsets, steps=steps, padding=padding)

    def transposed(self, axes: Sequence[int]) -> "Regions":
        order = list(axes)
        if padding := self.padding:
            padding = _Padding(padding.before[:, order], padding.shapes[:, order], padding.fill)
        lengths, steps = self.lengths[:, order], self.steps[:, order]
        return dataclasses.replace(self, lengths=lengths, steps=steps, padding=padding)

    def element(self, places: np.ndarray | int) -> "Regions":
        """One entry of each first axis, which it lies within. Padded arrays need a second axis."""
        rest, lengths = self.transposed(range(1, self.lengths.shape[1])), self.lengths[:, 1:]
        if self.padding:
            places = places - self.padding.before[:, 0]
            lengths = lengths * ((places >= 0) & (places < self.lengths[:, 0]))[:, None]
        offsets = self.offsets + places * self.steps[:, 0]
        return dataclasses.replace(rest, offsets=offsets, lengths=lengths)

    def _swap(self, data: np.ndarray, sizes: np.ndarray) -> None:
        if self.swapped is None:
            return
        if self.swapped.all():
            data.byteswap(inplace=True)
        else:
            np.copyto(data, data.byteswap(), where=self.swapped.repeat(sizes))

    def _copy_to(self, dests: np.ndarray) -> None:
        """Copy what lies inside the arrays to samples at these addresses."""
        shapes, item_size = self.shapes, self.item.itemsize
        axes = np.empty((*shapes.shape, 3), np.int64)
        axes[..., 0], axes[..., 1] = self.lengths, self.steps
        axes[..., 2] = steps_of(shapes, item_size)
        if self.padding:
            dests = dests + (self.padding.before * axes[..., 2]).sum(axis=1)
        self.fetch(Copies(self.offsets, dests, axes, item_size))

    def write(self, out: np.ndarray) -> None:
        data, sizes = out.reshape(-1), self.shapes.prod(axis=1)
        assert sizes.sum() * self.item.itemsize == out.nbytes
        if self.padding:
            data[:] = self.padding.fill
            self._swap(data, sizes)  # since it is swapped back with the rest
        self._copy_to(address(out) + starts_of(sizes) * self.item.itemsize)
        self._swap(data, sizes)

    def scatter(self, dests: np.ndarray) -> None:
        if self.padding or self.swapped is not None:
            return super().scatter(dests)
        self._copy_to(dests)
