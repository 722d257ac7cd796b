"""Batches that are cut from a whole epoch, whatever the ranks, which then take them in turn."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import UsageError
from ..._order.order import Order, Runs
from ..._order.plan import Plan, evened
from ..._order.ranks import Ranks
from .base import Batching, Layout, Pass, padding_warning

# Each size or total that an epoch was planned with, and the position from which it held.
Amounts = Sequence[Sequence[Any]]


class Cuts(NamedTuple):
    """Where an epoch's batches lie, or those from some position on."""

    borders: np.ndarray
    full: int  # If batches have one size, the position at which the full ones end.


class InTurns(Batching):
    _by: str  # What tells these batches from others. States hold it, so its wording must stay.

    def __init__(self, amount: float, last_batch: str, ranks: Ranks) -> None:
        """`amount` is a size or a total."""
        self._amount, self._last_batch, self._ranks = amount, last_batch, ranks
        # The latest results, after what they were made for. Planning may take seconds.
        self._laid_out: tuple[object, Pass] | None = None
        self._counted: tuple[object, int] | None = None

    @abstractmethod
    def _plan(self, order: Order, epoch: int, start: int, amounts: Amounts) -> tuple[Plan, str]:
        """This rank's batches from `start` on, and the warning that `_own_turns` gives."""

    def _ends(self, cuts: Cuts, start: int, ranks: int) -> np.ndarray:
        """Where each batch of any rank ends."""
        borders, mode = cuts.borders, self._last_batch
        if mode == "partial" or (mode == "pad" and self.size is None):
            return evened(borders, start, ranks)
        ends = borders[borders > start]
        if mode == "drop":
            ends = ends if self.size is None else ends[ends <= cuts.full]
            ends = ends[: len(ends) - len(ends) % ranks]
        return np.asarray(ends)

    def _own_turns(self, cuts: Cuts, start: int) -> tuple[dict[str, Any], str]:
        """The members of this rank's `Plan`, and the warning of any padding."""
        rank, ranks = self._ranks.resolve()
        ends = self._ends(cuts, start, ranks)
        length, borders = int(cuts.borders[-1]), np.append(start, ends)
        firsts, counts = borders[:-1][rank::ranks], np.diff(borders)[rank::ranks]
        steps = len(firsts) if self._last_batch == "uneven" else -(-len(ends) // ranks)
        if lacking := len(firsts) < steps:
            firsts, counts = np.append(firsts, length - 1), np.append(counts, 1)
        reached = borders[np.minimum(np.arange(steps + 1) * ranks, len(ends))]
        if self._last_batch == "drop":
            reached[-1] = length
        members = {
            "counts": counts,
            "firsts": firsts,
            "reached": reached,
            "length": length,
            "share": -(-length // ranks),
            "rows_each": self.size if self._last_batch == "pad" else None,
            "only_padding_last": lacking,
        }
        return members, self._padding(length, start, len(ends), ranks)

    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        amounts = [*saved.notes.get("amounts", ())] if 0 < start < order.length else []
        if not amounts or amounts[-1][0] != self._amount:
            amounts = [each for each in amounts if each[1] < start]
            amounts.append([self._amount, start if amounts else 0])
        wanted = order, epoch, start, amounts, self._ranks.resolve(), self._by
        if self._laid_out is None or self._laid_out[0] != wanted:
            self._laid_out = None
            plan, padded = self._plan(order.in_runs_of(Runs()), epoch, start, amounts)
            layout = Layout(Runs(), {"by": self._by, "amounts": amounts})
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
