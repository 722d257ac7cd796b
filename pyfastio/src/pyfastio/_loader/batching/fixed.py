"""Batches of one size."""

import dataclasses

from ..._order.order import Order, Runs
from ..._order.ranks import Ranks
from ..._order.schedule import Schedule
from .base import Batching, Layout, Pass, padding_warning


class Fixed(Batching):
    size: int

    def __init__(self, size: int, last_batch: str, ranks: Ranks) -> None:
        self.size, self._last_batch, self._ranks = size, last_batch, ranks
        self._schedule: Schedule | None = None

    def _whole_epoch(self, order: Order) -> Schedule:
        if self._schedule is None or self._ranks.outdated:
            self._schedule = None
            schedule = Schedule(order.length, self.size, self._last_batch, *self._ranks.resolve())
            schedule.check()
            self._schedule = schedule
        return self._schedule

    def count(self, order: Order, epoch: int) -> int:
        return len(self._whole_epoch(order))

    def check(self, order: Order) -> None:
        self._whole_epoch(order)

    def lay_out(self, order: Order, epoch: int, start: int, saved: Layout, peeking: bool) -> Pass:
        schedule = dataclasses.replace(self._whole_epoch(order), start=start)
        ranks = schedule.world_size
        layout = saved if start else Layout(Runs(self.size * ranks, ranks))
        if schedule.possible:
            return Pass(schedule, layout)
        padded = dataclasses.replace(schedule, last_batch="pad", batch_size=1)
        return Pass(padded, layout, padding_warning(order.length - start, ranks))
