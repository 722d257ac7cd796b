"""Masks whose moves wait. Each only picks among rows and columns, so one pass makes them all."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from .._native import lib
from .chains import Chain, Link, Unfinished
from .columns import Arrays, Computed, Deferred, resolve, shapes_of
from .move_points import keep_items
from .moves import Crop, Flip, Move, Resize, Sizes, sizes_after


def _picks(move: Move, sizes: Sizes) -> np.ndarray:
    """Each row's two `fastio_pick` structs, as eight numbers."""
    picks = np.zeros((4, 2, len(sizes.height)), np.int64)
    kinds, old_lengths, lengths, starts = picks
    old_lengths[:], lengths[:] = sizes, sizes_after(move, sizes)
    if isinstance(move, Flip):
        kinds[:] = np.where([move.y, move.x], lib.FASTIO_PICK_FLIP, lib.FASTIO_PICK_CROP)
    elif isinstance(move, Resize):
        kinds[:] = lib.FASTIO_PICK_RESIZE
    else:
        kinds[:], starts[:] = lib.FASTIO_PICK_CROP, (move.top, move.left)
    return picks.T.reshape(-1, 8)


class MovedMasks(Computed, Unfinished):
    """Immutable: each step gives a new object."""

    _picks: tuple[np.ndarray, ...] = ()
    _fill: bytes | None = None  # It is settled by the first crop that reaches outside.

    def __init__(self, shapes: np.ndarray, dtype: Any) -> None:
        super().__init__(shapes, np.dtype(dtype))

    @property
    def _sizes(self) -> Sizes:
        return Sizes(self._shapes[:, -2], self._shapes[:, -1])

    def moved(self, move: Move, fill: Any = 0) -> Self | None:
        """None if `move` pads with another value than an earlier one did."""
        moved, sizes = copy.copy(self), self._sizes
        if isinstance(move, Crop) and move.outside(sizes).any():
            moved._fill = np.asarray(fill, self._dtype).tobytes()
            if self._fill not in (None, moved._fill):
                return None
        moved._picks, moved._shapes = (*self._picks, _picks(move, sizes)), self.shapes
        moved._shapes[:, -2], moved._shapes[:, -1] = sizes_after(move, sizes)
        return moved

    def keeping(self, keep: np.ndarray) -> Self:
        """This column with fewer masks. `keep` has a boolean for every mask of the chunk."""
        fewer, rows = copy.copy(self), np.arange(len(self._shapes))
        fewer._shapes = shapes = self.shapes
        shapes[:, 0] = np.bincount(rows.repeat(shapes[:, 0])[keep], minlength=len(rows))
        fewer._keep(keep)
        return fewer

    @abstractmethod
    def _keep(self, keep: np.ndarray) -> None:
        """Leave out masks, in a copy that nobody else has yet."""

    def _moves_and_fill(self) -> tuple[np.ndarray, bytes]:
        """The same, as kernels take them. They need at least one move."""
        unmoved = np.zeros(len(self._shapes), bool)
        picks = self._picks or [_picks(Flip(unmoved, unmoved), self._sizes)]
        return np.hstack(picks), self._fill or bytes(self._dtype.itemsize)


class MaskPixels(MovedMasks):
    """Masks that are arrays, or that will be decoded whole."""

    def __init__(self, source: Arrays | Deferred) -> None:
        super().__init__(shapes_of(source), source.dtype)
        self._source = source
        if isinstance(source, Deferred):
            self.stage = source.stage

    def _keep(self, keep: np.ndarray) -> None:
        self._source = keep_items(resolve(self._source), keep)

    def chain(self) -> Chain:
        moves, fill = self._moves_and_fill()
        arguments = np.ascontiguousarray(moves), fill, self._shapes, self._dtype
        link = Link(lib.fastio_mask_kernel, *arguments, planar=self._shapes.shape[1] == 3)
        return Chain.over(self._source).then(link)


def widened(labels: Chain, dtype: np.dtype[Any]) -> Chain:
    """uint8 values as integers of two bytes or more."""
    return labels.then(Link(lib.fastio_widen_kernel, shapes=labels.shapes, dtype=dtype))
