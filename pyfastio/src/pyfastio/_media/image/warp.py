"""Bilinear and bicubic warps of uint8 pictures, in C. They sample as Pillow's do."""

from functools import cache

import numpy as np

from ..._data.chains import Link
from ..._native import ffi, lib, pointer, simd_level, struct


@cache
def _weights() -> np.ndarray:
    """For the bilinear and the bicubic filter, and each phase, the weights of four pixels."""
    phases, whole = 1 << lib.FASTIO_WARP_PHASE_BITS, 1 << lib.FASTIO_WARP_WEIGHT_BITS
    after = np.arange(phases) / phases
    before, none = 1 - after, np.zeros(phases)
    # Pillow warps with a sharper cubic than it resizes with: Keys's, with a = -1.
    early, late = after * before * before, after * after * before
    filters = [none, before, after, none], [-early, before + early, after + late, -late]
    weights = np.rint(np.array(filters).swapaxes(1, 2) * whole).astype(np.int16, order="C")
    weights[..., 1] += whole - weights.sum(axis=-1)  # A flat area must keep its level.
    return np.asarray(weights)


def warp_link(
    settings: np.ndarray,
    fills: np.ndarray,
    shapes: np.ndarray,
    planar: bool,
    chosen: np.ndarray | None,
) -> Link:
    """`settings` holds a `fastio_warp` for each row, whose filter is 1 for bicubic, or else 0."""
    members = pointer(_weights(), "int16_t"), pointer(fills, "uint8_t"), simd_level()
    options = struct("fastio_warp_options", *members, len(_weights()), fills.nbytes)
    constants = ffi.buffer(options)
    return Link(
        lib.fastio_warp_kernel, settings, constants, shapes, fills.dtype, planar, chosen, options
    )
