"""What an operation knows of its input before any batch exists."""

from dataclasses import dataclass
from typing import Any

from .._tensors import is_torch_dtype, on_cpu

__all__ = ["State"]


@dataclass
class State:
    """Describes the batches between two operations, before any batch exists.

    Args:
        jit_mode: Whether numba compiles the operation that returns this state. It can be true only
            for numpy arrays.
        device: The torch device that the batch is on.
        shape: The shape of one sample.
        dtype: A numpy dtype for arrays, or a torch dtype for tensors.

    Example:
        from dataclasses import replace
        from fastio_ffcv.pipeline.state import State

        state = State(jit_mode=True, device="cpu", shape=(32, 32, 3), dtype=np.dtype("uint8"))
        as_floats = replace(state, dtype=np.dtype("float32"))
    """

    jit_mode: bool
    device: Any
    shape: Any
    dtype: Any

    def __post_init__(self) -> None:
        if self.jit_mode and (not on_cpu(self.device) or is_torch_dtype(self.dtype)):
            raise AssertionError(
                f"jit_mode is for numpy arrays, not {self.dtype} on {self.device}: put this "
                "operation on the other side of ToTensor, or set jit_mode=False"
            )
