"""Fitting a whole picture into a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio._ops import Chunk, Crop, Draws, Move, Reach, Sizes, sizes_after

from .._shared.settings import On, filter_name, height_and_width
from .base import GeometricOp
from .padding import _Window
from .random_sizes import whole_sizes
from .resampling import resize_to


class Letterbox(_Window):
    """Resize to just fit inside `size`, keeping the aspect ratio, and pad both sides evenly.

    The sizes are YOLO's. With `r = min(size[0] / height, size[1] / width)`, a picture becomes
    `round(height * r)` by `round(width * r)`. An odd pixel of padding goes below or to the right.

    Args:
        size: The result's `(height, width)` in pixels, or one number for a square.
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as for `Pad`.
        interpolation: As for `Resize`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.Letterbox(320), T.Normalize(0, 1)]
    """

    _reach = Reach.SHIFTS

    def __init__(
        self,
        size: int | Sequence[int],
        fill: Any = 114,
        *,
        interpolation: Any = "bilinear",
        on: On = None,
    ) -> None:
        self.size = height_and_width(size)
        super().__init__(fill, "constant", on)
        self.interpolation = filter_name(interpolation, random=True)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        sides = [np.full(len(sizes.height), float(side)) for side in height_and_width(self.size)]
        frame = whole_sizes(self._title, sides, sizes)
        factor = np.divide(frame, sizes).min(axis=0)
        fitted = np.rint(np.multiply(sizes, factor)).astype(np.int64).clip(1)
        top, left = (frame - fitted) // 2
        return [resize_to(Sizes(*fitted), self.interpolation, draws), Crop(-top, -left, *frame)]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        chunk.frugal = True
        for members, sizes, (resize, crop) in parameters:
            GeometricOp._apply(self, chunk, members, [(members, sizes, [resize])])
            super()._apply(chunk, members, [(members, sizes_after(resize, sizes), [crop])])
