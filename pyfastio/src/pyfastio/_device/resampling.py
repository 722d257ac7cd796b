"""Antialiased resizing on a device, with Pillow's filters.

Taps are gathered and summed, because a product of matrices would depend on torch's TF32 settings.
Values are not rounded between the two passes. That keeps them within 5/8 of a level of the host's
before the last rounding, wherever the host's own ties fall.
"""

from typing import Any

import numpy as np

from .._data.moves import Resize, Sizes
from .devices import Device
from .pixel_types import rounded
from .portions import portions
from .sheets import INDEX_BYTES, Sheets

_BYTES_PER_VALUE = 12  # the source, one tap and the sum, in float32


def _filter(distance: Any, lobes: int) -> Any:
    if lobes == 1:
        return (1 - distance).clamp_(min=0)
    if lobes == 3:
        return distance.sinc() * (distance / 3).sinc() * (distance < 3)
    near = (1.5 * distance - 2.5) * distance * distance + 1
    beyond = (2 - distance).clamp_(min=0)
    return near.where(distance < 1, 0.5 * (1 - distance) * beyond * beyond)


def _taps(
    device: Device, before: np.ndarray, after: np.ndarray, lobes: np.ndarray
) -> tuple[Any, Any]:
    """Source indices and their weights, as `(taps, sheets, length)`.

    Places are integers in units of 1 / (2 * after) of a source pixel, so they are exact.
    """
    torch, longer = device.torch, np.maximum(before, after)
    reach = np.where(before == after, after, longer * 2 * lobes)
    counts = np.where(before == after, 1, reach // after + 1)
    table = np.stack([before, after, 2 * after, after - reach, counts - 1, before - 1, 2 * longer])
    old, new, pixel, lead, last_tap, last_pixel, stretch = device.upload(table)[:, :, None]
    centres = torch.arange(1, 2 * int(after.max()), 2, device=device.device) * old
    first = (centres + lead).div(pixel, rounding_mode="floor")
    wanted = first + torch.arange(int(counts.max()), device=device.device)[:, None, None]
    indices = wanted.minimum((first + last_tap).minimum(last_pixel)).clamp_(min=0)
    distance = (wanted * pixel + (new - centres)).abs_().float() / stretch.float()
    weights = _filter(distance, int(lobes.max()))
    if lobes.min() < lobes.max():
        weights = weights.where(device.upload(lobes > 1)[:, None], _filter(distance, 1))
    weights *= indices == wanted
    return indices, weights / weights.sum(dim=0)


def _along(axis: int, values: Any, indices: Any, weights: Any) -> Any:
    """Resize one axis of a block."""
    shape = list(values.shape)
    shape[axis] = indices.shape[2]
    other = 4 - axis  # where the taps lack the block's other axis
    indices = indices.unsqueeze(other)[..., None].expand(-1, *shape)
    total = values.new_zeros(shape)
    for index, weight in zip(indices, weights.unsqueeze(other)[..., None], strict=True):
        total.addcmul_(values.gather(axis, index), weight)
    return total


def resampled(sheets: Sheets, resize: Resize) -> Sheets:
    before, after = sheets.sizes, sheets.per_sheet(resize.height, resize.width)
    lobes, dtype = resize.lobes[sheets.rows], sheets.pixels.dtype
    # Overshoot is clipped between the passes, so their order must be libfastio's and Pillow's.
    lines_first = (before[:, 0] > 100 * before[:, 1]) & (after[:, 0] < before[:, 0])
    lines_first &= sheets.dtype == np.uint8 and not sheets.planar

    def draw(part: slice) -> Any:
        values = sheets.block(part).float()
        for axis in (0, 1) if lines_first[part.start] else (1, 0):
            taps = _taps(sheets.device, before[part, axis], after[part, axis], lobes[part])
            values = _along(axis + 1, values, *taps)
            if lobes.max() > 1 and sheets.dtype.kind != "f":
                values.clamp_(np.iinfo(sheets.dtype).min, np.iinfo(sheets.dtype).max)
        return rounded(values, dtype)

    unit_bytes = INDEX_BYTES + _BYTES_PER_VALUE * sheets.channels
    parts = portions(np.maximum(before, after), unit_bytes, lines_first)
    return sheets.redrawn(draw, parts, Sizes(resize.height, resize.width))
