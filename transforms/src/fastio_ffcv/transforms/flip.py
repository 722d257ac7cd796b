"""Mirroring."""

from typing import Any

import numpy as np

from pyfastio._ops import Flip

from .._builtin import ArrayTransform, concrete, moved, runs_in_c
from .._stored import Rows

__all__ = ["RandomHorizontalFlip"]


class RandomHorizontalFlip(ArrayTransform):
    """Mirror left to right, with probability `flip_prob`."""

    def __init__(self, flip_prob: float = 0.5) -> None:
        self.flip_prob = flip_prob

    def _run(self, value: Any, rows: Rows) -> Any:
        chosen = rows.draws.uniform(0) < self.flip_prob
        if runs_in_c(value):
            return moved(value, Flip(chosen, np.zeros_like(chosen)))
        batch = concrete(value)
        batch[chosen] = batch[chosen, :, ::-1]
        return batch
