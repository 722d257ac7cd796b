"""Bilinear and bicubic resizing of the images that libfastio leaves out: 16-bit, float and CHW."""

import numpy as np

from pyfastio._ops import Chunk, Resize, Sizes

from .._shared.sheets import Drawing, blend


def resize(chunk: Chunk, name: str, move: Resize) -> None:
    from .._kernels.resampling import resample

    cubic = np.array([move.filter == "bicubic"], np.uint8)
    # The width first, and rounded in between, as for uint8.
    for height in (chunk.sizes(name).height, move.height):
        drawing = Drawing(resample, constants=cubic, sizes=Sizes(height, move.width))
        blend(chunk, name, drawing, ("float32", "float64"))
