"""A sample's instance masks as run lengths, which take hundreds of times less room than pixels.

After the header come little-endian uint32 lengths of alternating runs of 0 and 1, starting with
0. They go down each column, as COCO's do, and through one mask after another.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import BadValueError, map_rows
from ..._base.limits import check_pixels
from ..._data.chains import Chain, Link
from ..._data.columns import Deferred, starts_of
from ..._data.fields import Field, Mask
from ..._data.moved_masks import MovedMasks
from ..._native import address, lib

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


class MaskRuns(MovedMasks):
    """Masks that are drawn only once they have been moved, and some of them dropped."""

    stage = "decode"

    def __init__(self, files: Sequence[bytes], dtype: Any) -> None:
        self.files = files
        shapes, lengths = zip(*map_rows(parse_runs, files), strict=True)
        super().__init__(np.array(shapes, np.int64), dtype)
        self._runs = np.array([(address(each), len(each)) for each in lengths], np.int64)
        self._stored_shapes = self._shapes
        self._kept = np.ones(self._shapes[:, 0].sum(), bool)

    def _keep(self, keep: np.ndarray) -> None:
        self._kept = self._kept.copy()
        self._kept[self._kept.nonzero()] = keep

    def chain(self) -> Chain:
        moves, fill = self._moves_and_fill()
        kept = address(self._kept) + starts_of(self._stored_shapes[:, 0])
        settings = np.hstack([self._runs, kept[:, None], self._stored_shapes, moves])
        constants = fill + np.ones(1, self._dtype).tobytes()
        arguments = np.ascontiguousarray(settings), constants, self._shapes, self._dtype
        return Chain.starting(Link(lib.fastio_mask_runs_kernel, *arguments, owners=self))

    def prepared(self) -> Deferred:
        """Nothing can fail any more, and drawing costs less than a copy."""
        return self
