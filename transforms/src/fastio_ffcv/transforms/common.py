"""Removing axes."""

from dataclasses import replace
from typing import Any

from .._builtin import BuiltIn
from .._stored import Rows
from ..pipeline.state import State

__all__ = ["Squeeze"]


class Squeeze(BuiltIn):
    """Remove axes of length 1 from a batch.

    Args:
        dims: The axes that may go, where 0 is the batch's own. Without any, all may, even that of a
            batch of one sample.

    Example:
        from fastio_ffcv.transforms import Squeeze, ToTensor

        pipelines = {"label": [ToTensor(), Squeeze(1)]}
    """

    _by_rows = False

    def __init__(self, *dims: int) -> None:
        self.dims = dims

    def _squeezed(self, shape: Any) -> tuple[int, ...]:
        axes = range(len(shape))
        chosen = [axes[axis] for axis in self.dims] or axes
        return tuple(n for axis, n in enumerate(shape) if n != 1 or axis not in chosen)

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        shape = previous_state.shape
        # After a module, the declared rank need not be the true one.
        if all(-len(shape) <= axis <= len(shape) for axis in self.dims):
            shape = self._squeezed((0, *shape))[1:]
        return replace(previous_state, shape=shape), None

    def _run(self, value: Any, rows: Rows) -> Any:
        return value.reshape(self._squeezed(value.shape))
