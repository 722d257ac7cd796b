"""A colour matrix for each sample."""

from typing import Any

import numpy as np

from pyfastio._ops import Sheets, portions, rounded

_FLOAT_BYTES = 2 * 3 * 4  # of a pixel and its result


def twisted(sheets: Sheets, matrices: np.ndarray, dtype: str) -> Sheets:
    """Put each pixel through its row's matrix, from `matrices` of `(rows, 3, 4)`.

    It sums by hand, since a product of matrices would depend on torch's TF32 settings.
    """
    columns = sheets.device.upload(matrices)[:, None, None]

    def draw(part: slice) -> Any:
        red, green, blue = sheets.block(part).float().split(1, dim=-1)
        by_red, by_green, by_blue, offset = columns[part].unbind(-1)
        total = (red * by_red).addcmul_(green, by_green).addcmul_(blue, by_blue).add_(offset)
        return rounded(total, getattr(sheets.device.torch, dtype))

    return sheets.redrawn(draw, portions(sheets.sizes, sheets.bytes_to_read + _FLOAT_BYTES))
