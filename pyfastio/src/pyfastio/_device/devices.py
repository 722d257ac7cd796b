"""Copying batches to a torch device."""

import os
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import UsageError
from .._base.extras import missing_extra
from .._data.ragged import Ragged
from .modes import outside_callers_modes

_SMALL_BYTES = 1 << 20

# Puts a batch's fields on the device.
Work = Callable[[], dict[str, Any]]


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise missing_extra("output='torch' or device=", "torch", error) from error
    return torch


class Transfer(NamedTuple):
    values: dict[str, Any]
    done: Any = None  # a CUDA event
    check: Callable[[], None] | None = None  # raises if the values must not be delivered
    finish: Callable[[dict[str, Any]], Any] | None = None  # Makes what the user gets of them.


class Device:
    """Any torch device, the CPU included. Its copies are over when they return."""

    new_block: Callable[[int], np.ndarray] | None = None

    def __init__(self, torch: Any, device: Any) -> None:
        self.torch = torch
        self.device = device

    @property
    def cuda_index(self) -> int | None:
        return None

    def upload(self, array: np.ndarray) -> Any:
        """Copy an array to the device. On the CPU device, the tensor shares the array's memory."""
        if self.device.type == "mps" and array.dtype == np.float64:  # which it lacks
            array = array.astype(np.float32)
        return self.torch.from_numpy(array).to(self.device)

    def move(self, tensor: Any) -> Any:
        """`upload` for a tensor that user code has made."""
        if self.device.type == "mps" and tensor.dtype == self.torch.float64:
            tensor = tensor.float()
        return tensor.to(self.device)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Turn off autocast, gradients and inference mode, so the caller's cannot change a step."""
        with outside_callers_modes({"cpu", self.device.type}):
            # After an interruption, a needless block could end late and turn gradients off.
            with self.torch.no_grad() if self.torch.is_grad_enabled() else nullcontext():
                yield

    def follow_caller(self) -> None:
        """The next work starts only after all that the caller has asked of the device by then."""

    def send(self, sources: object, work: Work) -> Transfer:
        """Do `work`, keeping `sources` alive for as long as its copies read them."""
        return Transfer(work())

    def receive(self, transfer: Transfer) -> dict[str, Any]:
        return transfer.values


def _wait_for(copies: deque[tuple[Any, object]], owner: int) -> None:
    while copies and os.getpid() == owner:  # CUDA does not survive a fork
        copies[0][0].synchronize()
        copies.popleft()


def _tensors(values: Mapping[str, Any]) -> Iterator[Any]:
    for value in values.values():
        if not isinstance(value, list):
            yield value._data if isinstance(value, Ragged) else value


class CudaDevice(Device):
    """Copies from pinned memory on a stream of its own."""

    def __init__(self, torch: Any, device: Any) -> None:
        super().__init__(torch, device)
        self._stream: Any = None
        self._follows = False
        # Host arrays stay here, and so out of the pool, until their copy has finished.
        self._copies: deque[tuple[Any, object]] = deque()
        weakref.finalize(self, _wait_for, self._copies, os.getpid())

    @property
    def cuda_index(self) -> int:
        # Settled at first use: frameworks choose the current device after building loaders.
        if self.device.index is None:
            self.device = self.torch.device("cuda", self.torch.cuda.current_device())
        return int(self.device.index)

    def new_block(self, size: int) -> np.ndarray:
        # Without the guard, a worker thread would make a context on device 0.
        with self.torch.cuda.device(self.cuda_index):
            pinned = self.torch.empty(size, dtype=self.torch.uint8, pin_memory=True)
        return np.asarray(pinned.numpy())

    def upload(self, array: np.ndarray) -> Any:
        tensor = self.torch.from_numpy(array)
        if array.nbytes < _SMALL_BYTES and not tensor.is_pinned():
            # torch's own copy would wake its pool of threads, which then spin for a while.
            tensor = self._pinned_like(tensor)
            np.copyto(tensor.numpy(), array)
        # Pinning copies only what is not pinned yet, such as shared memory.
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def move(self, tensor: Any) -> Any:
        on_host = tensor.device.type == "cpu"
        return (tensor.pin_memory() if on_host else tensor).to(self.device, non_blocking=True)

    def _pinned_like(self, tensor: Any) -> Any:
        return self.torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)

    def download(self, tensor: Any) -> Any:
        """A tensor on the host, which has its values once the stream has come this far."""
        return self._pinned_like(tensor).copy_(tensor, non_blocking=True)

    def follow_caller(self) -> None:
        self._follows = True

    def send(self, sources: object, work: Work) -> Transfer:
        cuda = self.torch.cuda
        if self._stream is None:
            self._stream = cuda.Stream(self.cuda_index)
        if self._follows:
            self._stream.wait_stream(cuda.current_stream(self.cuda_index))
            self._follows = False
        while self._copies and self._copies[0][0].query():
            self._copies.popleft()
        done = cuda.Event()
        with cuda.device(self.cuda_index), cuda.stream(self._stream):
            try:
                return Transfer(work(), done)
            finally:
                done.record(self._stream)
                self._copies.append((done, sources))

    def receive(self, transfer: Transfer) -> dict[str, Any]:
        consumer = self.torch.cuda.current_stream(self.cuda_index)
        consumer.wait_event(transfer.done)
        for tensor in _tensors(transfer.values):
            # Or the allocator would hand the memory back to our stream while theirs still reads it.
            tensor.record_stream(consumer)
        return transfer.values


def choose_device(output: str, device: Any) -> Device | None:
    """The device that a loader delivers to, or None for numpy output."""
    if output == "numpy" and device is None:
        return None
    torch = import_torch()
    try:
        chosen = torch.device("cpu" if device is None else device)
    except (RuntimeError, TypeError) as error:
        raise UsageError(f"device={device!r} is not a torch device: {error}") from None
    if chosen.type == "mps" and not torch.backends.mps.is_available():
        raise UsageError(f"device is {device!r}, but torch finds no MPS device")
    if chosen.type != "cuda":
        return Device(torch, chosen)
    if (chosen.index or 0) >= (count := torch.cuda.device_count()):
        raise UsageError(f"device is {device!r}, but torch sees {count} CUDA device(s)")
    return CudaDevice(torch, chosen)
