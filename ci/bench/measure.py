"""Measuring a row: its contenders take turns, round after round, and the median counts."""

import statistics
import time
from collections import Counter
from contextlib import ExitStack, closing
from typing import Any

import psutil

from .peers import Interpreters
from .process import TrialProcess
from .release import judge
from .report import describe_machine
from .rows import Contender, Metric, Row

# For each second of a round. At a share of 2%, five rounds have a standard error of about 0.1.
GIL_SAMPLES = 5000


def measure(
    row: Row, interpreters: Interpreters, rounds: int, seconds: float, *, with_release: bool
) -> dict[str, Any]:
    """`with_release` says that the row is from `against_release`, and is to be judged as such."""
    pythons = {each: found for each in row.contenders if (found := interpreters.find(each.library))}
    present = list(pythons)
    values: dict[str, list[float]] = {each.label: [] for each in present}
    versions, background = {}, []

    def start(contender: Contender) -> TrialProcess:
        arguments = contender.arguments()
        python = pythons[contender].with_variables(contender.variables())
        process = TrialProcess(python, contender.library, contender.function, arguments)
        versions[contender.library] = process.version
        return process

    with ExitStack() as stack:
        running = {}
        for contender in (each for each in present if not each.once):
            # Warms the page cache and the bytecode cache, and lets compilers run.
            running[contender] = process = stack.enter_context(closing(start(contender)))
            process.run_round(None if row.cold else 0)
            process.settled_cpu_seconds()
        for number in range(min(rounds, row.most_rounds or rounds)):
            background.append(_busy_cores())
            # Reversed every other round, so that a drift in the machine favours nobody.
            for contender in present[:: -1 if number % 2 else 1]:
                if contender.once and number:
                    continue
                if row.metric in (Metric.CPU_TIME, Metric.THROUGHPUT):
                    value = _steady(row, running[contender], seconds, contender.busy)
                elif row.metric is Metric.PADDING:
                    done = running[contender].run_round(0)
                    value = 100 * (1 - done["frames"] / done["padded_frames"])
                elif row.metric is Metric.BYTES_SENT:
                    done = running[contender].run_round(seconds)
                    value = done["bytes_sent"] / done["samples"] / 1000
                elif row.metric is Metric.GIL_SHARE:
                    value = _gil_share(running[contender], seconds)
                elif row.metric is Metric.BYTES_FETCHED:
                    done = running[contender].run_round(0)
                    value = done["fetched"] / done["asked_for"]
                else:
                    with closing(start(contender)) as fresh:
                        value = _from_start(row.metric, fresh, seconds)
                values[contender.label].append(value)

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
        "machine": describe_machine(),
        "versions": versions,
        "most_rounds": row.most_rounds,
        "round_seconds": seconds,
        "background_cores": statistics.mean(background),
        **judgement,
    }


def _steady(row: Row, process: TrialProcess, seconds: float, busy: bool) -> float:
    # Work done ahead must not come free. CPU time runs from full queues to full queues, and
    # the clock starts after an epoch that empties them.
    before = process.cpu_seconds()  # It has been idle since its warm-up or its last round.
    lead_in = row.metric is Metric.THROUGHPUT and not row.cold
    done = process.run_round(seconds, lead_in=lead_in, busy=busy)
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
