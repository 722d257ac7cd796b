"""The batches of `fio.Repeated`."""

import numpy as np

from ..._base.errors import UsageError
from ..._order.batching import Repeated
from ..._order.order import Order
from ..._order.plan import Plan
from ..._order.ranks import Ranks
from ..._order.repeating import RepeatedPlan
from .turns import Amounts, Cuts, InTurns


class WithRepeats(InTurns):
    size: int
    _by = "Repeated"

    def __init__(self, repeated: Repeated, order: Order, last_batch: str, ranks: Ranks) -> None:
        super().__init__(repeated._size, last_batch, ranks)
        self.size, self._repeats = repeated._size, repeated._repeats
        if self._repeats > 1 and not order.is_random:
            raise UsageError(
                f"{repeated!r} serves one sample in {self._repeats}, and without a random order "
                "it would never serve the others; pass shuffle=True"
            )

    def _plan(self, order: Order, epoch: int, start: int, amounts: Amounts) -> tuple[Plan, str]:
        (_, origin), length = amounts[-1], order.length
        borders = np.append(np.arange(origin, length, self.size, dtype=np.int64), length)
        full = length - (length - origin) % self.size
        turns, padded = self._own_turns(Cuts(borders, full), start)
        return RepeatedPlan(order=order, epoch=epoch, repeats=self._repeats, **turns), padded
