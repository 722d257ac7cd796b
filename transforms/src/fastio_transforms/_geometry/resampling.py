"""Bilinear and bicubic resizing of the images that libfastio leaves out: 16-bit, float and CHW."""

import numpy as np

from pyfastio._ops import Chunk, Resize, Sizes

from .._shared.sheets import interleaved_channels, read_only, redraw


def resize(chunk: Chunk, name: str, move: Resize) -> None:
    from .._kernels.resampling import resample

    settings = interleaved_channels(chunk.fields[name]), move.filter == "bicubic"

    def draw(source: np.ndarray, sheets: np.ndarray, out: np.ndarray, to: np.ndarray) -> None:
        floats = np.zeros(len(out), np.result_type(out.dtype, np.float32))
        resample(read_only(source.astype(floats.dtype, copy=False)), sheets, floats, to, *settings)
        if out.dtype.kind in "iu":
            limits = np.iinfo(out.dtype)
            np.rint(floats, out=floats).clip(limits.min, limits.max, out=floats)
        np.copyto(out, floats, casting="unsafe")

    # The width first, and rounded in between, as for uint8.
    redraw(chunk, name, Sizes(chunk.sizes(name).height, move.width), draw)
    redraw(chunk, name, Sizes(move.height, move.width), draw)
