"""Covering a square."""

from functools import partial
from typing import Any

import fastio_transforms as T

from .._builtin import ArrayTransform, filled
from .._stored import Rows

__all__ = ["Cutout"]


class Cutout(ArrayTransform):
    """Cover one random square that lies wholly inside the image. It goes before `ToTensor`.

    Args:
        crop_size: The square's side, in pixels.
        fill: The colour that covers it: a number, or one per channel.

    Example:
        from fastio_ffcv.transforms import Cutout, ToTensor

        pipelines = {"image": [Cutout(8, fill=(125, 123, 114)), ToTensor()]}
    """

    def __init__(self, crop_size: int, fill: Any = (0, 0, 0)) -> None:
        self.crop_size = crop_size
        self.fill = fill

    def _run(self, value: Any, rows: Rows) -> Any:
        return filled(partial(T.Cutout, self.crop_size), self.fill, value, rows)
