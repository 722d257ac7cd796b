"""Blending a pattern into chosen samples."""

from typing import Any

import numpy as np

from .._builtin import ArrayTransform, concrete
from .._stored import Rows
from .replace_label import _listed

__all__ = ["Poison"]


class Poison(ArrayTransform):
    """Blend a pattern into chosen images: `(1 - alpha) * image + alpha * mask`.

    It goes before `ToTensor`.

    Args:
        mask: The pattern, with the images' shape `(H, W, C)`.
        alpha: Its opacity at each pixel, as `(H, W)` from 0 to 1.
        indices: The ids of the samples to change.
        clamp: The lowest and the highest value of the result.

    Example:
        from fastio_ffcv.transforms import Poison

        alpha = np.zeros((32, 32))
        alpha[:4, :4] = 1
        pipelines = {"image": [Poison(np.full((32, 32, 3), 255), alpha, indices=[0, 5])]}
    """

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
