"""Kernels that wait, so that one call can take each row through all of them."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._native import call_rows, ffi, lib, pointer, struct
from .._system.buffers import scratch
from .._system.sharing import in_pieces
from .columns import Arrays, Computed, Deferred, borders_of, flat, places_in, shapes_of

KERNEL_OUT_OF_MEMORY: int = lib.FASTIO_ERROR_MEMORY
_NOTHING = np.empty(0, np.uint8)


class Link(NamedTuple):
    """A kernel with its arguments, as `fastio_link` describes them. The arrays are contiguous."""

    kernel: Any  # A `fastio_kernel`, or its address.
    settings: np.ndarray = _NOTHING  # Its first axis is the rows.
    constants: Any = _NOTHING  # Any buffer.
    shapes: np.ndarray | None = None  # The result's. None means that the kernel works in place.
    dtype: np.dtype[Any] = _NOTHING.dtype  # The result's, with `shapes`.
    planar: bool = False
    chosen: np.ndarray | None = None  # The rows that it changes, if not all.
    owners: object = None  # What the settings point into.


class Chainable(Deferred):
    """A column whose work may join a chain. If it cannot, it should `scatter` without a copy."""

    @abstractmethod
    def chain(self) -> "Chain | None":
        """The same values as a chain, or None if they need a call of their own."""


class Chain(Computed, Chainable):
    """A column, and the links that its rows are yet to pass through. It never changes."""

    def __init__(
        self,
        source: Arrays | Deferred | None,
        links: tuple[Link, ...],
        shapes: np.ndarray,
        dtype: np.dtype[Any],
        lap: Callable[[str], None] | None = None,
    ) -> None:
        """`lap` is told the stage of a deferred source, once that is written."""
        super().__init__(shapes, dtype)
        self._source, self._links, self._lap = source, links, lap

    @classmethod
    def over(cls, column: Arrays | Deferred, lap: Callable[[str], None] | None = None) -> "Chain":
        if isinstance(column, Chainable) and (chain := column.chain()):
            return chain
        return cls(column, (), shapes_of(column), column.dtype, lap)

    @classmethod
    def starting(cls, link: Link) -> "Chain":
        """A chain whose first kernel makes rows from its settings alone."""
        assert link.shapes is not None
        return cls(None, (link,), link.shapes, link.dtype)

    def chain(self) -> "Chain":
        return self

    def then(self, link: Link) -> "Chain":
        """One link more. If it has `chosen`, it must keep the shapes and the dtype."""
        links = (*self._links, link)
        if link.shapes is None:
            return Chain(self._source, links, self._shapes, self._dtype, self._lap)
        return Chain(self._source, links, link.shapes, link.dtype, self._lap)

    def or_longer(self, longer: "Chain", chosen: np.ndarray) -> "Chain":
        """The `chosen` rows of a chain that continues this one, and the other rows of this."""
        assert longer._source is self._source and longer._dtype == self._dtype
        added = [
            link._replace(chosen=chosen if link.chosen is None else chosen & link.chosen)
            for link in longer._links[len(self._links) :]
        ]
        shapes = self._shapes
        if longer._shapes is not shapes:
            shapes = np.where(chosen[:, None], longer._shapes, shapes)
        return Chain(self._source, (*self._links, *added), shapes, self._dtype, self._lap)

    def write(self, out: np.ndarray) -> None:
        self.scatter(places_in(out, self._shapes))

    def scatter(self, dests: np.ndarray) -> None:
        source, rows = self._source, len(self._shapes)
        shapes = self._shapes if source is None else shapes_of(source)
        # A source of nothing has no bytes, and so may be said to lie anywhere.
        item_size = 0 if source is None else source.dtype.itemsize
        members = [_members(link, rows) for link in self._links]
        layouts = _layout(shapes, item_size), _layout(self._shapes, self._dtype.itemsize)
        sources, _owner = self._placed(shapes, dests)
        places = (pointer(np.ascontiguousarray(each), "int64_t") for each in (sources, dests))
        links = ffi.new("fastio_link[]", members)
        chain = struct("fastio_chain", *places, *layouts, links, len(links))
        run = partial(call_rows, lib.fastio_chain_run, chain)
        in_pieces(rows, lambda start, stop: run(start, stop - start))

    def _placed(self, shapes: np.ndarray, dests: np.ndarray) -> tuple[np.ndarray, object]:
        """The address of each of the source's rows, and what holds them."""
        if (source := self._source) is None:
            return dests, None
        if not isinstance(source, Deferred):
            data = np.ascontiguousarray(flat(source))
            return places_in(data, shapes), data
        if isinstance(source, Chainable) and self._has_room_for(shapes, source.dtype):
            # Each row waits in its own place, so that the chunk needs no more memory.
            source.scatter(dests)
            places, owner = dests, None
        else:
            owner = scratch(int(borders_of(shapes)[-1]), source.dtype)
            source.write(owner)
            places = places_in(owner, shapes)
        if self._lap:
            self._lap(source.stage)
        return places, owner

    def _has_room_for(self, shapes: np.ndarray, dtype: np.dtype[Any]) -> bool:
        growth = self._dtype.itemsize // dtype.itemsize
        return bool(growth and (shapes.prod(axis=1) <= self._shapes.prod(axis=1) * growth).all())


def _layout(shapes: np.ndarray | None, item_size: int) -> tuple[Any, ...]:
    if shapes is None:
        return ()
    assert shapes.dtype == np.int64
    return pointer(np.ascontiguousarray(shapes), "int64_t"), shapes.shape[1], item_size


def _members(link: Link, rows: int) -> tuple[Any, ...]:
    """A `fastio_link`'s members, which must outlive the struct."""
    constants = ffi.from_buffer(link.constants)
    return (
        ffi.cast("fastio_kernel", link.kernel),
        ffi.from_buffer(link.settings),
        link.settings.nbytes // rows,
        constants,
        len(constants),
        ffi.NULL if link.chosen is None else ffi.from_buffer(link.chosen),
        link.planar,
        _layout(link.shapes, link.dtype.itemsize),
    )


class Unfinished(Chainable):
    """A chain and one link more, which is made late so that further steps can join it."""

    stage = "transform"

    @abstractmethod
    def chain(self) -> Chain: ...

    def write(self, out: np.ndarray) -> None:
        self.chain().write(out)

    def scatter(self, dests: np.ndarray) -> None:
        self.chain().scatter(dests)
