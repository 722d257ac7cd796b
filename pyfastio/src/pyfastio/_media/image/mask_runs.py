"""A sample's instance masks as run lengths, which take hundreds of times less room than pixels.

After the header come little-endian uint32 lengths of alternating runs of 0 and 1, starting with
0. They go down each column, as COCO's do, and through one mask after another.
"""

import copy
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, map_rows
from ..._base.limits import check_pixels
from ..._data.columns import Deferred, starts_of
from ..._data.fields import Field, Mask
from ..._data.move_pixels import nearest
from ..._data.moves import Crop, Flip, Move, Resize, Sizes, sizes_after

_MAGIC = b"\x89RLE"
_HEADER = struct.Struct("<4sIII")  # magic, masks, height, width
_LENGTH = np.dtype("<u4")
_MOST_PIXELS = 1 << 36
_MOST_MASKS = 1 << 20


def holds_runs(field: Field, data: bytes) -> bool:
    return isinstance(field, Mask) and field.per is not None and data.startswith(_MAGIC)


def encode_runs(masks: Sequence[np.ndarray], height: int, width: int) -> bytes:
    """`masks` holds each mask's run lengths."""
    pieces = [_HEADER.pack(_MAGIC, len(masks), height, width)]
    for lengths in masks:
        # An even number of runs, so that the next mask starts with 0 again.
        pieces += [lengths.astype(_LENGTH).tobytes(), bytes(len(lengths) % 2 * _LENGTH.itemsize)]
    return b"".join(pieces)


def parse_runs(data: bytes) -> tuple[tuple[int, int, int], np.ndarray]:
    if len(data) < _HEADER.size or len(data) % _LENGTH.itemsize:
        raise BadValueError("the run-length masks are cut short")
    _, count, height, width = _HEADER.unpack_from(data)
    lengths = np.frombuffer(data, _LENGTH, offset=_HEADER.size)
    if count > _MOST_MASKS or not 0 < max(count, 1) * height * width <= _MOST_PIXELS:
        raise BadValueError(f"{count} masks of {height}x{width} are impossible")
    check_pixels(height, width, "mask")
    if lengths.sum(dtype=np.uint64) != count * height * width:
        raise BadValueError(f"the run lengths do not add up to {count} masks of {height}x{width}")
    return (count, height, width), lengths


class MaskRuns(Deferred):
    """Masks with pending moves, each of which only picks among the rows and columns."""

    stage = "decode"

    def __init__(self, files: Sequence[bytes], dtype: Any) -> None:
        self._samples = map_rows(parse_runs, files)
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        counts, *sides = np.array([shape for shape, _ in self._samples], np.int64).T
        self._kept = [np.arange(count) for count in counts]
        self._sizes = Sizes(*sides)
        self._moves: tuple[Move, ...] = ()

    @property
    def shapes(self) -> np.ndarray:
        return np.stack([[len(kept) for kept in self._kept], *self._sizes], axis=1)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def moved(self, move: Move) -> "MaskRuns | None":
        inside = isinstance(move, Crop) and not move.outside(self._sizes).any()
        if not inside and not isinstance(move, Resize | Flip):
            return None
        moved = copy.copy(self)
        moved._moves, moved._sizes = (*self._moves, move), sizes_after(move, self._sizes)
        return moved

    def keeping(self, keep: np.ndarray) -> "MaskRuns":
        """This column with fewer masks. `keep` has a boolean for every mask of the chunk."""
        fewer, parts = copy.copy(self), np.split(keep, self.shapes[:-1, 0].cumsum())
        fewer._kept = [kept[part] for kept, part in zip(self._kept, parts, strict=True)]
        return fewer

    def _picked(self, row: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        ys, xs = np.arange(height), np.arange(width)
        for move in self._moves:
            if isinstance(move, Crop):
                ys = ys[move.top[row] :][: move.height[row]]
                xs = xs[move.left[row] :][: move.width[row]]
            elif isinstance(move, Flip):
                ys, xs = ys[:: -1 if move.y[row] else 1], xs[:: -1 if move.x[row] else 1]
            else:
                ys, xs = nearest(ys, move.height[row]), nearest(xs, move.width[row])
        return ys, xs

    def _columns(self, row: int) -> np.ndarray:
        """A sample's moved masks, as `(masks, width, height)`."""
        (count, height, width), lengths = self._samples[row]
        ys, xs = self._picked(row, height, width)
        step = 1 if ys[0] <= ys[-1] else -1
        # Rows are picked by moving the runs' ends, which are far fewer than the pixels.
        column, y = np.divmod(lengths.cumsum(dtype=np.int64), height)
        ends = column * len(ys) + ys[::step].searchsorted(y)
        values = (np.arange(len(ends)) & 1).astype(np.uint8)
        columns = values.repeat(np.diff(ends, prepend=0)).reshape(count * width, len(ys))
        picked: np.ndarray = columns.take(self._kept[row][:, None] * width + xs, axis=0)
        return picked[:, :, ::step]

    def write(self, out: np.ndarray) -> None:
        shapes, out = self.shapes, out.reshape(-1)
        sizes = shapes.prod(axis=1)
        for row, start in enumerate(starts_of(sizes)):
            masks = out[start : start + sizes[row]].reshape(shapes[row])
            masks[...] = self._columns(row).swapaxes(1, 2)
