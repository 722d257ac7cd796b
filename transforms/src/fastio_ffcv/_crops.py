"""Cropping, and resizing by area."""

from typing import Any

import numpy as np

import fastio_transforms as T
from pyfastio._ops import Crop, Images, Resize, Sizes

from ._builtin import moved, sizes_of
from ._stored import Rows


def random_crop(sizes: Sizes, scale: Any, ratio: Any, rows: Rows) -> Crop:
    """FFCV draws crops as torchvision does, but takes the bounds in either order."""
    low, high = sorted(map(float, scale))
    narrow, wide = sorted(map(float, ratio))
    return T.RandomResizedCrop(1, (low, high), (narrow, wide))._crop(sizes, rows.draws)


def resized(images: Any, height: int, width: int) -> Images:
    ones = np.ones_like(sizes_of(images).height)
    return moved(images, Resize(ones * int(height), ones * int(width), "area"))
