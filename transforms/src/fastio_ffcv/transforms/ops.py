"""Changes of type, layout and device."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyfastio._ffcv import CudaDevice, choose_device
from pyfastio._ops import Device

from .._builtin import BuiltIn, concrete
from .._stored import Rows
from .._tensors import import_torch, is_tensor, is_torch_dtype, on_cpu, torch_dtype
from ..pipeline.operation import AllocationQuery, State

__all__ = ["Convert", "ToDevice", "ToTensor", "ToTorchImage", "View"]


def _as_tensor(value: Any) -> Any:
    if is_tensor(value):
        return value
    # A custom operation may return a mirrored view, which torch cannot share.
    return import_torch().from_numpy(value.copy() if min(value.strides or [0]) < 0 else value)


def _tensor_state(state: State, **changes: Any) -> State:
    return replace(state, **{"jit_mode": False, "dtype": torch_dtype(state.dtype), **changes})


class ToTensor(BuiltIn):
    """Turn a numpy batch into a tensor that shares its memory.

    Example:
        from fastio_ffcv.fields.decoders import IntDecoder
        from fastio_ffcv.transforms import ToTensor

        pipelines = {"label": [IntDecoder(), ToTensor()]}
    """

    _by_rows = False

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return _tensor_state(previous_state), None

    def _run(self, value: Any, rows: Rows) -> Any:
        return _as_tensor(value)


class ToDevice(BuiltIn):
    """Copy the batch to a device, keeping its layout. A GPU gets it on a stream of its own.

    The operations after a copy to a GPU run in the caller, when it asks for the batch.

    Args:
        device: A torch device, its name, or a GPU's number. A batch that is already there is not
            copied.
        non_blocking: Whether the host goes on without waiting for a copy to a GPU.

    Example:
        from fastio_ffcv.transforms import ToDevice, ToTensor, ToTorchImage

        pipelines = {"image": [ToTensor(), ToDevice("cuda:0"), ToTorchImage()]}
    """

    _by_rows = False
    _route: Device | None = None

    def __init__(self, device: Any, non_blocking: bool = True) -> None:
        self.device = device
        self.non_blocking = non_blocking

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        self._route = choose_device("torch", self.device)
        assert self._route is not None
        state = _tensor_state(previous_state, device=self._route.device)
        return state, AllocationQuery(state.shape, state.dtype, state.device)

    def _run(self, value: Any, rows: Rows) -> Any:
        tensor, route = _as_tensor(value), self._route
        if not (isinstance(route, CudaDevice) and on_cpu(tensor.device)):
            return tensor.to(self.device)

        def copy() -> dict[str, Any]:
            return {"batch": tensor.pin_memory().to(route.device, non_blocking=self.non_blocking)}

        return route.receive(route.send(tensor, copy))["batch"]


class ToTorchImage(BuiltIn):
    """Turn images of `(B, H, W, C)` into a tensor of `(B, C, H, W)`.

    Args:
        channels_last: Whether memory keeps the channels last, which needs no copy.
        convert_back_int16: Whether int16 is taken to be the float16 of `NormalizeImage`.

    Example:
        from fastio_ffcv.transforms import ToTensor, ToTorchImage

        pipelines = {"image": [ToTensor(), ToTorchImage()]}
    """

    _by_rows = False

    def __init__(self, channels_last: bool = True, convert_back_int16: bool = True) -> None:
        self.channels_last = channels_last
        self.convert_int16 = convert_back_int16

    def _true_dtype(self, dtype: Any) -> Any:
        torch = import_torch()
        return torch.float16 if self.convert_int16 and dtype == torch.int16 else dtype

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        *plane, channels = previous_state.shape
        dtype = self._true_dtype(torch_dtype(previous_state.dtype))
        state = _tensor_state(previous_state, shape=(channels, *plane), dtype=dtype)
        query = AllocationQuery(state.shape, dtype, state.device)
        return state, None if self.channels_last else query

    def _run(self, value: Any, rows: Rows) -> Any:
        images = _as_tensor(value)
        if (dtype := self._true_dtype(images.dtype)) != images.dtype:
            images = images.view(dtype)
        if self.channels_last:
            return images.contiguous().permute(0, 3, 1, 2)
        return images.permute(0, 3, 1, 2).contiguous()


class _Retyping(BuiltIn):
    def __init__(self, target_dtype: Any) -> None:
        self.target_dtype = target_dtype

    def _declared(self, state: State) -> State:
        if is_torch_dtype(state.dtype) or is_torch_dtype(self.target_dtype):
            return _tensor_state(state, dtype=torch_dtype(self.target_dtype))
        return replace(state, dtype=np.dtype(self.target_dtype))

    def _operands(self, value: Any) -> tuple[Any, Any]:
        if is_tensor(value) or is_torch_dtype(self.target_dtype):
            return _as_tensor(concrete(value)), torch_dtype(self.target_dtype)
        return concrete(value), np.dtype(self.target_dtype)


class Convert(_Retyping):
    """Cast arrays or tensors to another dtype, without scaling.

    Args:
        target_dtype: A numpy or torch dtype. A torch dtype makes a tensor of an array.

    Example:
        import torch
        from fastio_ffcv.transforms import Convert, ToTensor, ToTorchImage

        pipelines = {"image": [ToTensor(), ToTorchImage(), Convert(torch.float16)]}
    """

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return self._declared(previous_state), None

    def _run(self, value: Any, rows: Rows) -> Any:
        batch, dtype = self._operands(value)
        return batch.type(dtype) if is_tensor(batch) else batch.astype(dtype, copy=False)


class View(_Retyping):
    """Take the bits of arrays or tensors as another dtype, without copying them.

    Args:
        target_dtype: A numpy or torch dtype. A torch dtype makes a tensor of an array.

    Example:
        from fastio_ffcv.transforms import NormalizeImage, View

        pipelines = {"image": [NormalizeImage([115] * 3, [57] * 3, np.float16), View(np.float16)]}
    """

    _by_rows = False

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return replace(self._declared(previous_state), jit_mode=False), None

    def _run(self, value: Any, rows: Rows) -> Any:
        batch, dtype = self._operands(value)
        return batch.view(dtype)
