"""Handing pictures to kernels.

A sheet is a block of rows of pixels: a whole HWC image, one channel of a CHW image, or one mask.
A kernel makes one at a time, and so serves every layout, and samples of different sizes.
"""

from typing import Any, NamedTuple

import numpy as np

from pyfastio._ops import Chain, Chunk, Sizes, flat, from_flat, is_planar, shapes_of
from pyfastio.fields import Field, Image

from .linking import UNUSED, Kernel, linked
from .pending import Pending

# The dtypes in which kernels take weighted sums of pixels.
BLENDABLE = ("uint8", "float32", "float64")


class Drawing(NamedTuple):
    """A kernel and its arguments, as `linked` takes them."""

    kernel: Kernel
    settings: np.ndarray = UNUSED
    constants: np.ndarray = UNUSED
    sizes: Sizes | None = None  # The result's. None means that the kernel works in place.
    chosen: np.ndarray | None = None

    def after(self, chain: Chain, planar: bool) -> Chain:
        shapes = None
        if self.sizes is not None:
            shapes, axis = chain.shapes, int(planar)
            shapes[:, axis], shapes[:, axis + 1] = self.sizes
        arguments = self.kernel, self.settings, self.constants, shapes
        return linked(chain, *arguments, planar=planar, chosen=self.chosen)


def interleaved_channels(field: Field) -> int:
    return field.channels if isinstance(field, Image) and not is_planar(field) else 1


def as_floats(data: np.ndarray) -> np.ndarray:
    """The values in a dtype that kernels take, and that holds them."""
    return data.astype(np.result_type(data.dtype, np.float32), copy=False)


def store_floats(floats: np.ndarray, out: np.ndarray) -> None:
    """Round `floats`, which may be changed, to the dtype of `out`."""
    if out.dtype.kind != "f":
        np.rint(floats, out=floats)
    if out.dtype.kind in "iu":
        limits = np.iinfo(out.dtype)
        floats.clip(limits.min, limits.max, out=floats)
    np.copyto(out, floats, casting="unsafe")


def draw(chunk: Chunk, name: str, drawing: Drawing) -> None:
    """Add a kernel to a field's chain."""
    chunk.columns[name] = drawing.after(chunk.chain(name), is_planar(chunk.fields[name]))


def blend(chunk: Chunk, name: str, drawing: Drawing, dtypes: tuple[str, ...] = BLENDABLE) -> None:
    """`draw` for a kernel that takes only `dtypes`. Other pictures are floats in the meantime."""
    field: Any = chunk.fields[name]
    if field.dtype in dtypes:
        return draw(chunk, name, drawing)
    column = chunk.arrays(name)
    floats = from_flat(as_floats(flat(column)), shapes_of(column))
    chain = drawing.after(Chain.over(floats), is_planar(field))

    def write(out: np.ndarray) -> None:
        chain.write(result := np.empty(len(out), chain.dtype))
        store_floats(result, out)

    chunk.columns[name] = Pending(chain.shapes, column.dtype, write)
