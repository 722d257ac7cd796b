"""timm's own resize and crop, with its names. Only `timm_pipeline` makes them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio._ops import Crop, Draws, Move, Reach, Sizes

from .._shared.settings import between, filter_name, height_and_width
from .base import GeometricOp
from .crops import centred
from .padding import _Window
from .random_sizes import whole_sizes
from .resampling import resize_to

_CHANCE = 0.5  # Of a random zoom, and of a random stretch.


class ResizeKeepRatio(GeometricOp):
    """Resize so that the image just covers `size`, or with `longest` just fits into it.

    `scale` and `ratio` are the ranges of a random zoom and a random stretch.
    """

    _decoder_move = "resize"
    _reach = Reach.SCALES

    def __init__(
        self,
        size: Sequence[int],
        interpolation: Any = "bilinear",
        *,
        longest: bool = False,
        scale: tuple[float, float] | None = None,
        ratio: tuple[float, float] | None = None,
    ) -> None:
        super().__init__()
        self.size = height_and_width(size)
        self.interpolation = filter_name(interpolation, random=True)
        self.longest, self.scale, self.ratio = longest, scale, ratio

    def _factors(self, draws: Draws) -> np.ndarray:
        """What each row's height and width are multiplied by."""
        zooms, area, stretches, aspect = draws.uniforms(0, 4)
        zoom = np.where(zooms < _CHANCE, 1 / np.sqrt(between(area, self.scale or (1, 1))), 1)
        log_ratios = [*map(math.log, self.ratio or (1, 1))]
        stretch = np.where(stretches < _CHANCE, np.exp(between(aspect, log_ratios) / 2), 1)
        return np.stack([zoom / stretch, zoom * stretch])

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        sides = np.stack(sizes)
        excess = sides / np.array(height_and_width(self.size))[:, None]
        shrinking = excess.max(axis=0) if self.longest else excess.min(axis=0)
        after = whole_sizes(self._title, np.rint(sides * self._factors(draws) / shrinking), sizes)
        return [resize_to(after, self.interpolation, draws)]


class CenterCropOrPad(_Window):
    """Cut out the middle of the image, padded as by `Pad` if the image is smaller."""

    def __init__(self, size: Sequence[int], fill: Any = 0, padding_mode: str = "constant") -> None:
        self.size = height_and_width(size)
        super().__init__(fill, padding_mode, None)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        height, width = height_and_width(self.size)
        top, left = centred(sizes.height, height), centred(sizes.width, width)
        return [Crop(top, left, *sizes.all_of(height, width))]
