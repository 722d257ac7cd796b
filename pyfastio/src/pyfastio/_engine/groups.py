"""Making several cheap batches as one, since a job's own Python would cost more than their rows."""

from collections.abc import Sequence
from typing import Any

from .._data.fields import Numeric
from .._order.schedule import BatchSpec
from .executor import Executor, Job
from .recipe import Batch, Recipe


def may_group(recipe: Recipe) -> bool:
    """Whether rows are only read, into arrays or lists that can be cut into batches."""
    pipeline = recipe.pipeline
    kinds = pipeline.inputs.values()
    ragged = recipe.ragged or any(isinstance(f, Numeric) and f._always_ragged for f in kinds)
    return not (pipeline.steps or recipe.unfinished or ragged or recipe.source._runs_user_code)


def follows(spec: BatchSpec, before: BatchSpec) -> bool:
    full = spec.valid_rows == spec.rows and before.valid_rows == before.rows
    return full and spec[:3] == (
        before.epoch,
        before.first + before.rows * spec.stride,
        before.stride,
    )


class _Share(Job):
    """One batch of a group. If the group fails, it is made alone, to meet its own fate."""

    def __init__(
        self, group: Job, start: int, executor: Executor, recipe: Recipe, spec: BatchSpec
    ) -> None:
        self.cancelled = False
        self._outcome = None
        self._group = group
        self._start = start
        self._request = executor, recipe, spec
        self._alone: Job | None = None

    @property
    def ready(self) -> Batch | None:
        if self._outcome is None and (whole := self._group.ready):
            rows, first = self._request[2].rows, not self._start
            own = slice(self._start, self._start + rows)
            values: dict[str, Any] = {name: column[own] for name, column in whole.values.items()}
            cpu_seconds = whole.cpu_seconds * rows / whole.rows
            faults = whole.faults and [
                fault._replace(row=fault.row - own.start)
                for fault in whole.faults
                if own.start <= fault.row < own.stop
            ]
            self._outcome = Batch(values, rows, whole.seconds if first else {}, cpu_seconds, faults)
        return super().ready

    def wait(self, timeout: float) -> bool:
        if self._alone is None:
            if not self._group.wait(timeout):
                return False
            if self.ready:
                return True
            executor, recipe, spec = self._request
            self._alone = executor.submit(recipe, spec)
        return self._alone.wait(timeout)

    def take(self) -> Batch:
        return self._alone.take() if self._alone else super().take()


def submit_together(executor: Executor, recipe: Recipe, specs: Sequence[BatchSpec]) -> list[Job]:
    """A job for each of these batches, which follow one another."""
    if len(specs) == 1:
        return [executor.submit(recipe, specs[0])]
    rows, jobs, start = sum(spec.rows for spec in specs), list[Job](), 0
    group = executor.submit(recipe, specs[0]._replace(valid_rows=rows, rows=rows))
    for spec in specs:
        jobs.append(_Share(group, start, executor, recipe, spec))
        start += spec.rows
    return jobs
