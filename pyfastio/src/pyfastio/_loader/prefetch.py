"""Keeping the coming batches under way."""

import itertools
from collections import deque
from collections.abc import Iterator
from math import inf
from typing import Any

from .._device.devices import Transfer
from .._engine.device.delivery import Delivery
from .._engine.executor import Executor, Job, Postponed
from .._engine.pacing import Pace, Room
from .._engine.read_ahead import ReadAhead
from .._engine.recipe import Batch, Recipe, Remake
from .._engine.spans import may_span, most_span_bytes, spans_of
from .._order.schedule import Asker, BatchSpec, Steps
from .._system.blame import pass_on_interruption

_numbers = itertools.count()


class Prefetcher:
    """Jobs for the next few batches, in order. Dropping it cancels them."""

    def __init__(self, executor: Executor, recipe: Recipe, delivery: Delivery) -> None:
        self.executor = executor
        self.recipe = recipe
        self._delivery = delivery
        self._jobs: deque[tuple[BatchSpec, Job]] = deque()
        self._sent_ahead: Transfer | None = None  # of the first job
        self._streak = 0  # The rows that have been taken since the start, or the last bad sample.
        self.refill_at = inf  # With more jobs than this under way, there is no room for a span.
        self.epoch = 0  # The one that its iterator is in.
        self._number = next(_numbers)
        self.read_ahead: ReadAhead | None = None

    def afresh(self, executor: Executor, recipe: Recipe | None = None) -> "Prefetcher":
        return Prefetcher(executor, recipe or self.recipe, self._delivery)

    @property
    def under_way(self) -> int:
        return len(self._jobs)

    def keep(self, coming: Iterator[BatchSpec]) -> None:
        """Cancel the jobs that are not the first batches of `coming`."""
        matches = (spec == wanted for (spec, _), wanted in zip(self._jobs, coming, strict=False))
        self.cancel(sum(itertools.takewhile(bool, matches)))

    def _room(self, schedule: Steps) -> Room:
        """Chunks grow as batches are taken, so that the first come soon and a break wastes little.

        They start small again after a bad sample, as each one costs its span's work.
        """
        if not may_span(self.recipe):
            return Room(0)
        # Among several threads, long chunks would leave the end of a short epoch to one of them.
        epochs = 2 if self.executor.workers == 1 else 1
        steps = -(-schedule.share // schedule.batch_size)
        rows = min(2 * self._streak, epochs * steps * schedule.batch_size)
        if self.read_ahead:
            rows = min(rows, self.read_ahead.safe_lead)
        return Room(rows, most_span_bytes(self.recipe))

    def extend(self, later: Iterator[BatchSpec], schedule: Steps) -> None:
        """Start the first of the batches that come after those under way, if there is room."""
        pace = self.executor.pace(schedule.batch_size, self._room(schedule))
        self.refill_at = pace.depth - pace.span if pace.span > 1 else inf
        spans = spans_of(later, pace.span)
        while len(self._jobs) + pace.span <= pace.depth and (specs := next(spans, None)):
            self._submit(specs, pace)

    def _recipe_for(self, spec: BatchSpec) -> Recipe:
        return self.read_ahead.recipe_for(spec) if self.read_ahead else self.recipe

    def _asker(self) -> Asker | None:
        """Only worker processes that may read ahead need to know."""
        if not (self.recipe.read_wish and self.recipe.read_wish.processes):
            return None
        self.executor.askers.add(self._number)
        return Asker(self._number, self.epoch, frozenset(self.executor.askers))

    def _submit(self, specs: list[BatchSpec], pace: Pace) -> None:
        recipe = self._recipe_for(specs[0])
        if len(specs) > 1 and recipe is not self._recipe_for(specs[-1]):
            for spec in specs:
                self._submit([spec], pace)
            return
        # The specs are kept as they came, so that a batch which is made again uses the host.
        asked, trusted, asker = specs, self._delivery.trusted_on_gpu, self._asker()
        if asker or trusted != specs[0].trusted_on_gpu:
            asked = [spec._replace(trusted_on_gpu=trusted, asker=asker) for spec in specs]
        self._jobs.extend(zip(specs, self.executor.submit_ahead(recipe, asked, pace), strict=True))

    def wait(self) -> None:
        """Wait until the first job is done. An interruption leaves it in place."""
        spec, job = self._jobs[0]
        self.executor.wait(job)
        if isinstance(job.error, Postponed):
            self._jobs[0] = spec, (job := self.executor.submit(self._recipe_for(spec), spec))
            self.executor.wait(job)

    def take(self) -> tuple[Batch, Any]:
        """The first job's batch, and that batch as the user gets it."""
        transfer, self._sent_ahead = self._sent_ahead, None
        spec, job = self._jobs.popleft()
        streak, self._streak = self._streak, 0
        batch = job.take()
        while True:
            try:
                transfer = transfer or self._delivery.send(self.recipe, spec, batch.values)
                delivered = self._delivery.receive(transfer)
                break
            except Remake as remake:
                spec, transfer = remake.spec, None
            self.executor.wait(job := self.executor.submit(self._recipe_for(spec), spec))
            batch = job.take()
        if not batch.faults:
            self._streak = streak + batch.rows
        if self._delivery.sends_ahead and self._jobs:
            self._send_ahead(*self._jobs[0])
        self._delivery.warn(batch.doubts)
        return batch, delivered

    def _send_ahead(self, spec: BatchSpec, job: Job) -> None:
        if batch := job.ready:
            try:
                self._sent_ahead = self._delivery.send(self.recipe, spec, batch.values)
            except Exception as error:  # The batch is sent again at its own turn, and raises then.
                pass_on_interruption(error)

    def cancel(self, keep: int = 0) -> None:
        while len(self._jobs) > keep:
            self._jobs.pop()[1].cancelled = True
        if not keep:
            self._sent_ahead = None

    def stop(self) -> None:
        self.cancel()
        self.executor.askers.discard(self._number)
        if self.read_ahead:
            self.read_ahead.close()

    def __del__(self) -> None:
        if hasattr(self, "read_ahead"):  # unless Ctrl-C cut its making short
            self.stop()
