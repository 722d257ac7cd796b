"""`on_error="replace"`: the record and the budget of the samples that were replaced."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base import arguments
from .._base.errors import DataError, UsageError

_DEFAULT_SHARE, _DEFAULT_COUNT = 0.01, 10  # whichever allows more


class Fault(NamedTuple):
    """A row of a batch that holds a substitute."""

    row: int
    sample: int  # the bad one
    cause: str


@dataclass(frozen=True)
class BadSample:
    """An entry of `Loader.errors`. Its arguments are also its attributes, and it prints as `cause`.

    Args:
        index: The id of the sample that was replaced.
        epoch: The epoch of its first failure.
        cause: The message of that failure, which names the sample.

    Example:
        loader = fio.Loader("train.fio", 4, pipeline=[T.CenterCrop(32)], on_error="replace")
        batches = list(loader)
        for bad in loader.errors:
            print(bad.index, bad.cause)
    """

    index: int
    epoch: int
    cause: str

    def __str__(self) -> str:
        return self.cause


def _checked_budget(value: Any) -> int | float:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        if not 0 <= float(value) <= 1:
            raise UsageError(f"max_errors must be a whole number or a share of 0 to 1, not {value}")
        return float(value)
    return arguments.integer("max_errors", value, 0)


class ErrorLog:
    """One entry per bad sample, so that it does not grow from epoch to epoch."""

    def __init__(self, on_error: str, max_errors: int | float | None) -> None:
        self.replacing = arguments.choice("on_error", on_error, ("raise", "replace")) == "replace"
        if max_errors is not None and not self.replacing:
            raise UsageError("max_errors is the budget of on_error='replace'; pass that too")
        self._max_errors = None if max_errors is None else _checked_budget(max_errors)
        self.samples: dict[int, BadSample] = {}

    def _budget(self, rows: int) -> int:
        if self._max_errors is None:
            return max(int(_DEFAULT_SHARE * rows), _DEFAULT_COUNT)
        if isinstance(self._max_errors, float):
            return int(round(self._max_errors * rows, 6))  # 0.29 * 100 is just short of 29
        return self._max_errors

    def record(self, faults: Sequence[Fault], epoch: int, so_far: int, rows: int) -> None:
        """Raises if `so_far`, these included, is too many for a pass over `rows` samples."""
        for _, sample, cause in faults:
            self.samples.setdefault(sample, BadSample(sample, epoch, cause))
        if so_far > (budget := self._budget(rows)):
            raise DataError(
                f"epoch {epoch} has met {so_far} bad sample(s), more than its budget of {budget}. "
                f"Mend them (loader.errors lists them), or raise max_errors. The latest is "
                f"{faults[-1].cause}"
            )
