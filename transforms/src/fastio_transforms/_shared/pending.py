"""Putting a kernel off until its result has a place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyfastio._ops import Deferred


class Pending(Deferred):
    """A column that `write` makes later, so that the last kernel works in the batch's buffer."""

    stage = "transform"

    def __init__(
        self, shapes: np.ndarray, dtype: np.dtype[Any], write: Callable[[np.ndarray], None]
    ) -> None:
        self._shapes, self._dtype, self._write = shapes, dtype, write

    @property
    def shapes(self) -> np.ndarray:
        return self._shapes.copy()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def write(self, out: np.ndarray) -> None:
        self._write(out.reshape(-1))
