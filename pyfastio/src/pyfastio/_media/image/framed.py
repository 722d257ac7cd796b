"""uint8 images with margins of one colour, of which only the part that shows is ever made."""

import copy
from typing import Any

import numpy as np

from ..._data.chains import Chain, Link, Unfinished
from ..._data.moves import Crop, Flip, Move, Resize, Scale, Sizes
from ..._native import ffi, lib, simd_level
from .chained import ChainedImages
from .column import Images, can_follow, store_options


def _overlap(one: Crop, other: Crop) -> Crop:
    """It lies inside `one`, even if it is empty."""
    bottom, right = one.top + one.height, one.left + one.width
    top, left = other.top.clip(one.top, bottom), other.left.clip(one.left, right)
    height = (other.top + other.height).clip(top, bottom) - top
    return Crop(top, left, height, (other.left + other.width).clip(left, right) - left)


class FramedImages(Unfinished):
    """As with `Images`, each step gives a new object, or None if it cannot join the others."""

    _scale: Scale | None = None

    def __init__(self, pictures: Images | ChainedImages, fill: bytes) -> None:
        """`fill` is one pixel. There are no margins until a crop reaches outside."""
        self._pictures, self._fill, self.stage = pictures, fill, pictures.stage
        height, width, _ = pictures.shapes.T
        self._sizes, origin = Sizes(height, width), np.zeros_like(height)
        # Both are measured in the pictures. What a crop has cut off stays off in a larger frame.
        self._frame = self._shown = Crop(origin, origin, height, width)

    @property
    def shapes(self) -> np.ndarray:
        *_, height, width = self._frame
        channels, planar = np.full_like(height, len(self._fill)), self._scale and self._scale.planar
        return np.stack([channels, height, width] if planar else [height, width, channels], axis=1)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._scale.dtype if self._scale else "uint8")

    def moved(self, move: Move, fill: bytes | None = None) -> "FramedImages | None":
        """A crop that reaches outside needs the same `fill`, and must come before any scale."""
        if isinstance(move, Resize):
            return None
        moved, frame = copy.copy(self), self._frame
        if isinstance(move, Flip):
            moved._pictures = self._moved_pictures(move)
            moved._frame = frame.mirrored(move, self._sizes)
            moved._shown = self._shown.mirrored(move, self._sizes)
            return moved
        if move.outside(Sizes(frame.height, frame.width)).any():
            if self._scale or fill != self._fill:
                return None
        moved._frame = move._replace(top=frame.top + move.top, left=frame.left + move.left)
        moved._shown = _overlap(self._shown, moved._frame)
        return moved

    def _moved_pictures(self, move: Crop | Flip) -> Images | ChainedImages:
        pictures = self._pictures.moved(move)
        assert pictures is not None  # Flips, and crops that stay inside, can follow any move.
        return pictures

    def scaled(self, scale: Scale) -> "FramedImages | None":
        if not can_follow(self._scale, scale):
            return None
        scaled = copy.copy(self)
        scaled._scale = scale
        return scaled

    def _visible(self) -> Images | ChainedImages:
        """What shows of each picture, or one pixel if nothing does."""
        top, left, height, width = self._shown
        top, left = np.minimum([top, left], np.subtract(self._sizes, 1))
        return self._moved_pictures(Crop(top, left, height.clip(1), width.clip(1)))

    def _link(self) -> Link:
        frame, shown = self._frame, self._shown
        place = np.array([shown.top - frame.top, shown.left - frame.left, *shown[2:]])
        place[:, (shown.height == 0) | (shown.width == 0)] = 0
        margins = np.stack([frame.height, frame.width, *place], axis=1, dtype=np.int64)
        options = store_options(self._scale)
        options.simd, options.channels = simd_level(), len(self._fill)
        constants = ffi.buffer(options)[:] + self._fill
        return Link(lib.fastio_margins_kernel, margins, constants, self.shapes, self.dtype)

    def chain(self) -> Chain:
        visible = self._visible()
        if isinstance(visible, Images) and not visible.may_be_declined:
            # Each picture is then still in the cache as it gets its margins.
            return Chain.starting(visible.link()).then(self._link())
        return Chain.over(visible).then(self._link())
