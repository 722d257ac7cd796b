"""Which image files say that they are to be shown turned or mirrored."""

import numpy as np

from ..._data.contents import Contents
from ..._native import lib
from .column import probed


def are_turned(files: Contents) -> np.ndarray:
    """Whether each file has an EXIF orientation that changes it. Only headers are parsed."""
    images = probed(files)
    turned: np.ndarray = images["orientation"] > 1
    if len(others := (images["encoding"] == lib.FASTIO_ENCODING_OTHER).nonzero()[0]):
        from . import pillow_files

        turned[others] = list(map(pillow_files.is_turned, files.of(others).each()))
    return turned
