"""torch modules in a pipeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..pipeline.operation import Operation, State

__all__ = ["ModuleWrapper"]


class ModuleWrapper(Operation):
    """Call a torch module on each batch. A loader wraps the modules of its pipelines by itself.

    Later operations are told that the shape and the dtype stay as they were.

    Args:
        module: The module, which takes the batch as its one argument.

    Example:
        import torch
        from fastio_ffcv.transforms import ModuleWrapper, ToTensor

        pipelines = {"image": [ToTensor(), ModuleWrapper(torch.nn.Flatten())]}
    """

    def __init__(self, module: Any) -> None:
        self.module = module

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        return replace(previous_state, jit_mode=False), None

    def generate_code(self) -> Callable[..., Any]:
        return lambda batch, buffer: self.module(batch)
