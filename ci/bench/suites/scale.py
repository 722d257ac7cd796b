"""Many samples, small samples, and storage that is far away."""

from functools import partial
from typing import Any

from shell import BUILD

from ..bucket import Bucket
from ..data import Data
from ..large_data import LargeData
from ..rows import Contender, Metric, Row

BATCH_SIZE = 256
SMALL_WIDTH = 4
WIDE = 100_000, 1024  # rows, and the floats in each


def _many_samples(large: LargeData) -> list[Row]:
    def small(label: str, count: int) -> Contender:
        source = partial(large.rows, count, SMALL_WIDTH)
        return Contender(label, "fastio.rows", source=source, batch_size=BATCH_SIZE, batches=1000)

    few, some, many = map(
        small, ("1,000", "2 million", "20 million"), (1000, 2_000_000, 20_000_000)
    )
    return [
        Row(
            name="start",
            title="Process start to the first shuffled batch, by number of 16-byte samples",
            metric=Metric.FIRST_BATCH,
            subject=many,
            beside=[few],
            at_most=1,
        ),
        Row(
            name="memory",
            title="Peak memory, by number of samples",
            metric=Metric.PEAK_MEMORY,
            subject=many,
            against=[few],
            at_most_more=100,
            most_rounds=2,
        ),
        Row(
            name="tenfold-memory",
            title="Peak memory at ten times the dataset",
            metric=Metric.PEAK_MEMORY,
            subject=many,
            against=[some],
            percent_dearer=15,
            most_rounds=2,
        ),
        Row(
            name="tenfold-cost",
            title="Cost at ten times the dataset",
            metric=Metric.CPU_TIME,
            subject=many,
            against=[some],
            percent_dearer=15,
        ),
    ]


def _wide_rows(large: LargeData) -> list[Row]:
    common: dict[str, Any] = {"source": partial(large.rows, *WIDE), "batch_size": BATCH_SIZE}
    bare: dict[str, Any] = {**common, "table": partial(large.table, *WIDE)}
    cached = Contender("fastio", "fastio.rows", cache="memory", **common)
    ffcv = Contender("FFCV", "ffcv.rows", shape=WIDE, batch_size=BATCH_SIZE, folder=BUILD / "bench")
    return [
        Row(
            name="rows",
            title="Shuffled float32 rows of 4 KB, from the page cache",
            metric=Metric.CPU_TIME,
            subject=Contender("fastio", "fastio.rows", **common),
            against=[Contender("a bare C loop", "bare.rows", in_memory=False, **bare)],
            times_faster=0.7,
        ),
        Row(
            name="cached-rows",
            title='The same with `cache="memory"`',
            metric=Metric.CPU_TIME,
            subject=cached,
            against=[Contender("a bare gather", "bare.rows", in_memory=True, **bare)],
            times_faster=0.5,
        ),
        Row(
            name="cached-rows-ffcv",
            title="The same beside FFCV",
            metric=Metric.CPU_TIME,
            subject=cached,
            against=[ffcv],
            times_faster=1,
        ),
    ]


def rows(data: Data) -> list[Row]:
    large, trial = LargeData(data), "fastio.first_epoch"
    options = partial(Bucket.options_for, data)
    s3 = Row(
        name="s3",
        title='The training recipe\'s first epoch from S3, with `"blocks"` and 30 ms a request',
        metric=Metric.THROUGHPUT,
        subject=Contender("S3", trial, source=large.photos_url, shuffle="blocks", options=options),
        against=[Contender("a local file", trial, source=large.photos, shuffle=True)],
        times_faster=0.8,
        most_rounds=3,
        cold=True,
    )
    return [*_many_samples(large), *_wide_rows(large), s3]
