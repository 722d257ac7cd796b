"""Steps that operations describe as plain data, so that the executor can fuse them.

Each array has one value per row of the chunk.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

_LOBES = {"bilinear": 1, "bicubic": 2, "lanczos": 3}


class Sizes(NamedTuple):
    height: np.ndarray
    width: np.ndarray

    def all_of(self, height: int, width: int) -> "Sizes":
        """One size for as many rows."""
        return Sizes(*np.array([[height], [width]], np.int64).repeat(len(self.height), axis=1))


class Crop(NamedTuple):
    """Whatever lies outside the picture becomes zeros."""

    top: np.ndarray
    left: np.ndarray
    height: np.ndarray
    width: np.ndarray

    def outside(self, sizes: Sizes) -> np.ndarray:
        """Which rows reach beyond their picture."""
        margin = np.minimum(
            np.minimum(self.top, sizes.height - self.top - self.height),
            np.minimum(self.left, sizes.width - self.left - self.width),
        )
        return np.asarray(margin < 0)

    def mirrored(self, flip: "Flip", sizes: Sizes) -> "Crop":
        """Where the same pixels lie once pictures of `sizes` are flipped."""
        top = np.where(flip.y, sizes.height - self.top - self.height, self.top)
        left = np.where(flip.x, sizes.width - self.left - self.width, self.left)
        return Crop(top, left, self.height, self.width)


class Resize(NamedTuple):
    height: np.ndarray
    width: np.ndarray
    filter: str  # "bilinear", "bicubic", "lanczos", "nearest" or, for uint8 images only, "area"
    bicubic: np.ndarray | None = None  # the rows of a bilinear resize that are bicubic instead

    def for_masks(self) -> "Resize":
        return Resize(self.height, self.width, "nearest")

    @property
    def lobes(self) -> np.ndarray:
        """How many pixels each row's filter reaches to either side, when it enlarges."""
        lobes = np.full(len(self.height), _LOBES[self.filter])
        if self.bicubic is not None:
            lobes[self.bicubic] = _LOBES["bicubic"]
        return lobes


class Flip(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Scale(NamedTuple):
    """value * scale + bias, with one float32 of each per channel."""

    scale: np.ndarray
    bias: np.ndarray
    dtype: str
    planar: bool


Move: TypeAlias = Crop | Resize | Flip


def sizes_after(move: Move, sizes: Sizes) -> Sizes:
    return sizes if isinstance(move, Flip) else Sizes(move.height, move.width)
