"""Fixed, centred and random crops."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Crop as CropMove
from pyfastio._ops import Draws, Move, Sizes, integer

from .._shared.settings import On, filter_name, height_and_width, interval
from .base import GeometricOp
from .pairs import Grid
from .resampling import resize_to


class Crop(GeometricOp):
    """Cut out a fixed rectangle. What lies outside the image becomes zeros.

    Args:
        top: The rectangle's first row, which may be negative.
        left: Its first column, which may be negative.
        height: Its height, in pixels.
        width: Its width, in pixels.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.Crop(top=10, left=20, height=100, width=150)]
    """

    _decoder_move = "crop"
    _follows_scales = True

    def __init__(self, top: int, left: int, height: int, width: int, *, on: On = None) -> None:
        super().__init__(on=on)
        self.top, self.left = integer("top", top), integer("left", left)
        self.height, self.width = integer("height", height, 1), integer("width", width, 1)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        rectangle = self.top, self.left, self.height, self.width
        return [CropMove(*(np.full_like(sizes.height, value) for value in rectangle))]


def centred(length: np.ndarray, wanted: int | np.ndarray) -> np.ndarray:
    # As torchvision does: halves round to even, and odd padding leans to the far side.
    margin = length - wanted
    return np.where(margin < 0, -(-margin // 2), np.rint(margin / 2).astype(np.int64))


class CenterCrop(GeometricOp):
    """Cut out the middle of the image, padded with zeros if the image is smaller.

    Args:
        size: The result's `(height, width)` in pixels, or one number for a square.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.Resize(256), T.CenterCrop(224)]
    """

    _decoder_move = "crop"
    _follows_scales = True

    def __init__(self, size: int | Sequence[int], *, on: On = None) -> None:
        super().__init__(on=on)
        self.size = height_and_width(size)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        return self._moves_on_grid(sizes, draws, 1)

    def _moves_on_grid(self, sizes: Sizes, draws: Draws, grid: Grid) -> Sequence[Move]:
        height, width = height_and_width(self.size)
        top = centred(sizes.height // grid, height // grid) * grid
        left = centred(sizes.width // grid, width // grid) * grid
        return [CropMove(top, left, *sizes.all_of(height, width))]


class RandomResizedCrop(GeometricOp):
    """Cut out a rectangle of random area and aspect ratio, and resize it to `size`.

    The pixels are within one level of Pillow's `crop().resize()`. If ten random rectangles do not
    fit, it takes the largest centred one whose ratio is allowed.

    Args:
        size: The result's `(height, width)` in pixels, or one number for a square.
        scale: The range `(low, high)` of the rectangle's area, as a share of the image's.
        ratio: The range `(low, high)` of its width divided by its height.
        interpolation: `"bilinear"`, `"bicubic"`, `"lanczos"` or `"nearest"`, or torchvision's or
            Pillow's constant for one. Nearest is torchvision's `NEAREST_EXACT`, and masks always
            use it. `"random"` is timm's: bilinear or bicubic, evenly, for each sample.
        antialias: Only there to match torchvision. Every filter but nearest is always
            antialiased, and `False` is an error with those.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    """

    _decoder_move = "resize"
    _follows_scales = True

    def __init__(
        self,
        size: int | Sequence[int],
        scale: tuple[float, float] = (0.08, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        interpolation: Any = "bilinear",
        antialias: bool = True,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.size = height_and_width(size)
        self.scale, self.ratio = interval("scale", scale), interval("ratio", ratio)
        if self.scale[0] < 0 or self.ratio[0] <= 0:
            raise UsageError(f"scale and ratio must be positive, not {scale} and {ratio}")
        self.interpolation = filter_name(interpolation, antialias, random=True)

    def _fallback(self, sizes: Sizes) -> CropMove:
        """The largest centred crop whose aspect ratio is allowed."""
        height = np.clip(np.rint(sizes.width / self.ratio[0]).astype(np.int64), 1, sizes.height)
        width = np.clip(np.rint(sizes.height * self.ratio[1]).astype(np.int64), 1, sizes.width)
        return CropMove((sizes.height - height) // 2, (sizes.width - width) // 2, height, width)

    def _crop(self, sizes: Sizes, draws: Draws) -> CropMove:
        boxes = draws.rectangles(sizes, self.scale, [*map(math.log, self.ratio)], first=2)
        if not (heights := boxes[2]).all():
            boxes = np.where(heights, boxes, self._fallback(sizes))
        return CropMove(*boxes)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        after = sizes.all_of(*height_and_width(self.size))
        return [self._crop(sizes, draws), resize_to(after, self.interpolation, draws)]

    def _moves_on_grid(self, sizes: Sizes, draws: Draws, grid: Grid) -> Sequence[Move]:
        crop, resize = self._moves(Sizes(sizes.height // grid, sizes.width // grid), draws)
        assert isinstance(crop, CropMove)
        return [CropMove(*(length * grid for length in crop)), resize]
