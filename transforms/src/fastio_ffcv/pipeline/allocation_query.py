"""An operation's request for a buffer."""

from dataclasses import dataclass
from typing import Any

__all__ = ["AllocationQuery"]


@dataclass(frozen=True)
class AllocationQuery:
    """An operation's request for a buffer, which its function is given with each batch.

    Args:
        shape: The shape of one sample. The buffer has the batch's axis in front.
        dtype: A numpy dtype for an array, or a torch dtype for a tensor.
        device: The torch device of a tensor. `None` is the CPU.

    Example:
        from fastio_ffcv.pipeline.allocation_query import AllocationQuery

        query = AllocationQuery((32, 32, 3), np.dtype("uint8"))
    """

    shape: Any
    dtype: Any
    device: Any = None
