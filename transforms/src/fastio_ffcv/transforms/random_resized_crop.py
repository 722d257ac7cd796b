"""The cropping decoder's work, on images that are decoded already."""

from dataclasses import replace
from typing import Any

from .._builtin import ArrayTransform, moved, sizes_of
from .._crops import random_crop, resized
from .._stored import Rows
from ..pipeline.state import State

__all__ = ["RandomResizedCrop"]


class RandomResizedCrop(ArrayTransform):
    """Cut a crop of random area and aspect ratio out of uint8 images, and resize it to a square.

    It goes before `ToTensor`. For images of different sizes, use
    `RandomResizedCropRGBImageDecoder`.

    Args:
        scale: The range of the crop's area, as a share of the image's.
        ratio: The range of its width divided by its height.
        size: The result's side, in pixels.

    Example:
        from fastio_ffcv.transforms import RandomResizedCrop, ToTensor

        pipelines = {"image": [RandomResizedCrop((0.5, 1.0), (3 / 4, 4 / 3), 32), ToTensor()]}
    """

    def __init__(self, scale: Any, ratio: Any, size: int) -> None:
        self.scale = scale
        self.ratio = ratio
        self.size = size

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        shape = (self.size, self.size, *previous_state.shape[2:])
        return super().declare_state_and_memory(replace(previous_state, shape=shape))

    def _run(self, value: Any, rows: Rows) -> Any:
        crop = random_crop(sizes_of(value), self.scale, self.ratio, rows)
        return resized(moved(value, crop), self.size, self.size)
