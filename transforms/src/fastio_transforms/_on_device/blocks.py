"""Working through a batch in blocks, so that temporary tensors stay small."""

from typing import Any

import numpy as np

from pyfastio._ops import BUDGET, Device, portions

_ELEMENT_BYTES = 64  # for an element's index, and the terms that it is made from
BLOCK = BUDGET // _ELEMENT_BYTES


def row_blocks(sizes: np.ndarray, widths: np.ndarray | None = None) -> list[slice]:
    """Runs of rows of one width that fit in a block, or else a row by itself."""
    return list(portions(sizes[:, None], _ELEMENT_BYTES, widths))


def locate(device: Device, counts: np.ndarray, part: range | None = None) -> tuple[Any, Any]:
    """For items that lie back to back, `counts` to a row: each one's row, and its place there."""
    torch, totals = device.torch, counts.cumsum()
    part = range(int(totals[-1])) if part is None else part
    starts, ends = device.upload(np.stack([totals - counts, totals]))
    places = torch.arange(part.start, part.stop, device=device.device)
    rows = torch.searchsorted(ends, places, right=True)
    return rows, places.sub_(starts[rows])
