"""Normalize's arithmetic in torch, rounded after each step as libfastio's is."""

from typing import Any

import numpy as np

from .._devices import Device
from .._geometry import Scale
from .columns import Tensors


def scaled(device: Device, images: Tensors, scale: Scale, planar: bool) -> Tensors:
    """`planar` is the input's layout."""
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
    return Tensors.of_samples([convert(sample) for sample in images.samples()])
