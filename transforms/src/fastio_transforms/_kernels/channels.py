"""A kernel that reorders an image's colours."""

from typing import Any

import numpy as np

from .links import Sheet, chained


@chained
def permute_colours(source: Any, pixels: Any, sheet: Sheet, order: Any, constants: Any) -> None:
    """In place, give each of the first three channels the values of the one that `order` names."""
    area = sheet.height * sheet.width
    channels = len(pixels) // area
    first, second, third = np.uint64(order[0]), np.uint64(order[1]), np.uint64(order[2])
    for pixel in range(area):
        start = np.uint64(pixel * channels)
        red, green, blue = pixels[start + first], pixels[start + second], pixels[start + third]
        pixels[start], pixels[start + np.uint64(1)], pixels[start + np.uint64(2)] = red, green, blue
