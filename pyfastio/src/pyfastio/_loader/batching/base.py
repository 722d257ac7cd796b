"""What a loader needs of a way of batching."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.errors import UsageError
from ..._order.order import Order, Runs
from ..._order.plan import Plan
from ..._order.schedule import Steps
from ..._pipeline.chunk_op import ChunkOp


class Layout(NamedTuple):
    """What a pass was cut by. A state holds it, so that the rest of the epoch is cut alike."""

    runs: Runs = Runs()
    notes: Mapping[str, Any] = {}  # As JSON. They are empty for batches of one size.


class Pass(NamedTuple):
    """One rank's way through an epoch, or through the rest of one."""

    steps: Steps
    layout: Layout
    padded: str = ""  # If some ranks get padding that was not asked for, the warning of that.
    # Set if `steps` is only the first part. It gives the part after a given one, or None.
    more: Callable[[Steps], Plan | None] | None = None
    total: Callable[[], int] | None = None  # The steps of all those parts.


class Batching(ABC):
    size: int | None = None  # Of a full batch, if all have the same.

    def end(self, order: Order) -> int:
        """The position at which an epoch ends."""
        return order.length

    def prepare(self, operations: Sequence[ChunkOp]) -> None:  # noqa: B027
        """Called when the pipeline is built, and again whenever a setting in it has changed."""

    def epoch_set_elsewhere(self) -> int | None:
        """The epoch that the user has asked for without telling the loader."""
        return None

    @abstractmethod
    def count(self, order: Order, epoch: int) -> int:
        """This rank's steps in the whole of an epoch."""

    def check(self, order: Order) -> None:
        """Raise, or warn, if the epochs cannot be dealt to the ranks as the options ask."""
        self.count(order, 0)

    @abstractmethod
    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        """`saved` counts unless `start` is 0. After `peeking`, the next call gives the same."""

    @abstractmethod
    def _can_go_on(self, notes: Mapping[str, Any], position: int) -> bool: ...

    def check_saved(self, notes: Any, epoch: int, position: int) -> None:
        """Refuse a state from the middle of an epoch that was cut in another way."""
        if position and not (isinstance(notes, Mapping) and self._can_go_on(notes, position)):
            theirs = notes.get("by", "a batch size") if isinstance(notes, Mapping) else notes
            raise UsageError(
                f"the state is from the middle of an epoch that was batched in another way, by "
                f"{theirs}. Batch as that loader did, or begin the epoch again with "
                f"set_epoch({epoch})"
            )

    @abstractmethod
    def settled(self, order: Order, epoch: int, position: int, saved: Layout) -> int:
        """How many of the order's first positions settle the batches before `position`."""


def padding_warning(samples: int, ranks: int) -> str:
    return (
        f"the {samples} samples left in the resumed epoch do not split among {ranks} ranks, so "
        "some get a sample as padding"
    )
