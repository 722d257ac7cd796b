"""Normalize's arithmetic in torch, rounded after each step as libfastio's is."""

from typing import Any

import numpy as np

from .._data.columns import starts_of
from .._data.moves import Scale
from .columns import Tensors
from .devices import Device
from .gathering import joined, spans_of


def scaled(device: Device, images: Tensors, scale: Scale, planar: bool) -> Tensors:
    """Scale each channel, and convert the dtype and layout. `planar` says the input is CHW."""
    torch = device.torch
    factor, bias = device.upload(np.stack([scale.scale, scale.bias]))
    if scale.planar:
        factor, bias = factor[:, None, None], bias[:, None, None]

    def convert(pixels: Any) -> Any:
        if planar != scale.planar:
            pixels = pixels.movedim(-3, -1) if planar else pixels.movedim(-1, -3)
        values = pixels.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        return values.mul_(factor).add_(bias).to(getattr(torch, scale.dtype))

    if images.uniform:
        return Tensors.of_dense(convert(images.dense()))
    # Images of different sizes are converted as one, which is a single line of all their pixels.
    shapes = np.roll(images.shapes, -1, axis=1) if planar else images.shapes
    channels = len(scale.scale)
    sizes = shapes[:, :2].prod(axis=1)[:, None].repeat(channels, axis=1)  # by image and channel
    if planar:
        line = _transposed(images.flat(), sizes).view(channels, 1, -1)
    else:
        line = images.flat().view(1, -1, channels)
    values = convert(line).view(-1)
    if scale.planar:
        return Tensors(_transposed(values, sizes.T), np.roll(shapes, 1, axis=1))
    return Tensors(values, shapes)


def _transposed(values: Any, sizes: np.ndarray) -> Any:
    """A table of pieces with these sizes, which lie line by line, laid out column by column."""
    starts = starts_of(sizes.reshape(-1)).reshape(sizes.shape)
    return joined([values], spans_of(0, starts.T.reshape(-1), sizes.T.reshape(-1)))
