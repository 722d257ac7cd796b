"""Choosing a filter, and resizing the images that libfastio leaves out: 16-bit, float and CHW."""

from typing import Any

import numpy as np

from pyfastio._ops import Chunk, Draws, Resize, Sizes

from .._shared.linking import by_row
from .._shared.settings import filter_name
from .._shared.sheets import Drawing, blend

# This lies beyond any operation's own draws, so that those are the same whatever the filter.
_FILTER_DRAW = 1000


def resize_to(sizes: Sizes, interpolation: Any, draws: Draws) -> Resize:
    """The move that an operation's `interpolation` asks for, which may be `"random"`."""
    if (name := filter_name(interpolation, random=True)) != "random":
        return Resize(*sizes, name)
    return Resize(*sizes, "bilinear", bicubic=draws.uniform(_FILTER_DRAW) < 0.5)


def resize(chunk: Chunk, name: str, move: Resize) -> None:
    from .._kernels.resampling import resample

    lobes = by_row(np.int64, move.lobes)
    # The width first, and rounded in between, as for uint8.
    for height in (chunk.sizes(name).height, move.height):
        drawing = Drawing(resample, lobes, sizes=Sizes(height, move.width))
        blend(chunk, name, drawing, ("float32", "float64"))
