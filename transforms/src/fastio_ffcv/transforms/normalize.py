"""Normalising uint8 images."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastio_transforms._shared.pending import Pending
from pyfastio import UsageError
from pyfastio._ops import Images, Scale

from .._builtin import BuiltIn, concrete, decoded_state, require_images, sample_shape
from .._stored import Rows
from .._tensors import import_torch, is_tensor, is_torch_dtype, torch_dtype
from ..pipeline.operation import AllocationQuery, State

__all__ = ["NormalizeImage"]


class NormalizeImage(BuiltIn):
    """Compute `(image - mean) / std` for each channel of uint8 images.

    In numpy batches, float16 is carried as int16 until `ToTorchImage` or `View`. Tensors of shape
    `(B, 3, H, W)`, on any device, get the true dtype.

    Args:
        mean: A value for each channel, on the scale of 0 to 255.
        std: A value for each channel, on the same scale.
        type: The result's numpy dtype.

    Example:
        from fastio_ffcv.transforms import NormalizeImage, ToTensor, ToTorchImage

        mean, std = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
        pipelines = {"image": [NormalizeImage(mean, std, np.float16), ToTensor(), ToTorchImage()]}
    """

    def __init__(self, mean: Any, std: Any, type: Any) -> None:
        self.mean = np.asarray(mean, np.float64).reshape(-1)
        self.std = np.asarray(std, np.float64).reshape(-1)
        self.original_dtype = np.dtype(type)
        self.dtype = np.dtype(np.int16 if self.original_dtype == np.float16 else type)

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        if not is_torch_dtype(previous_state.dtype):
            return decoded_state(previous_state, previous_state.shape, self.dtype)
        state = replace(previous_state, dtype=torch_dtype(self.original_dtype))
        return state, AllocationQuery(state.shape, state.dtype, state.device)

    def _on_tensor(self, images: Any) -> Any:
        torch, dtype = import_torch(), torch_dtype(self.original_dtype)
        values = images.to(torch.promote_types(dtype, torch.float32), copy=True)
        axis = 1 if images.shape[1] == len(self.mean) else -1
        # Plain numbers, since copying constants to a GPU would wait for all of its work.
        for plane, mean, std in zip(values.unbind(axis), self.mean, self.std, strict=True):
            plane.sub_(float(mean)).div_(float(std))
        return values.to(dtype)

    def _run(self, value: Any, rows: Rows) -> Any:
        if is_tensor(value):
            return self._on_tensor(value)
        require_images(value)
        channels = sample_shape(value)[2]
        if {len(self.mean), len(self.std)} - {1, channels}:
            raise UsageError(f"mean and std need one value for each of {channels} channels")
        mean, std = np.resize(self.mean, channels), np.resize(self.std, channels)
        factors = (1 / std).astype(np.float32), (-mean / std).astype(np.float32)
        images = value if isinstance(value, Images) else Images.from_pixels(concrete(value))
        scaled = images.scaled(Scale(*factors, self.original_dtype.name, planar=False))
        if scaled is None:  # a dtype that libfastio does not write
            return ((concrete(images) - mean) / std).astype(self.dtype)
        if self.dtype == self.original_dtype:
            return scaled
        return Pending(scaled.shapes, self.dtype, lambda out: scaled.write(out.view(np.float16)))
