"""Covering a square."""

from functools import partial
from typing import Any

import fastio_transforms as T

from .._builtin import ArrayTransform, filled
from .._stored import Rows

__all__ = ["Cutout"]


class Cutout(ArrayTransform):
    """Fill one square of side `crop_size`, which lies wholly inside the image."""

    def __init__(self, crop_size: int, fill: Any = (0, 0, 0)) -> None:
        self.crop_size = crop_size
        self.fill = fill

    def _run(self, value: Any, rows: Rows) -> Any:
        return filled(partial(T.Cutout, self.crop_size), self.fill, value, rows)
