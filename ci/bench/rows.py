"""What a suite is made of: rows, each with its contenders, its metric and its target."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any


class Metric(Enum):
    CPU_TIME = "CPU ms per sample"
    THROUGHPUT = "samples a second"
    FIRST_BATCH = "seconds"
    PEAK_MEMORY = "MB"
    PADDING = "percent of the padded batches"
    BYTES_SENT = "KB per sample"
    BYTES_FETCHED = "times the bytes asked for"
    SIZE = "times the files' size"
    GIL_SHARE = "percent of CPU time"


class Contender:
    """A trial and its arguments. An argument that is callable is called when it is needed.

    `variables` gives more environment variables for the trial's process. With `once`, a trial that
    is measured from its process's start gets one round and no warm-up, because it starts slowly.
    With `epochs`, a round is exactly that many, because the trial's data would not last for more.
    """

    def __init__(
        self,
        label: str,
        trial: str,
        *,
        busy: bool = False,
        once: bool = False,
        epochs: int | None = None,
        variables: Callable[[], dict[str, str]] = dict,
        **arguments: Any,
    ) -> None:
        self.label = label
        self.library, self.function = trial.split(".")
        self.busy = busy
        self.once = once
        self.epochs = epochs
        self.variables = variables
        self._arguments = arguments

    def run_by(self, label: str, library: str) -> "Contender":
        """The same trial and arguments under another library."""
        other = copy.copy(self)
        other.label, other.library = label, library
        return other

    def arguments(self) -> dict[str, Any]:
        return {key: item() if callable(item) else item for key, item in self._arguments.items()}


@dataclass(frozen=True, kw_only=True)
class Row:
    """`subject` is compared with the best of `against`. `beside` is shown and not judged."""

    name: str
    title: str
    metric: Metric
    subject: Contender
    against: Sequence[Contender] = ()
    beside: Sequence[Contender] = ()
    # At most one target.
    times_faster: float | None = None
    percent_dearer: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    at_most_more: float | None = None
    charted: bool = False
    # Rows that name the same run are measured together, and a trial that they share runs once.
    # They must agree in their metric, `most_rounds` and `cold`.
    run: str = ""
    most_rounds: int | None = None  # for a figure that hardly varies, or whose rounds are long
    cold: bool = False  # each of the trial's epochs starts afresh, so none is needed to lead in
    compared_with_release: bool = True  # False if it cannot run the trial, or is a contender
    unavailable: str = ""  # why this machine cannot measure it, if it cannot

    @property
    def contenders(self) -> list[Contender]:
        return [self.subject, *self.against, *self.beside]

    def judge(self, medians: dict[str, float]) -> dict[str, str]:
        """The result, target and verdict in words, given the contenders that were present."""
        ours = medians[self.subject.label]
        unit = self.metric.value
        result = f"{figure(ours)} {unit}"
        if self.at_least is not None:
            return _judgement(
                result, f"at least {_amount(self.at_least, unit)}", ours >= self.at_least
            )
        if self.at_most is not None:
            return _judgement(
                result, f"at most {_amount(self.at_most, unit)}", ours <= self.at_most
            )
        if self.at_most_more is not None and self.against:
            more = ours - min(medians[r.label] for r in self.against)
            target = f"at most {_amount(self.at_most_more, unit)} more"
            result = f"{abs(more):.1f} {unit} {'less' if round(more, 1) < 0 else 'more'}"
            return _judgement(result, target, more <= self.at_most_more)
        if self.metric is Metric.PADDING and self.against:
            saved = 1 - (100 - medians[self.against[0].label]) / (100 - ours)
            return _judgement(f"padded batches are {saved:.0%} smaller", "", None)

        target = ""
        if self.times_faster is not None:
            target = (
                "at least as fast" if self.times_faster == 1 else f"{self.times_faster:g} times"
            )
        elif self.percent_dearer is not None:
            target = f"at most {self.percent_dearer:g}% dearer"
        speeds = {
            label: value / ours if self.metric is not Metric.THROUGHPUT else ours / value
            for rival in self.against
            if (value := medians.get(label := rival.label))
        }
        if not self.against:
            return _judgement(result, target, None)
        if not speeds:
            return {"result": "", "target": target, "verdict": "not judged"}
        best = min(speeds, key=speeds.__getitem__)
        better = "less than" if self.metric is Metric.PEAK_MEMORY else "as fast as"
        result, met = f"{speeds[best]:.2f} times {better} {best}", None
        if self.times_faster is not None:
            met = speeds[best] >= self.times_faster
        elif self.percent_dearer is not None:
            dearer = 100 * (1 / speeds[best] - 1)
            result = (
                f"{abs(dearer):.1f}% {'cheaper' if round(dearer, 1) < 0 else 'dearer'} than {best}"
            )
            met = dearer <= self.percent_dearer
        judgement = _judgement(result, target, met)
        if met and len(speeds) < len(self.against):
            judgement["verdict"] = "met, with a peer absent"
        return judgement


def _judgement(result: str, target: str, met: bool | None) -> dict[str, str]:
    verdict = {True: "met", False: "short", None: "no target"}[met]
    return {"result": result, "target": target, "verdict": verdict}


def _amount(value: float, unit: str) -> str:
    return "1 second" if (value, unit) == (1, "seconds") else f"{value:,g} {unit}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
