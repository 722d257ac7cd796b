"""Batches that hold each of their samples several times.

A batch takes the samples at the first of its own positions, and tiles them: a b c a b c. So however
an epoch is cut into batches, no sample is in two, and no ids need to be stored. Neighbours differ,
which MixUp and CutMix need, as they mix each row with the one before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .order import Order
from .plan import Plan
from .substitutes import substitutes


@dataclass(frozen=True, eq=False, kw_only=True)
class RepeatedPlan(Plan):
    order: Order
    epoch: int
    repeats: int

    def _originals(self, positions: Any) -> Any:
        """The position of each row's first copy."""
        steps, rows = self._steps_and_rows(positions)
        distinct = -(-self.counts[steps] // self.repeats)
        return self.firsts[steps] + rows % distinct

    def ids(self, positions: np.ndarray) -> np.ndarray:
        ascending, places = np.unique(self._originals(positions), return_inverse=True)
        return np.asarray(self.order.ids(self.epoch, ascending)[places])

    def substitutes(self, position: int) -> Iterator[int]:
        """They are the same for all of a sample's copies."""
        return substitutes(self.order, self.order.seed, self.epoch, int(self._originals(position)))
