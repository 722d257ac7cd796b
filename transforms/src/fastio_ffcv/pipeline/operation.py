"""The base of decoders and transforms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from .allocation_query import AllocationQuery
from .state import State

__all__ = ["AllocationQuery", "Operation", "State"]


class Operation(ABC):
    """The base of decoders and transforms, and of custom operations.

    A subclass defines `declare_state_and_memory` and `generate_code`. The loader calls the
    `accept_` methods and then the `declare_` methods when it is built, and before each epoch.

    Example:
        from fastio_ffcv import Loader
        from fastio_ffcv.pipeline.operation import Operation

        class CountFromOne(Operation):
            def declare_state_and_memory(self, previous_state):
                return previous_state, None

            def generate_code(self):
                return lambda labels, buffer: labels + 1

        loader = Loader("train.beton", 4, pipelines={"image": None, "label": [CountFromOne()]})
    """

    field: Any = None
    metadata: Any = None
    memory_read: Any = None

    def accept_field(self, field: Any) -> None:
        """Keep the field that the pipeline reads, as `self.field`.

        Args:
            field: The file's `Field` object.
        """
        self.field = field

    def accept_globals(self, metadata: Any, memory_read: Any) -> None:
        """Keep what a decoder needs to read the file, as attributes of the same names.

        Args:
            metadata: The field's cell for every sample.
            memory_read: A function from a pointer and the storage state to a copy of that payload.
        """
        self.metadata = metadata
        self.memory_read = memory_read

    @abstractmethod
    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        """Return the `State` after this operation, and the buffers that its function needs.

        Those are `None`, an `AllocationQuery`, or a tuple of queries.

        Args:
            previous_state: The `State` of its input.
        """

    def declare_shared_memory(self, previous_state: State) -> AllocationQuery | None:
        """Return a query for a buffer that all uses of this instance share in a batch, or `None`.

        Args:
            previous_state: The `State` of its input.
        """
        return None

    @abstractmethod
    def generate_code(self) -> Callable[..., Any]:
        """Return the function for a batch. It is asked for again only with `recompile=True`.

        A transform's function takes the batch and its buffer, then the sample ids if its attribute
        `with_indices` is true, then any shared buffer. A decoder's takes the sample ids, its
        buffer, the field's cells and the storage state. Either returns the new batch.
        """

    def generate_code_for_shared_state(self) -> Callable[..., Any] | None:
        """Return a function that fills the shared buffer once for each batch, or `None`."""
        return None
