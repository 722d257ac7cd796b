"""Shifting."""

from functools import partial
from typing import Any

import fastio_transforms as T

from .._builtin import ArrayTransform, filled
from .._stored import Rows

__all__ = ["RandomTranslate"]


class RandomTranslate(ArrayTransform):
    """Shift images by random whole pixels, keeping their size. It goes before `ToTensor`.

    Args:
        padding: The longest shift in either direction along each axis, in pixels.
        fill: The colour of the new pixels: a number, or one per channel.

    Example:
        from fastio_ffcv.transforms import RandomTranslate, ToTensor

        pipelines = {"image": [RandomTranslate(2, fill=(125, 123, 114)), ToTensor()]}
    """

    def __init__(self, padding: int, fill: Any = (0, 0, 0)) -> None:
        self.padding = padding
        self.fill = fill

    def _run(self, value: Any, rows: Rows) -> Any:
        return filled(partial(T.RandomTranslate, self.padding), self.fill, value, rows)
