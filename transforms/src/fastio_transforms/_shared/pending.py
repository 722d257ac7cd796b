"""Putting a kernel off until its result has a place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyfastio._ops import Computed


class Pending(Computed):
    """A column that `write` makes later, so that the last kernel works in the batch's buffer."""

    def __init__(
        self, shapes: np.ndarray, dtype: np.dtype[Any], write: Callable[[np.ndarray], None]
    ) -> None:
        super().__init__(shapes, dtype)
        self._write = write

    def write(self, out: np.ndarray) -> None:
        self._write(out.reshape(-1))
