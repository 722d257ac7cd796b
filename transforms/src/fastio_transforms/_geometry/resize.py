"""Resizing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Draws, Move, Reach, Sizes, integer

from .._shared.settings import On, as_list, filter_name, height_and_width
from .base import GeometricOp
from .resampling import resize_to


class Resize(GeometricOp):
    """Resize to a given height and width, or by the shorter side.

    The pixels are within one level of Pillow's. The width is always resized first. Pillow 13 does
    the height first for some shapes, and there its bicubic and Lanczos pixels can differ by several
    levels at sharp edges.

    Args:
        size: The result's `(height, width)` in pixels. One number is the length of the shorter
            side, and keeps the aspect ratio. With `None`, the longer side becomes `max_size`.
        interpolation: `"bilinear"`, `"bicubic"`, `"lanczos"` or `"nearest"`, or torchvision's or
            Pillow's constant for one. Nearest is torchvision's `NEAREST_EXACT`, and masks always
            use it. `"random"` is timm's: bilinear or bicubic, evenly, for each sample.
        max_size: The most that the longer side may be, which can leave the shorter one below
            `size`. It must exceed `size`, which cannot then be a pair.
        antialias: Only there to match torchvision. Every filter but nearest is always
            antialiased, and `False` is an error with those.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.Resize(256), T.CenterCrop(224)]
    """

    _size_independent = True
    _decoder_move = "resize"
    _reach = Reach.SCALES

    def __init__(
        self,
        size: int | Sequence[int] | None,
        interpolation: Any = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
        *,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.size: int | tuple[int, int] | None = None
        if size is not None:
            sides = height_and_width(size)
            self.size = sides if len(as_list(size)) == 2 else sides[0]
        self.interpolation = filter_name(interpolation, antialias, random=True)
        self.max_size = None if max_size is None else integer("max_size", max_size, 1)
        if self.max_size is None:
            if self.size is None:
                raise UsageError("Resize needs size, max_size or both")
        elif isinstance(self.size, tuple) or self.max_size <= (self.size or 0):
            raise UsageError(f"max_size={max_size} needs a single smaller size, not {size!r}")

    def _target(self, sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
        if len(as_list(self.size)) == 2:
            return sizes.all_of(*height_and_width(self.size))
        short, long = np.minimum(*sizes), np.maximum(*sizes)
        if self.size is not None:
            side = height_and_width(self.size)[0]
            short, long = np.full_like(short, side), side * long // short
        if self.max_size is not None:
            capped = (long > self.max_size) | (self.size is None)
            short = np.where(capped, np.maximum(self.max_size * short // long, 1), short)
            long = np.where(capped, self.max_size, long)
        tall = sizes.width <= sizes.height
        return np.where(tall, long, short), np.where(tall, short, long)

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        return [resize_to(Sizes(*self._target(sizes)), self.interpolation, draws)]
