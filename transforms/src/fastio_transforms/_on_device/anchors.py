"""Matching boxes with anchors."""

from typing import Any

import numpy as np

from pyfastio._ops import Device, import_torch, movable, portions, starts_of

_BYTES_PER_PAIR = 24  # of a box and an anchor
_CLAIMED = 2.0  # above any overlap


def _overlaps(boxes: Any, anchors: Any) -> Any:
    """The IoU of each box and anchor. Ties are common, so it rounds as the host does."""
    (x1, y1, x2, y2), (left, top, right, bottom) = boxes[..., None].unbind(-2), anchors
    shared = x2.minimum(right).sub_(x1.maximum(left)).clamp_(min=0)
    shared *= y2.minimum(bottom).sub_(y1.maximum(top)).clamp_(min=0)
    union = ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top)).sub_(shared)
    return (shared / union).where(shared > 0, 0.0)


def _last_highest(scores: Any, numbers: Any, axis: int) -> tuple[Any, Any]:
    """The highest score along an axis, and the greatest of the `numbers` that have it."""
    highest = scores.amax(axis, keepdim=True)
    return highest, numbers.where(scores == highest, -1).amax(axis, keepdim=True)


def matched_anchors(
    device: Device, boxes: np.ndarray, counts: np.ndarray, anchors: np.ndarray, criteria: float
) -> Any:
    """For each row and anchor, the place in `boxes` of its match, or -1. `anchors` is (4, A)."""
    torch, total = device.torch, anchors.shape[1]
    matches = torch.full((len(counts), total), -1, dtype=torch.int64, device=device.device)
    numbers = torch.arange(total, dtype=torch.int32, device=device.device)
    corners, starts = device.upload(anchors), starts_of(counts)
    for part in portions(counts[:, None], _BYTES_PER_PAIR * total):
        if not len(slots := np.arange(counts[part].max())):
            continue
        places = np.where(slots < counts[part, None], starts[part, None] + slots, -1)
        owners = device.upload(places.astype(np.int32))[..., None]
        scores = _overlaps(device.upload(boxes[places]), corners)
        scores.masked_fill_(numbers == _last_highest(scores, numbers, 2)[1], _CLAIMED)
        best, owner = _last_highest(scores.masked_fill_(owners < 0, -1.0), owners, 1)
        matches[part] = owner.where(best > float(np.float32(criteria)), -1)[:, 0]
    return matches


def values_of_matches(values: Any, matches: Any) -> Any:
    """Each anchor's box's entry in `values`, or zeros."""
    bits = movable(values)
    with_zeros = import_torch().cat([bits.new_zeros(1, *bits.shape[1:]), bits])
    return with_zeros[matches + 1].view(values.dtype)


def offsets_from(anchors: Any, boxes: Any) -> Any:
    """The offsets of boxes from anchors. Both are centre x, centre y, width and height."""
    (centres, sides), (own_centres, own_sides) = anchors.split(2, -1), boxes.split(2, -1)
    return import_torch().cat([(own_centres - centres) / sides, (own_sides / sides).log_()], -1)
