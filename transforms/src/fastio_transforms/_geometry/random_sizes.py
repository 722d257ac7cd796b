"""Resizing to a random size that keeps the aspect ratio."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, Draws, Move, Reach, RowError, Sizes, integer, limit

from .._shared.settings import On, as_list, filter_name, height_and_width, interval
from .base import GeometricOp
from .resampling import resize_to


def float32_between(uniform: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """`between` in torch's precision, which decides how a side is rounded at a fixed scale."""
    return np.float32(ends[0]) + uniform.astype(np.float32) * np.float32(ends[1] - ends[0])


def whole_sizes(title: str, sides: Any, before: Sizes) -> Sizes:
    """Heights and widths rounded down, to one pixel at least. Absurd ones are refused."""
    height, width = sides = np.floor(np.asarray(sides, np.float64)).clip(1)
    # This is a division so that it cannot overflow. A NaN fails it too.
    fits = height <= np.maximum(limit("pixels"), before.height * before.width) / width
    if not fits.all():
        row = int(fits.argmin())
        raise RowError(
            row,
            f"{title} would make a picture of {height[row]:.12g}x{width[row]:.12g}, over the limit "
            f"of {limit('pixels'):,} pixels; check its arguments, or raise fio.limits(pixels=...)",
        )
    return Sizes(*sides.astype(np.int64))


class _RandomSize(GeometricOp):
    _decoder_move = "resize"
    _reach = Reach.SCALES

    def __init__(self, interpolation: Any, antialias: bool, on: On) -> None:
        super().__init__(on=on)
        self.interpolation = filter_name(interpolation, antialias, random=True)

    def _target(self, sizes: Sizes, uniform: np.ndarray) -> np.ndarray:
        """The heights and widths, before they are rounded down."""
        raise NotImplementedError

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        if (empty := np.minimum(*sizes) < 1).any():
            raise RowError(int(empty.argmax()), f"{self._title} cannot resize an empty picture")
        after = whole_sizes(self._title, self._target(sizes, draws.uniform(0)), sizes)
        return [resize_to(after, self.interpolation, draws)]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        chunk.frugal = True
        super()._apply(chunk, names, parameters)


class ScaleJitter(_RandomSize):
    """Resize to a random multiple of the size that just fits `target_size`: large-scale jitter.

    Args:
        target_size: Two lengths in pixels, or one number for a square. As in torchvision, the
            first limits the width and the second the height.
        scale_range: The range `(low, high)` from which the multiple is drawn evenly.
        interpolation: As for `Resize`.
        antialias: As for `Resize`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.ScaleJitter((256, 256)), T.RandomCrop(256, pad_if_needed=True, fill=114)]
    """

    def __init__(
        self,
        target_size: int | Sequence[int],
        scale_range: tuple[float, float] = (0.1, 2.0),
        interpolation: Any = "bilinear",
        antialias: bool = True,
        *,
        on: On = None,
    ) -> None:
        self.target_size, self.scale_range = target_size, scale_range
        self.target_size, self.scale_range = self._settings()
        super().__init__(interpolation, antialias, on)

    def _settings(self) -> tuple[tuple[int, int], tuple[float, float]]:
        if (scales := interval("scale_range", self.scale_range))[0] <= 0:
            raise UsageError(f"scale_range must be above 0, not {self.scale_range!r}")
        return height_and_width(self.target_size), scales

    def _target(self, sizes: Sizes, uniform: np.ndarray) -> np.ndarray:
        (width, height), scales = self._settings()
        fitting = np.minimum(height / sizes.height, width / sizes.width)
        factor = fitting.astype(np.float32) * float32_between(uniform, scales)
        return np.asarray(np.array(sizes, np.float32) * factor)


class RandomShortestSize(_RandomSize):
    """Resize so that the shorter side has one of several lengths, as multi-scale training does.

    Sides are rounded down as torchvision does it, which can leave one a pixel short.

    Args:
        min_size: The lengths in pixels to choose among evenly, or one length.
        max_size: The most that the longer side may be, which can leave the shorter one below the
            chosen length.
        interpolation: As for `Resize`.
        antialias: As for `Resize`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomShortestSize(range(480, 801, 32), max_size=1333), T.CenterCrop(480)]
    """

    def __init__(
        self,
        min_size: int | Sequence[int],
        max_size: int | None = None,
        interpolation: Any = "bilinear",
        antialias: bool = True,
        *,
        on: On = None,
    ) -> None:
        self.min_size, self.max_size = min_size, max_size
        self.min_size, self.max_size = self._settings()
        super().__init__(interpolation, antialias, on)

    def _settings(self) -> tuple[list[int], int | None]:
        if not (lengths := [integer("min_size", each, 1) for each in as_list(self.min_size)]):
            raise UsageError("min_size must hold at least one length")
        return lengths, None if self.max_size is None else integer("max_size", self.max_size, 1)

    def _target(self, sizes: Sizes, uniform: np.ndarray) -> np.ndarray:
        lengths, longest = self._settings()
        length = np.array(lengths, np.float64)[(uniform * len(lengths)).astype(np.int64)]
        factor = length / np.minimum(*sizes)
        if longest is not None:
            factor = np.minimum(factor, longest / np.maximum(*sizes))
        return np.asarray(np.array(sizes) * factor)


class RandomResize(_RandomSize):
    """Resize so that the shorter side has a random length, as segmentation recipes do.

    Args:
        min_size: The least length, in pixels.
        max_size: The end of the range, which as in torchvision is never drawn itself.
        interpolation: As for `Resize`.
        antialias: As for `Resize`.
        on: The field or fields to move. By default every image, mask, boxes and keypoints field.

    Example:
        pipeline = [T.RandomResize(128, 512), T.RandomCrop(240, pad_if_needed=True)]
    """

    def __init__(
        self,
        min_size: int,
        max_size: int,
        interpolation: Any = "bilinear",
        antialias: bool = True,
        *,
        on: On = None,
    ) -> None:
        self.min_size, self.max_size = min_size, max_size
        self.min_size, self.max_size = self._settings()
        super().__init__(interpolation, antialias, on)

    def _settings(self) -> tuple[int, int]:
        least, end = integer("min_size", self.min_size, 1), integer("max_size", self.max_size, 1)
        if end <= least:
            raise UsageError(
                f"max_size={end} must exceed min_size={least}; for one length, use T.Resize"
            )
        return least, end

    def _target(self, sizes: Sizes, uniform: np.ndarray) -> np.ndarray:
        least, end = self._settings()
        length = least + np.floor(uniform * (end - least))
        return np.asarray(length * np.array(sizes) // np.minimum(*sizes))
