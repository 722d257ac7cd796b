"""Shifting."""

from functools import partial
from typing import Any

import fastio_transforms as T

from .._builtin import ArrayTransform, filled
from .._stored import Rows

__all__ = ["RandomTranslate"]


class RandomTranslate(ArrayTransform):
    """Shift by up to `padding` whole pixels each way on each axis, keeping the size."""

    def __init__(self, padding: int, fill: Any = (0, 0, 0)) -> None:
        self.padding = padding
        self.fill = fill

    def _run(self, value: Any, rows: Rows) -> Any:
        return filled(partial(T.RandomTranslate, self.padding), self.fill, value, rows)
