"""Placing a picture on a larger canvas."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Crop, Draws, Move, Reach, Sizes

from .._shared.settings import On, interval, probability
from .padding import _Window
from .random_sizes import float32_between, whole_sizes


class RandomZoomOut(_Window):
    """With probability `p`, put the picture at a random place on a larger canvas, as SSD does.

    Args:
        fill: The value of new pixels in images: a number or one per channel, on the image's current
            scale. Masks get 0. A dict sets it by field name or kind, as for `Pad`.
        side_range: The range `(low, high)` of the canvas's sides, as a multiple of the picture's.
        p: The probability that a sample gets a canvas.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomZoomOut(fill=(123, 117, 104)), T.RandomResizedCrop(300)]
    """

    _reach = Reach.SHIFTS

    def __init__(
        self,
        fill: Any = 0,
        side_range: Sequence[float] = (1.0, 4.0),
        p: float = 0.5,
        *,
        on: On = None,
    ) -> None:
        super().__init__(fill, "constant", on)
        self.side_range, self.p = side_range, probability(p)
        self.side_range = self._multiples()

    def _multiples(self) -> tuple[float, float]:
        if (ends := interval("side_range", self.side_range))[0] < 1:
            raise UsageError(f"side_range must be from 1 up, not {self.side_range!r}")
        return ends

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        chance, zoom, *place = draws.uniforms(0, 4)
        zoomed = np.array(sizes, np.float32) * float32_between(zoom, self._multiples())
        canvas = whole_sizes(self._title, np.where(chance < self.p, zoomed, sizes), sizes)
        top, left = (np.subtract(canvas, sizes) * np.array(place)).astype(np.int64)
        return [Crop(-top, -left, *canvas)]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        chunk.frugal = True
        super()._apply(chunk, names, parameters)
