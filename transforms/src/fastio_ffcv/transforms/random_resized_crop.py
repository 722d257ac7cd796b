"""The cropping decoder's work, on images that are decoded already."""

from dataclasses import replace
from typing import Any

from .._builtin import ArrayTransform, moved, sizes_of
from .._crops import random_crop, resized
from .._stored import Rows
from ..pipeline.state import State

__all__ = ["RandomResizedCrop"]


class RandomResizedCrop(ArrayTransform):
    """A crop of random area and aspect ratio, resized to a square of side `size`."""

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
