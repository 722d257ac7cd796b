"""Cutting a batch into portions, so that a step's temporary tensors stay within a budget."""

from collections.abc import Iterator

import numpy as np

# Large enough that the work in a portion outweighs the launching of its kernels.
BUDGET = 256 << 20


def portions(
    extents: np.ndarray, unit_bytes: int, kinds: np.ndarray | None = None
) -> Iterator[slice]:
    """Runs of items that fit the budget once padded to one shape, or else an item by itself.

    `extents` has each item's shape, and `unit_bytes` is what the step needs for an element.
    Items whose `kinds` differ never share a portion.
    """
    start = 0
    while start < len(extents):
        padded = np.maximum.accumulate(extents[start:]).prod(axis=1)
        fits = padded * np.arange(1, len(padded) + 1) * unit_bytes <= BUDGET
        if kinds is not None:
            fits &= kinds[start:] == kinds[start]
        count = len(fits) if fits.all() else max(int(fits.argmin()), 1)
        yield slice(start, start + count)
        start += count
