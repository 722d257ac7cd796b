"""What a loader needs of a way of batching."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.errors import UsageError
from ..._order.order import Order, Runs
from ..._order.plan import Plan
from ..._order.schedule import Steps
from ..._pipeline.chunk_op import ChunkOp

_A_SIZE = "a batch size"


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

    def follow_source(self) -> None:  # noqa: B027
        """Called before each pass, as a source's samples may have changed."""

    def epoch_set_elsewhere(self) -> int | None:
        """The epoch that the user has set since the last call, without telling the loader."""
        return None

    @abstractmethod
    def count(self, order: Order, epoch: int) -> int:
        """This rank's steps in the whole of an epoch."""

    def check(self, order: Order) -> None:  # noqa: B027
        """Raise, or warn, if it is plain without planning that the ranks cannot be served."""

    @abstractmethod
    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        """`saved` counts unless `start` is 0. After `peeking`, the next call gives the same."""

    def blank_notes(self) -> dict[str, Any]:
        """Those of a state between epochs. They have every key, and under "by" the way's name.

        torch.distributed.checkpoint loads only the keys that a new loader's state has.
        """
        return {}

    def _check_notes(self, notes: Mapping[str, Any], position: int) -> None:  # noqa: B027
        """Refuse notes that have the right keys, but are damaged."""

    def check_saved(self, notes: Any, epoch: int, position: int) -> None:
        """Refuse a state from the middle of an epoch that was cut in another way."""
        if not position:
            return
        ours = self.blank_notes()
        if not isinstance(notes, Mapping):
            raise UsageError(f"the state is damaged: batching {notes!r:.200}")
        if (theirs := notes.get("by", _A_SIZE)) != ours.get("by", _A_SIZE):
            raise UsageError(
                f"the state is from the middle of an epoch that was batched in another way, by "
                f"{theirs}. Batch as that loader did, or begin the epoch again with "
                f"set_epoch({epoch})"
            )
        self._check_notes(notes, position)

    def settled(self, order: Order, epoch: int, position: int, saved: Layout) -> int:
        """How many of the order's first positions settle the batches before `position`."""
        return order.buckets.settled(position, order.length) if order.buckets else position


def padding_warning(samples: int, ranks: int) -> str:
    return (
        f"the {samples} samples left in the resumed epoch do not split among {ranks} ranks, so "
        "some get a sample as padding"
    )
