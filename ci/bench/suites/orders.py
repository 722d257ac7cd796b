"""Starting and resuming a mixture of a billion samples, and planning an epoch of budgets."""

from functools import partial
from pathlib import Path

from ..data import Data
from ..large_data import LargeData
from ..rows import Contender, Metric, Row
from .scale import SMALL_WIDTH

PACK_ROWS, COPIES = 20_000_000, 50
LENGTHS = 10_000_000
RATE, BUDGET_SECONDS = 16_000, 200


def _lengths(data: Data) -> Path:
    """They are spread as the clips of a speech corpus are, from 1 to 30 seconds."""
    import numpy as np

    if not (path := data.scratch / "lengths.npy").exists():
        seconds = np.random.default_rng(0).lognormal(2, 0.6, LENGTHS).clip(1, 30)
        np.save(path, (seconds * RATE).astype(np.int64))
    return path


def rows(data: Data) -> list[Row]:
    large = LargeData(data)

    def mixture(name: str, title: str, resume: bool, metric: Metric, at_most: int) -> Row:
        pack = partial(large.rows, PACK_ROWS, SMALL_WIDTH)
        trial = "fastio_orders.mixture"
        return Row(
            name=name,
            title=title,
            metric=metric,
            subject=Contender("fastio", trial, source=pack, copies=COPIES, resume=resume),
            at_most=at_most,
            most_rounds=2 if metric is Metric.PEAK_MEMORY else None,
            compared_with_release=False,
        )

    start = "Process start to the first batch of a mixture of a billion samples in 50 sources"
    planning = Contender(
        "fastio",
        "fastio_orders.budget",
        source=partial(large.rows, LENGTHS, SMALL_WIDTH),
        lengths=partial(_lengths, data),
        total=RATE * BUDGET_SECONDS,
    )
    return [
        mixture("start", start, False, Metric.FIRST_BATCH, 1),
        mixture("resume", "The same, resumed at its middle", True, Metric.FIRST_BATCH, 1),
        mixture("start-memory", "Peak memory of that mixture", False, Metric.PEAK_MEMORY, 100),
        mixture("resume-memory", "The same, resumed at its middle", True, Metric.PEAK_MEMORY, 100),
        Row(
            name="budget",
            title="Process start to the first batch of a budget over 10 million lengths",
            metric=Metric.FIRST_BATCH,
            subject=planning,
            at_most=3,
            compared_with_release=False,
        ),
    ]
