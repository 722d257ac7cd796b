"""Batches for which a whole epoch's samples are rearranged."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import UsageError
from ..._base.random import stream_key
from ..._order.grouping import Arrangement, ranges
from ..._order.order import Order
from ..._order.plan import ListedPlan, Plan
from ..._order.ranks import Ranks
from ..._system.memory import usable_memory
from .base import Layout
from .turns import Amounts, Cuts, InTurns

SPARES = 16  # So many samples are kept to stand in for bad ones.
_IDS_AT_ONCE = 1 << 18
_BYTES_EACH = 40  # What planning takes for a sample, at its peak.


class Batches(NamedTuple):
    """An epoch's batches, or those from some position on."""

    ids: np.ndarray  # By position, for the whole epoch.
    borders: np.ndarray
    full: int  # Under `Grouped`, the position at which the full batches end.


class Planned(InTurns):
    def __init__(self, amount: float, last_batch: str, ranks: Ranks, replacing: bool) -> None:
        super().__init__(amount, last_batch, ranks)
        self._replacing = replacing

    @abstractmethod
    def _arrange(self, ids: np.ndarray, amount: Any, key: np.uint64 | None) -> Arrangement:
        """Make batches of these samples. There is a `key` if the order is random."""

    @abstractmethod
    def _spares(self, batches: Batches, own: np.ndarray) -> dict[str, Any]:
        """A `Plan`'s `groups` and `spares`, for the batches that start at the positions `own`."""

    def _arrangements(
        self, order: Order, epoch: int, ids: np.ndarray, amounts: Amounts
    ) -> Iterator[Arrangement]:
        """Each rearranges what the one before had not yet served when the amount changed."""
        key = stream_key(order.seed, epoch, "batches") if order.is_random else None
        places = np.empty(0, np.int64)
        for amount, start in amounts:
            rest = np.sort(places[start:]) if start else slice(None)
            new = self._arrange(ids[rest], amount, key)
            if isinstance(rest, np.ndarray):
                places = np.concatenate([places[:start], rest[new.places]])
                new = Arrangement(places, new.borders + start, new.closed + start)
            places = new.places
            yield new

    @staticmethod
    def _ids(order: Order, epoch: int) -> np.ndarray:
        if (needed := order.length * _BYTES_EACH) > usable_memory():
            raise UsageError(
                f"planning an epoch of {order.length} samples would take about {needed >> 30} GiB, "
                "which is more than there is; make epochs shorter with the length of a fio.Mix"
            )
        ids = np.empty(order.length, np.int64)
        for start in range(0, order.length, _IDS_AT_ONCE):
            stop = min(start + _IDS_AT_ONCE, order.length)
            ids[start:stop] = order.ids(epoch, np.arange(start, stop))
        return ids

    def _batches(self, order: Order, epoch: int, amounts: Amounts) -> Batches:
        ids = self._ids(order, epoch)
        *_, last = self._arrangements(order, epoch, ids, amounts)
        return Batches(ids[last.places], last.borders, int(last.closed[-1]))

    def _check_batches(self, batches: Batches) -> None:
        """Warn of what is odd in a whole epoch's batches."""

    def _plan(self, order: Order, epoch: int, start: int, amounts: Amounts) -> tuple[Plan, str]:
        batches = self._batches(order, epoch, amounts)
        if not start:
            self._check_batches(batches)
        turns, padded = self._own_turns(Cuts(batches.borders, batches.full), start)
        samples = batches.ids[ranges(turns["firsts"], turns["counts"])]
        spares = self._spares(batches, turns["firsts"]) if self._replacing else {}
        return ListedPlan(samples=samples, **turns, **spares), padded

    def settled(self, order: Order, epoch: int, position: int, saved: Layout) -> int:
        if not position:
            return 0
        amounts, settled = saved.notes["amounts"], 0
        arrangements = self._arrangements(order, epoch, self._ids(order, epoch), amounts)
        cuts = [*(start for _, start in amounts[1:]), position]
        for (places, _, closed), cut in zip(arrangements, cuts, strict=True):
            if cut > closed[-1]:
                return order.length
            settled = max(settled, int(places[: closed[closed.searchsorted(cut)]].max()) + 1)
        return settled
