"""Crops, resizes, flips and scales of uint8 images that a chain has yet to make."""

from typing import Any

import numpy as np

from ..._data.chains import Chain, Unfinished
from ..._data.moves import Crop, Move, Scale
from .column import Images


class ChainedImages(Unfinished):
    """As with `Images`, each step gives a new object, or None if it cannot join the link."""

    def __init__(self, before: Chain, images: Images | None = None) -> None:
        self._before, self._images = before, images or Images.of_shapes(before.shapes)

    @property
    def shapes(self) -> np.ndarray:
        return self._images.shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._images.dtype

    def chain(self) -> Chain:
        return self._before.then(self._images.link())

    def moved(self, move: Move) -> "ChainedImages | None":
        if isinstance(move, Crop) and move.outside(self._images.sizes).any():
            return None
        images = self._images.moved(move)
        return ChainedImages(self._before, images) if images else None

    def scaled(self, scale: Scale) -> "ChainedImages | None":
        images = self._images.scaled(scale)
        return ChainedImages(self._before, images) if images else None
