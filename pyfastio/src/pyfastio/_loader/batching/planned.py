"""Batches that are planned for a whole epoch, whatever the ranks, and then dealt to them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._base.random import stream_key
from ..._order.grouping import Arrangement, ranges
from ..._order.order import Order, Runs
from ..._order.plan import Plan, evened
from ..._order.ranks import Ranks
from ..._system.memory import usable_memory
from .base import Batching, Layout, Pass, padding_warning

SPARES = 16  # So many samples are kept to stand in for bad ones.
_IDS_AT_ONCE = 1 << 18
_BYTES_EACH = 40  # What planning takes for a sample, at its peak.

# Each size or total that an epoch was planned with, and the position from which it held.
_Amounts = Sequence[Sequence[Any]]


class Batches(NamedTuple):
    """An epoch's batches, or those from some position on."""

    ids: np.ndarray  # By position, for the whole epoch.
    borders: np.ndarray
    full: int  # Under `Grouped`, the position at which the full batches end.


class Planned(Batching):
    _by: str  # What tells these groups from others. States hold it, so its wording must stay.

    def __init__(self, amount: float, last_batch: str, ranks: Ranks, replacing: bool) -> None:
        """`amount` is a size or a total."""
        self._amount, self._last_batch, self._ranks = amount, last_batch, ranks
        self._replacing = replacing
        # The latest results, after what they were made for. Planning may take seconds.
        self._laid_out: tuple[object, Pass] | None = None
        self._counted: tuple[object, int] | None = None

    @abstractmethod
    def _arrange(self, ids: np.ndarray, amount: Any, key: np.uint64 | None) -> Arrangement:
        """Make batches of these samples. There is a `key` if the order is random."""

    @abstractmethod
    def _spares(self, batches: Batches, own: np.ndarray) -> dict[str, Any]:
        """A `Plan`'s `groups` and `spares`, for the batches that start at the positions `own`."""

    def _arrangements(
        self, order: Order, epoch: int, ids: np.ndarray, amounts: _Amounts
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

    def _batches(self, order: Order, epoch: int, amounts: _Amounts) -> Batches:
        ids = self._ids(order, epoch)
        *_, last = self._arrangements(order, epoch, ids, amounts)
        return Batches(ids[last.places], last.borders, int(last.closed[-1]))

    def _ends(self, batches: Batches, start: int, ranks: int) -> np.ndarray:
        """Where each batch of any rank ends."""
        borders, mode = batches.borders, self._last_batch
        if mode == "partial" or (mode == "pad" and self.size is None):
            return evened(borders, start, ranks)
        ends = borders[borders > start]
        if mode == "drop":
            ends = ends if self.size is None else ends[ends <= batches.full]
            ends = ends[: len(ends) - len(ends) % ranks]
        return np.asarray(ends)

    def _dealt(self, batches: Batches, start: int, ends: np.ndarray, rank: int, ranks: int) -> Plan:
        length, borders = len(batches.ids), np.append(start, ends)
        firsts, counts = borders[:-1][rank::ranks], np.diff(borders)[rank::ranks]
        steps = len(firsts) if self._last_batch == "uneven" else -(-len(ends) // ranks)
        if lacking := len(firsts) < steps:
            firsts, counts = np.append(firsts, length - 1), np.append(counts, 1)
        reached = borders[np.minimum(np.arange(steps + 1) * ranks, len(ends))]
        if self._last_batch == "drop":
            reached[-1] = length
        return Plan(
            samples=batches.ids[ranges(firsts, counts)],
            counts=counts,
            firsts=firsts,
            reached=reached,
            length=length,
            share=-(-length // ranks),
            rows_each=self.size if self._last_batch == "pad" else None,
            only_padding_last=lacking,
            **(self._spares(batches, firsts) if self._replacing else {}),
        )

    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        amounts = [*saved.notes.get("amounts", ())] if 0 < start < order.length else []
        if not amounts or amounts[-1][0] != self._amount:
            amounts = [each for each in amounts if each[1] < start]
            amounts.append([self._amount, start if amounts else 0])
        rank, ranks = self._ranks.resolve()
        wanted = order, epoch, start, amounts, rank, ranks, self._by
        if self._laid_out is None or self._laid_out[0] != wanted:
            self._laid_out = None
            batches = self._batches(order.in_runs_of(Runs()), epoch, amounts)
            ends = self._ends(batches, start, ranks)
            padded = self._padding(order.length, start, len(ends), ranks)
            layout = Layout(Runs(), {"by": self._by, "amounts": amounts})
            plan = self._dealt(batches, start, ends, rank, ranks)
            self._laid_out = wanted, Pass(plan, layout, padded)
        return self._laid_out[1]

    def _padding(self, length: int, start: int, batches: int, ranks: int) -> str:
        """The warning of padding that a resumed epoch needs. A whole one is refused instead."""
        if self._last_batch == "drop" and not (batches or start):
            warn(
                f"last_batch='drop' leaves no batch at all ({length} samples, {ranks} rank(s)); "
                "use smaller batches, or last_batch='partial' or 'pad'"
            )
        if self._last_batch != "partial" or not batches % ranks:
            return ""
        if start:
            return padding_warning(length - start, ranks)
        raise UsageError(
            f"last_batch='partial' cannot give each of {ranks} ranks the same number of non-empty "
            f"batches, even with each of the {length} samples alone in one; use last_batch='pad' "
            "or 'drop', or 'uneven' for evaluation"
        )

    def count(self, order: Order, epoch: int) -> int:
        wanted = order, 0 if order.same_every_epoch else epoch, self._ranks.resolve(), self._by
        if self._counted is None or self._counted[0] != wanted:
            self._counted = wanted, len(self.lay_out(order, epoch, 0, Layout(), False).steps)
        return self._counted[1]

    def blank_notes(self) -> dict[str, Any]:
        return {"by": self._by, "amounts": []}

    def _check_notes(self, notes: Mapping[str, Any], position: int) -> None:
        try:
            amounts, starts = zip(*notes["amounts"], strict=True)
            valid = all(type(each) is int and 0 <= each <= position for each in starts)
            valid = valid and all(type(a) in (int, type(self._amount)) and a > 0 for a in amounts)
        except (KeyError, TypeError, ValueError):
            valid = False
        if not valid or list(starts) != sorted({0, *starts}):
            raise UsageError(f"the state is damaged: batching {notes!r:.200}")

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
