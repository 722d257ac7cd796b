"""Covering a rectangle of each image."""

from typing import Any

import numpy as np

from pyfastio._ops import Sheets, fills_by_sheet, overlaid, portions, starts_of


def covered(
    sheets: Sheets, rectangles: np.ndarray, fills: np.ndarray, patches: np.ndarray
) -> Sheets:
    """Each row's (top, left, height, width) gets the fill, or the next of `patches` if any."""
    if not rectangles[:, 2:].all(axis=1).any():
        return sheets
    top, left, height, width = rectangles[sheets.rows].T[:, :, None]
    fill = fills_by_sheet(sheets, fills)
    patch_pixels = sheets.device.upload(patches).view(-1, sheets.channels)
    patch_starts = starts_of((height * width)[:, 0])[:, None]

    def draw(part: slice) -> Any:
        block, values = sheets.block(part), fill[part]
        ys, xs = np.arange(block.shape[1]) - top[part], np.arange(block.shape[2]) - left[part]
        if len(patches):
            down, across = sheets.upload_grid(patch_starts[part] + ys * width[part], xs)
            values = patch_pixels[(down + across).clamp_(0, len(patch_pixels) - 1)]
        lines, columns = sheets.upload_grid(
            (ys >= 0) & (ys < height[part]), (xs >= 0) & (xs < width[part])
        )
        return overlaid(block, lines & columns, values)

    return sheets.redrawn(draw, portions(sheets.sizes, 2 * sheets.bytes_to_read))
