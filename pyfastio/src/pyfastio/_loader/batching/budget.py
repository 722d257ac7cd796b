"""The batches of `fio.Budget`."""

from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._order.batching import Budget
from ..._order.buckets import checked_lengths
from ..._order.budgeting import in_pools, length_classes, over_the_epoch
from ..._order.grouping import Arrangement
from ..._order.order import Order
from ..._order.ranks import Ranks
from ..._sources.lengths import lengths_of
from ..._sources.source import Source
from ..._system.checksum import checksum
from .planned import SPARES, Batches, Planned

_OPTION = "a Budget's by"


class ByBudget(Planned):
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
        self._budget, self._source, self._used = budget, source, order.possible_ids()
        self._method = in_pools if order.may_be_reweighted else over_the_epoch
        self._measure()

    def _measure(self) -> None:
        by, source, version = self._budget._by, self._source, self._source._version()
        given = lengths_of(source, by, _OPTION) if isinstance(by, str) else by
        lengths = checked_lengths(_OPTION, given, len(source))
        self._check_lengths(lengths)
        self._lengths, self._classes = lengths, length_classes(lengths, self._amount)
        self._by = f"a Budget over lengths {checksum(lengths.view(np.uint8)):016x}"
        self._version = version

    def follow_source(self) -> None:
        if isinstance(self._budget._by, str) and self._version != self._source._version():
            self._measure()

    def _check_lengths(self, given: np.ndarray) -> None:
        source, budget, lengths = self._source, self._budget, np.zeros(len(given))
        lengths[self._used] = given[self._used]  # Those that no epoch holds may be of any length.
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

    def _arrange(self, ids: np.ndarray, amount: Any, key: np.uint64 | None) -> Arrangement:
        own = amount == self._amount
        classes, rows = self._classes if own else length_classes(self._lengths, amount)
        return self._method(classes[ids], rows, key)

    def _spares(self, batches: Batches, own: np.ndarray) -> dict[str, Any]:
        """The epoch's shortest samples fit into any batch. A damaged one has no length."""
        ids = batches.ids[self._lengths[batches.ids] > 0]
        classes = self._classes[0][ids]
        return {"spares": {0: ids[classes == classes.max(initial=0)][:SPARES].tolist()}}
