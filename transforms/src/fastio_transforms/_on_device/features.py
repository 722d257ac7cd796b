"""Operations on `(frames, features)`, in torch."""

import math
from typing import Any

import numpy as np

from pyfastio._ops import Device, Tensors

from .blocks import locate
from .sounds import blank, blocks, side_by_side, single


def decibels(
    device: Device,
    sounds: Tensors,
    multiplier: float,
    reference: float | None,
    cutoff: float,
    epsilon: float,
) -> Tensors:
    values = (sounds.flat() + single(epsilon)).clamp_(min=0).log_()
    result = Tensors(values, sounds.shapes)
    if reference is None:
        for block in blocks(result, result):
            index, _ = side_by_side(device, block)
            peaks = block.values.amax(dim=1)[index].amax(dim=1).nan_to_num_(neginf=0)
            rows, _ = locate(device, block.lengths)
            block.out.sub_(peaks[rows, None])
    elif reference != 1:
        values.sub_(math.log(reference))
    values.mul_(single(multiplier / math.log(10))).clamp_(min=single(cutoff))
    return result


def splice(device: Device, sounds: Tensors, stack: int, step: int) -> Tensors:
    torch, (lengths, widths) = device.torch, sounds.shapes.T
    result = blank(sounds, np.stack([-(-lengths // step), widths * stack], axis=1))
    for block in blocks(sounds, result):
        rows, numbers = locate(device, block.out_lengths)
        table = np.stack([block.starts, block.starts + block.lengths - 1])
        starts, lasts = device.upload(table)[:, rows, None]
        index = starts + numbers[:, None] * step + torch.arange(stack, device=device.device)
        out = block.out.view(index.numel(), -1)
        torch.index_select(block.values, 0, index.minimum(lasts).view(-1), out=out)
        out.masked_fill_((index > lasts).view(-1, 1), 0)
    return result


def standardise(
    device: Device, sounds: Tensors, per_feature: bool, ddof: int, epsilon: float
) -> Tensors:
    """Normalise each sample. Values are shifted and scaled first, so that float32 is enough."""
    torch, result = device.torch, blank(sounds, sounds.shapes)
    axes = (1,) if per_feature else (1, 2)
    for block in blocks(sounds, result):
        counts = block.lengths * (1 if per_feature else block.values.shape[1])
        table = np.stack([counts, counts - float(ddof)]).astype(np.float32)
        count, freedom = device.upload(table)[..., None, None]
        index, beyond = side_by_side(device, block)
        values, beyond = block.values[index], beyond[..., None]
        # Differences from the first value are exactly 0 where nothing varies.
        first = values[:, :1] if per_feature else values[:, :1, :1]
        values = (values - first).masked_fill_(beyond, 0)
        values.sub_(values.sum(axes, keepdim=True) / count).masked_fill_(beyond, 0)
        # Relative to the largest, squares neither overflow nor vanish.
        peaks = values.abs().amax(axes, keepdim=True).clamp_(min=torch.finfo(values.dtype).tiny)
        variance = (values / peaks).square_().sum(axes, keepdim=True) / freedom
        floor = torch.full_like(peaks, single(math.sqrt(epsilon)))
        spread = torch.hypot(variance.sqrt_().mul_(peaks), floor)
        values.div_(spread.masked_fill_((freedom <= 0) | (spread == 0), math.inf))
        rows, times = locate(device, block.lengths)
        index = times.add_(rows * values.shape[1])
        torch.index_select(values.flatten(0, 1), 0, index, out=block.out)
    return result


def _covered(places: Any, firsts: Any, ends: Any) -> Any:
    """Whether any mask covers each place. The first axis of `firsts` and `ends` is the mask."""
    return ((firsts <= places) & (places < ends)).any(dim=0)


def mask(
    device: Device, sounds: Tensors, firsts: np.ndarray, sizes: np.ndarray, fill: float
) -> Tensors:
    """Fill SpecAugment's masks, whose `firsts` and `sizes` are `(mask, axis, row)`."""
    if not sizes.any():
        return sounds
    torch, result = device.torch, blank(sounds, sounds.shapes)
    in_time, in_width = device.upload(np.stack([firsts, firsts + sizes])).unbind(2)
    for block in blocks(sounds, result):
        rows, times = locate(device, block.lengths)
        features = torch.arange(block.values.shape[1], device=device.device)
        stretches = _covered(times, *in_time[..., block.rows][..., rows])
        bands = _covered(features, *in_width[..., block.rows, None])
        block.out.copy_(block.values).masked_fill_(bands[rows] | stretches[:, None], single(fill))
    return result
