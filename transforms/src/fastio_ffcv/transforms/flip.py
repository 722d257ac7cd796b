"""Mirroring."""

from typing import Any

import numpy as np

from pyfastio._ops import Flip

from .._builtin import ArrayTransform, concrete, moved, runs_in_c
from .._stored import Rows

__all__ = ["RandomHorizontalFlip"]


class RandomHorizontalFlip(ArrayTransform):
    """Mirror images left to right at random. It goes before `ToTensor`.

    Args:
        flip_prob: The probability that an image is mirrored.

    Example:
        from fastio_ffcv.transforms import RandomHorizontalFlip, ToTensor

        pipelines = {"image": [RandomHorizontalFlip(), ToTensor()]}
    """

    def __init__(self, flip_prob: float = 0.5) -> None:
        self.flip_prob = flip_prob

    def _run(self, value: Any, rows: Rows) -> Any:
        chosen = rows.draws.uniform(0) < self.flip_prob
        if runs_in_c(value):
            return moved(value, Flip(chosen, np.zeros_like(chosen)))
        batch = concrete(value)
        batch[chosen] = batch[chosen, :, ::-1]
        return batch
