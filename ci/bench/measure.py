"""Measuring rows: their contenders take turns, round after round, and the median counts."""

import json
import os
import statistics
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import psutil

from .peers import Interpreter, Interpreters
from .process import TrialProcess
from .release import judge
from .report import describe_machine
from .rows import Contender, Metric, Row

# For each second of a round. At a share of 2%, five rounds have a standard error of about 0.1.
GIL_SAMPLES = 5000


@dataclass
class _Entrant:
    """A trial with its figures. It stands for all the contenders of a run that do the same."""

    contender: Contender
    python: Interpreter
    version: str = ""
    figures: list[float] = field(default_factory=list)

    def start(self) -> TrialProcess:
        each = self.contender
        python = self.python.with_variables(each.variables())
        process = TrialProcess(python, each.library, each.function, each.arguments())
        self.version = process.version
        return process


def runs(rows: list[Row]) -> list[list[Row]]:
    """The rows, with those together that name the same run."""
    together: dict[str, list[Row]] = {}
    for row in rows:
        together.setdefault(row.run or row.name, []).append(row)
    return list(together.values())


def measure(
    rows: list[Row], interpreters: Interpreters, rounds: int, seconds: float, *, with_release: bool
) -> list[dict[str, Any]]:
    """Measures the rows of one run. `with_release` says that they are from `against_release`."""
    distinct: dict[str, _Entrant] = {}
    entrants = {
        each: distinct.setdefault(_work_of(each), _Entrant(each, python))
        for row in rows
        for each in row.contenders
        if (python := interpreters.find(each.library))
    }
    # Ours and the release's differ least, so their turns lie closest together.
    order = sorted(distinct.values(), key=lambda each: "fastio" not in each.contender.library)
    shared = {
        "machine": describe_machine(),
        "round_seconds": seconds,
        "background_cores": _take_turns(rows[0], order, rounds, seconds),
    }
    return [_result(row, entrants, with_release) | shared for row in rows]


def _work_of(each: Contender) -> str:
    work = [each.library, each.function, each.busy, each.variables(), each.arguments()]
    return json.dumps(work, default=str, sort_keys=True)


def _take_turns(row: Row, entrants: list[_Entrant], rounds: int, seconds: float) -> float:
    """Gathers each entrant's figures. Returns how many cores other programs were using."""
    background = []
    with ExitStack() as stack:
        running = {}
        for entrant in (each for each in entrants if not each.contender.once):
            # Warms the page cache and the bytecode cache, and lets compilers run.
            running[entrant.contender] = process = stack.enter_context(closing(entrant.start()))
            process.run_round(None if row.cold else 0)
            process.settled_cpu_seconds()
        if hasattr(os, "sync"):
            os.sync()  # Otherwise the system would be writing new inputs during the rounds.
        for number in range(min(rounds, row.most_rounds or rounds)):
            background.append(_busy_cores())
            # Reversed every other round, so that a drift in the machine favours nobody.
            for entrant in entrants[:: -1 if number % 2 else 1]:
                contender = entrant.contender
                if contender.once and number:
                    continue
                if row.metric in (Metric.FIRST_BATCH, Metric.PEAK_MEMORY):
                    with closing(entrant.start()) as fresh:
                        entrant.figures.append(_from_start(row.metric, fresh, seconds))
                else:
                    entrant.figures.append(_round(row, contender, running[contender], seconds))
    return statistics.mean(background)


def _result(row: Row, entrants: dict[Contender, _Entrant], with_release: bool) -> dict[str, Any]:
    present = [each for each in row.contenders if each in entrants]
    values = {each.label: entrants[each].figures for each in present}
    medians = {label: statistics.median(series) for label, series in values.items()}
    judgement = judge(row.metric, *values.values()) if with_release else row.judge(medians)
    return {
        "name": row.name,
        "title": row.title,
        "unit": row.metric.value,
        "charted": row.charted,
        "contenders": [
            {
                "label": each.label,
                "library": each.library,
                "median": medians.get(each.label),
                "rounds": values.get(each.label, []),
            }
            for each in row.contenders
        ],
        "versions": {each.library: entrants[each].version for each in present},
        "most_rounds": row.most_rounds,
        **judgement,
    }


def _round(row: Row, contender: Contender, process: TrialProcess, seconds: float) -> float:
    if row.metric in (Metric.CPU_TIME, Metric.THROUGHPUT):
        return _steady(row, contender, process, seconds)
    if row.metric is Metric.GIL_SHARE:
        return _gil_share(process, seconds)
    if row.metric is Metric.BYTES_SENT:
        done = process.run_round(seconds)
        return float(done["bytes_sent"] / done["samples"] / 1000)
    done = process.run_round(0)
    if row.metric is Metric.PADDING:
        return float(100 * (1 - done["frames"] / done["padded_frames"]))
    if row.metric is Metric.SIZE:
        return float(done["packed_bytes"] / done["file_bytes"])
    return float(done["fetched"] / done["asked_for"])


def _steady(row: Row, contender: Contender, process: TrialProcess, seconds: float) -> float:
    # Work done ahead must not come free. CPU time runs from full queues to full queues, and
    # the clock starts after an epoch that empties them.
    before = process.cpu_seconds()  # It has been idle since its warm-up or its last round.
    lead_in = row.metric is Metric.THROUGHPUT and not row.cold
    done = process.run_round(
        0 if contender.epochs else seconds,
        epochs=contender.epochs or 1,
        lead_in=lead_in,
        busy=contender.busy,
    )
    spent = process.settled_cpu_seconds() - before
    if row.metric is Metric.THROUGHPUT:
        return float(done["samples"] / done["seconds"])
    return float(1000 * spent / done["samples"])


def _gil_share(process: TrialProcess, seconds: float) -> float:
    counts: Counter[str] = Counter()
    while counts["gil_samples"] < GIL_SAMPLES * seconds:
        counts.update(process.run_round(seconds))
    process.settled_cpu_seconds()
    return 100 * counts["gil_nanoseconds"] / counts["sampled_nanoseconds"]


def _from_start(metric: Metric, process: TrialProcess, seconds: float) -> float:
    if metric is Metric.FIRST_BATCH:
        return process.seconds_to_first_batch
    process.run_round(seconds)
    process.settled_cpu_seconds()  # Queues are at their fullest when the consumer pauses.
    return process.peak_resident_bytes() / 1e6


def _busy_cores() -> float:
    """How many cores other programs are using, seen while every contender is idle."""
    psutil.cpu_percent()
    time.sleep(0.2)
    return float(psutil.cpu_percent() * psutil.cpu_count() / 100)
