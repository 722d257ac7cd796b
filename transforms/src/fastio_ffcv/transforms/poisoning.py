"""Blending a pattern into chosen samples."""

from typing import Any

import numpy as np

from .._builtin import ArrayTransform, concrete
from .._stored import Rows
from .replace_label import _listed

__all__ = ["Poison"]


class Poison(ArrayTransform):
    """For the listed sample ids, (1 - alpha) * image + alpha * mask. `alpha` is (H, W)."""

    def __init__(self, mask: Any, alpha: Any, indices: Any, clamp: Any = (0, 255)) -> None:
        self.mask = mask
        self.alpha = alpha
        self.indices = np.sort(indices)
        self.clamp = clamp

    def _run(self, value: Any, rows: Rows) -> Any:
        chosen = _listed(rows.ids, self.indices)
        if not chosen.any():
            return value
        images, alpha = concrete(value), np.asarray(self.alpha)[:, :, None]
        # Rounded to float32 after each step, as FFCV's are: truncation shows the difference.
        blended = images[chosen].astype(np.float32)
        blended *= 1 - alpha
        blended += np.asarray(self.mask, np.float64) * alpha
        images[chosen] = blended.clip(*self.clamp)
        return images
