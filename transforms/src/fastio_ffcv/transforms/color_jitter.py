"""Brightness, contrast and saturation."""

from typing import Any, ClassVar

import numpy as np

from pyfastio import UsageError

from .._builtin import ArrayTransform, concrete
from .._stored import Rows

__all__ = ["RandomBrightness", "RandomContrast", "RandomSaturation"]


class _Blend(ArrayTransform):
    _towards: ClassVar[str]

    def __init__(self, magnitude: float, p: float = 0.5) -> None:
        self.magnitude = magnitude
        self.p = p

    def _run(self, value: Any, rows: Rows) -> Any:
        from .. import _kernels

        images = np.ascontiguousarray(concrete(value))
        if images.shape[-1] != 3:
            raise UsageError(f"it takes RGB images, not shape {images.shape[1:]}")
        chosen, uniform = rows.draws.uniforms(0, 2)
        low, high = max(1 - self.magnitude, 0), 1 + self.magnitude
        factors = np.where(chosen < self.p, low + uniform * (high - low), 1.0)
        pixels, towards = images.reshape(len(images), -1, 3), getattr(_kernels, self._towards)
        _kernels.blend(pixels, factors, towards, images.dtype.kind != "f")
        return images


class RandomBrightness(_Blend):
    """With probability `p`, multiply an RGB image by a random factor. It goes before `ToTensor`.

    Args:
        magnitude: The factor is drawn evenly from `1 - magnitude`, but at least 0, to
            `1 + magnitude`.
        p: The probability that an image is changed.

    Example:
        from fastio_ffcv.transforms import RandomBrightness, ToTensor

        pipelines = {"image": [RandomBrightness(0.4), ToTensor()]}
    """

    _towards = "BLACK"


class RandomContrast(_Blend):
    """With probability `p`, scale each value's distance from the RGB image's mean grey.

    It goes before `ToTensor`.

    Args:
        magnitude: The factor is drawn evenly from `1 - magnitude`, but at least 0, to
            `1 + magnitude`.
        p: The probability that an image is changed.

    Example:
        from fastio_ffcv.transforms import RandomContrast, ToTensor

        pipelines = {"image": [RandomContrast(0.4), ToTensor()]}
    """

    _towards = "MEAN_GREY"


class RandomSaturation(_Blend):
    """With probability `p`, scale each value's distance from its RGB pixel's grey.

    It goes before `ToTensor`.

    Args:
        magnitude: The factor is drawn evenly from `1 - magnitude`, but at least 0, to
            `1 + magnitude`.
        p: The probability that an image is changed.

    Example:
        from fastio_ffcv.transforms import RandomSaturation, ToTensor

        pipelines = {"image": [RandomSaturation(0.4), ToTensor()]}
    """

    _towards = "OWN_GREY"
