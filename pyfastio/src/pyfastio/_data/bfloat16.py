"""bfloat16, which numpy lacks. Steps see it as float32, and a finished batch may hold its bits."""

import numpy as np

from .._native import lib
from .chains import Chain, Link

BFLOAT16_BITS = np.dtype(np.int16)  # Older releases of torch have no uint16.


def rounded_to_bfloat16(floats: Chain, as_bits: bool) -> Chain:
    shapes = floats.shapes if as_bits else None
    return floats.then(Link(lib.fastio_bfloat16_kernel, shapes=shapes, dtype=BFLOAT16_BITS))
