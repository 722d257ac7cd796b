"""From sound to sound, in torch."""

from typing import Any

import numpy as np

from pyfastio._ops import Device, Tensors

from .blocks import locate
from .sounds import blank, blocks, single


def mirrored(times: Any, starts: Any, lasts: Any) -> Any:
    """Indices for `times` in sounds of `lasts + 1` samples, mirrored as often as it takes."""
    from_the_end = (times % (2 * lasts).clamp_(min=1)).sub_(lasts).abs_()
    return from_the_end.neg_().add_(starts + lasts)


def reflect_pad(device: Device, sounds: Tensors, padding: int) -> Tensors:
    shapes = sounds.shapes
    shapes[:, 0] += 2 * padding * (shapes[:, 0] > 0)
    result = blank(sounds, shapes)
    for block in blocks(sounds, result):
        rows, times = locate(device, block.out_lengths)
        starts, lasts = device.upload(np.stack([block.starts, block.lengths - 1]))
        index = mirrored(times.sub_(padding), starts[rows], lasts[rows])
        device.torch.index_select(block.values, 0, index, out=block.out)
    return result


def emphasise(device: Device, sounds: Tensors, factor: float, before_first: int) -> Tensors:
    """Apply pre-emphasis. `before_first` is the time that stands in for -1, or negative for 0."""
    torch, result, factor = device.torch, blank(sounds, sounds.shapes), single(factor)
    for block in blocks(sounds, result):
        values, out, sounding = block.values, block.out, block.lengths > 0
        stand_ins = block.starts + np.minimum(before_first, block.lengths - 1)
        firsts, earlier = device.upload(np.stack([block.starts[sounding], stand_ins[sounding]]))
        torch.mul(values[:-1], factor, out=out[1:])
        if before_first < 0:
            out.index_fill_(0, firsts, 0)
        else:
            out[firsts] = values[earlier] * factor
        torch.sub(values, out, out=out)
    return result
