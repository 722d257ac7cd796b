"""The batches of `fio.Grouped`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._data.fields import SOURCE, Text, describe_fields, is_scalar
from ..._order.batching import Grouped
from ..._order.grouping import Arrangement, in_groups
from ..._order.ranks import Ranks
from ..._pipeline.chunk_op import ChunkOp
from ..._pipeline.op import Op
from ..._sources.source import Source
from ..._system.checksum import checksum
from .planned import SPARES, Batches, Planned


def _column(source: Source, name: str) -> Any:
    field = source.fields.get(name)
    if field is None or not (is_scalar(field) or isinstance(field, Text)):
        hint = f"; {SOURCE!r} is for a fio.Concat or a fio.Mix" if name == SOURCE else ""
        raise UsageError(
            f"Grouped's by names {name!r}, which is no single number or text among "
            f"{describe_fields(source.fields)}{hint}"
        )
    return source.column(name)


def _numbered(values: Any, count: int) -> np.ndarray:
    """Each sample's group, as a number from 0 that follows the order of the values."""
    try:
        array = np.asarray(values)
        if array.shape == (count,):
            distinct, groups = np.unique(array, return_inverse=True)
            return groups.astype(np.min_scalar_type(len(distinct)))
    except (TypeError, ValueError):  # The values are of several shapes, or cannot be sorted.
        pass
    raise UsageError(
        f"Grouped's by must be a field's name, a T.AspectBuckets, or one number or text for each "
        f"of the source's {count} samples, not {values!r:.60}"
    )


class ByGroup(Planned):
    size: int
    _warned = False

    def __init__(
        self, grouped: Grouped, source: Source, last_batch: str, ranks: Ranks, replacing: bool
    ) -> None:
        super().__init__(grouped._size, last_batch, ranks, replacing)
        self.size, self._source = grouped._size, source
        self._given = grouped._by
        self._before: list[ChunkOp] = []  # The steps before an operation that makes the groups.
        self._groups_of: Callable[[np.ndarray], Any]
        if not isinstance(self._given, Op):
            self._find_groups()

    def _find_groups(self) -> None:
        by, source, version = self._given, self._source, self._source._version()
        if isinstance(by, str) and by == SOURCE and source._member_count:
            self._groups_of, self._count = source._places_of, source._member_count
            self._by = "Grouped by source"
        elif isinstance(by, str):
            self._use(_column(source, by))
        else:
            self._use(by._groups_of(source, self._before) if hasattr(by, "_groups_of") else by)
        self._version = version

    def follow_source(self) -> None:
        if self._version != self._source._version():
            self._find_groups()
            self._laid_out = self._counted = None

    def _use(self, values: Any) -> None:
        groups = _numbered(values, len(self._source))
        self._groups_of, self._count = groups.take, int(groups.max(initial=0)) + 1
        self._by = f"Grouped over groups {checksum(groups.view(np.uint8)):016x}"

    def prepare(self, operations: Sequence[ChunkOp]) -> None:
        if not isinstance(by := self._given, Op):
            return
        if not hasattr(by, "_groups_of"):
            raise UsageError(f"Grouped's by is a {type(by).__name__}, which makes no groups")
        place = next((number for number, op in enumerate(operations) if op is by), None)
        if place is None:
            raise UsageError(
                f"Grouped's by is a {type(by).__name__} that is not a step of the pipeline; give "
                "the same object to both"
            )
        self._before = list(operations[:place])
        self._find_groups()

    def _arrange(self, ids: np.ndarray, amount: Any, key: np.uint64 | None) -> Arrangement:
        # numpy sorts integers of up to 16 bits several times as fast as wider ones.
        groups = self._groups_of(ids).astype(np.min_scalar_type(self._count), copy=False)
        return in_groups(groups, np.full(self._count, amount, np.int64), key)

    def _check_batches(self, batches: Batches) -> None:
        if self._last_batch == "drop" and batches.full:
            self._warn_of_starved(batches)

    def _warn_of_starved(self, batches: Batches) -> None:
        """Dropping a group's last few samples is usual, but dropping them all is seldom meant."""
        firsts = batches.borders[:-1]
        groups, full = self._groups_of(batches.ids[firsts]), firsts < batches.full
        if (starved := ~np.isin(groups, groups[full])).any() and not self._warned:
            self._warned = True
            example = self._source._describe(int(batches.ids[firsts[starved.argmax()]]))
            warn(
                f"last_batch='drop' serves nothing of {starved.sum()} group(s), which have fewer "
                f"than {self.size} samples in an epoch, such as that of {example}. Use "
                "last_batch='pad', smaller batches, or a longer Mix"
            )

    def _spares(self, batches: Batches, own: np.ndarray) -> dict[str, Any]:
        """They are from each group's first batch."""
        ids, borders = batches.ids, batches.borders
        groups, firsts = np.unique(self._groups_of(ids[borders[:-1]]), return_index=True)
        starts = borders[firsts]
        ends = np.minimum(borders[firsts + 1], starts + SPARES)
        spares = zip(groups.tolist(), starts.tolist(), ends.tolist(), strict=True)
        return {
            "groups": self._groups_of(ids[own]),
            "spares": {group: ids[start:end].tolist() for group, start, end in spares},
        }
