"""A batch of sounds or features as blocks of `(time, width)` floats."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyfastio._ops import Device, Tensors, starts_of

from .blocks import row_blocks


class Block(NamedTuple):
    """Consecutive sounds of one width."""

    rows: slice
    values: Any  # (time, width), with the sounds end to end
    lengths: np.ndarray
    out: Any  # the same for their results, to be filled
    out_lengths: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return starts_of(self.lengths)


def single(value: float) -> float:
    """Round a number to float32, since torch refuses one that overflows it."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def blank(sounds: Tensors, shapes: np.ndarray) -> Tensors:
    """An uninitialised column of these shapes, on the device of `sounds`."""
    return Tensors(sounds.flat().new_empty(int(shapes.prod(axis=1).sum())), shapes)


def blocks(sounds: Tensors, result: Tensors) -> Iterator[Block]:
    """Pair blocks of the input with their places in `result`, skipping empty results."""
    shapes, out_shapes = sounds.shapes, result.shapes
    sizes, out_sizes = shapes.prod(axis=1), out_shapes.prod(axis=1)
    runs = row_blocks(np.maximum(sizes, out_sizes), shapes[:, 1:].prod(axis=1))
    pieces = sounds.flat().split([int(sizes[rows].sum()) for rows in runs])
    outs = result.flat().split([int(out_sizes[rows].sum()) for rows in runs])
    for rows, piece, out in zip(runs, pieces, outs, strict=True):
        if len(out):
            lengths, out_lengths = shapes[rows, 0], out_shapes[rows, 0]
            values = piece.view(int(lengths.sum()), -1)
            yield Block(rows, values, lengths, out.view(int(out_lengths.sum()), -1), out_lengths)


def side_by_side(device: Device, block: Block) -> tuple[Any, Any]:
    """As `(sound, time)`: indices into the block's values, and which are past their sound's end.

    Those repeat the sound's last index. Reducing along time needs no atomic additions, whose
    order, and so whose rounding, would differ from run to run.
    """
    lasts = (block.starts + block.lengths - 1).clip(0)
    starts, lasts = device.upload(np.stack([block.starts, lasts])[..., None])
    index = starts + device.torch.arange(int(block.lengths.max()), device=device.device)
    return index.minimum(lasts), index > lasts
