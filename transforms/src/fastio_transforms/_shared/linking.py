"""Adding numba kernels to a column's chain."""

from typing import Any, Protocol

import numpy as np

from pyfastio._ops import Chain, Link

UNUSED = np.empty(0, np.uint8)


class Kernel(Protocol):
    """A `ChainedKernel`, which cannot be named without importing numba."""

    def address(self, *dtypes: np.dtype[Any]) -> int: ...


def by_row(dtype: Any, first: np.ndarray, *others: Any) -> np.ndarray:
    """A kernel's settings, from the values of each for all the rows. It is a quick `np.stack`."""
    table = np.empty((len(first), 1 + len(others)), dtype)
    for place, values in enumerate((first, *others)):
        table[:, place] = values
    return table


def linked(
    chain: Chain,
    kernel: Kernel,
    settings: np.ndarray = UNUSED,
    constants: np.ndarray = UNUSED,
    shapes: np.ndarray | None = None,
    *,
    dtype: np.dtype[Any] | None = None,
    planar: bool = False,
    chosen: np.ndarray | None = None,
) -> Chain:
    """`chain` and then `kernel`, which works in place unless the result's `shapes` are given.

    The first axis of `settings` is the rows. Those that are not `chosen` are left as they are.
    """
    dtype = chain.dtype if dtype is None else dtype
    address = kernel.address(chain.dtype, dtype, settings.dtype, constants.dtype)
    arguments = np.ascontiguousarray(settings), np.ascontiguousarray(constants)
    return chain.then(Link(address, *arguments, shapes, dtype, planar, chosen))
