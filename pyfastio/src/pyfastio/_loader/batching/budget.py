"""The batches of `fio.Budget`."""

from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._order.batching import Budget
from ..._order.buckets import checked_lengths
from ..._order.grouping import length_classes
from ..._order.order import Order
from ..._order.ranks import Ranks
from ..._sources.lengths import lengths_of
from ..._sources.source import Source
from ..._system.checksum import checksum
from .planned import Batches, Planned

_OPTION = "a Budget's by"
_SPARES = 16


class ByBudget(Planned):
    _merges_leftovers = True

    def __init__(
        self,
        budget: Budget,
        source: Source,
        order: Order,
        last_batch: str,
        ranks: Ranks,
        replacing: bool,
    ) -> None:
        super().__init__(budget._total, last_batch, ranks, replacing)
        by, used = budget._by, order.possible_ids()
        given = lengths_of(source, by, _OPTION) if isinstance(by, str) else by
        # Those that no epoch holds may be of any length.
        self._lengths = np.zeros(len(source))
        self._lengths[used] = checked_lengths(_OPTION, given, len(source))[used]
        self._check_lengths(source, budget)
        self._by = f"a Budget over lengths {checksum(self._lengths.view(np.uint8)):016x}"
        self._classes = length_classes(self._lengths, self._amount)

    def _check_lengths(self, source: Source, budget: Budget) -> None:
        lengths = self._lengths
        if lengths.min(initial=0) < 0:
            index = int(lengths.argmin())
            raise UsageError(
                f"{source._describe(index)} has the negative length {lengths[index]:g}"
            )
        if len(over := (lengths > self._amount).nonzero()[0]):
            index = int(over[0])
            others = (
                f", as do {len(over) - 1} more, of up to {lengths.max():.15g}"
                if over[1:].size
                else ""
            )
            raise UsageError(
                f"{source._describe(index)} has the length {lengths[index]:.15g}, and so exceeds "
                f"{budget!r}{others}. The total is in the lengths' own units, which for audio are "
                "samples. Raise it, or leave such samples out with fio.Subset and source.lengths()"
            )

    def _groups(self, ids: np.ndarray, amount: Any) -> tuple[np.ndarray, np.ndarray]:
        own = amount == self._amount
        groups, rows = self._classes if own else length_classes(self._lengths, amount)
        return groups[ids], rows

    def _spares(self, batches: Batches, own: np.ndarray) -> dict[str, Any]:
        """The shortest samples fit into any batch. A damaged one has no length."""
        groups, rows = self._classes
        shortest = ((groups == len(rows) - 1) & (self._lengths > 0)).nonzero()[0]
        return {"spares": {0: shortest[:_SPARES].tolist()}}
