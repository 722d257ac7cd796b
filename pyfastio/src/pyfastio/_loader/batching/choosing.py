"""From a loader's options to its order and its way of batching."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..._base import arguments
from ..._base.errors import UsageError
from ..._order.batching import Budget, Grouped, Repeated
from ..._order.buckets import Buckets, checked_lengths
from ..._order.order import Order, checked_shuffle
from ..._order.ranks import Ranks
from ..._order.schedule import LAST_BATCH_MODES
from ..._sources.lengths import lengths_of
from ..._sources.source import Source
from .base import Batching
from .budget import ByBudget
from .fixed import Fixed
from .grouped import ByGroup
from .repeated import WithRepeats
from .sampled import BySampler


def _is_sampler(way: Any) -> bool:
    one_number = getattr(way, "ndim", None) == 0
    return isinstance(way, Iterable) and not (one_number or isinstance(way, str | bytes | Mapping))


class BatchOptions:
    """It refuses what it can before the source is opened, which may take long."""

    def __init__(self, way: Any, last_batch: str, bucket_by: Any, bucket_steps: int) -> None:
        if not (isinstance(way, Budget | Grouped | Repeated) or _is_sampler(way)):
            way = arguments.integer("batch_size", way, 1)
        elif bucket_by is not None:
            raise UsageError("bucket_by needs a number as batch_size; leave it out")
        self._way, self._bucket_by = way, bucket_by
        self._last_batch = arguments.choice("last_batch", last_batch, LAST_BATCH_MODES)
        self._bucket_steps = arguments.integer("bucket_steps", bucket_steps, 1)

    def check_beside(self, shuffle: Any, indices: Any, weights: Any) -> None:
        options = {
            "shuffle": checked_shuffle(shuffle),
            "indices": indices is not None,
            "weights": weights is not None,
            "last_batch": self._last_batch != "partial",
        }
        if _is_sampler(self._way) and (given := [name for name in options if options[name]]):
            raise UsageError(
                f"a batch sampler chooses the samples and the batches, so {given[0]} cannot go "
                "with one"
            )

    def buckets(self, source: Source) -> Buckets | None:
        if (by := self._bucket_by) is None:
            return None
        lengths = lengths_of(source, by, "bucket_by") if isinstance(by, str) else by
        lengths = checked_lengths("bucket_by", lengths, len(source))
        return Buckets(lengths, self._bucket_steps, self._way)

    def batching(self, source: Source, order: Order, ranks: Ranks, replacing: bool) -> Batching:
        way, last_batch = self._way, self._last_batch
        if isinstance(way, int):
            return Fixed(way, last_batch, ranks)
        if isinstance(way, Budget):
            return ByBudget(way, source, order, last_batch, ranks, replacing)
        if isinstance(way, Grouped):
            return ByGroup(way, source, last_batch, ranks, replacing)
        if isinstance(way, Repeated):
            return WithRepeats(way, order, last_batch, ranks)
        if source._only_for_loaders:
            raise UsageError(
                f"a batch sampler would pass over the weights of {source._title}; give it a "
                "fio.Concat, whose samples have the same ids"
            )
        return BySampler(way, ranks)
