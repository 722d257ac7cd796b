"""Tars and Parquet files that are read where they lie, in a bucket that is 30 ms away."""

from functools import partial
from typing import Any

from ..bucket import Bucket
from ..data import Data
from ..epochs import REMEMBER_NOTHING
from ..rows import Contender, Metric, Row
from ..shards import MANY_FILES, Shards

NAMES = {"tars": "indexed tars", "plain": "uncompressed Parquet", "snappy": "Parquet with snappy"}
READ_AHEAD_MB = (1 << 30) / 1e6
PASSES_TO_FILL = 3  # They are three times the read-ahead budget.


def _rows(data: Data, shards: Shards, layout: str) -> list[Row]:
    urls, paths = partial(shards.urls, layout), partial(shards.paths, layout)
    has_targets = layout != "snappy"
    indexed = layout == "tars"  # Their sidecars give a first epoch the checkpoints too.

    def s3_and_disk(**more: Any) -> dict[str, Any]:
        trial = "fastio_in_place.long_epoch"
        s3 = Contender("S3", trial, files=urls, options=partial(Bucket.options_for, data), **more)
        return {"subject": s3, "against": [Contender("local files", trial, files=paths, **more)]}

    def speed(name: str, epoch: str, **more: Any) -> Row:
        return Row(
            name=name,
            title=f'{epoch} of over a minute from {NAMES[layout]} on S3, with `"blocks"`',
            metric=Metric.THROUGHPUT,
            times_faster=0.8 if has_targets and name == layout else None,
            most_rounds=1,
            cold=True,
            **s3_and_disk(passes=shards.passes, **more),
        )

    ranks = Contender(
        "eight ranks",
        "fastio_in_place.ranks",
        files=urls,
        passes=shards.passes,
        port=lambda: Bucket.of(data).port,
        photo_bytes=shards.photo_bytes,
    )
    return [
        speed(layout, "A first epoch", variables=dict if indexed else REMEMBER_NOTHING),
        Row(
            name=f"{layout}-bytes",
            title="What eight ranks fetch together in such an epoch",
            metric=Metric.BYTES_FETCHED,
            subject=ranks,
            at_most=1.3 if has_targets else None,
            most_rounds=1,
        ),
        Row(
            name=f"{layout}-memory",
            title="Peak memory in such an epoch, with read-ahead's 1 GiB",
            metric=Metric.PEAK_MEMORY,
            at_most_more=round(1.25 * READ_AHEAD_MB),
            most_rounds=1,
            **s3_and_disk(passes=PASSES_TO_FILL, once=True),
        ),
        *([] if indexed else [speed(f"{layout}-later", "A later epoch")]),
    ]


def rows(data: Data) -> list[Row]:
    shards = Shards(data)
    opening = Row(
        name="opening",
        title=f"Process start to the first sample of {MANY_FILES:,} Parquet files on S3",
        metric=Metric.FIRST_BATCH,
        subject=Contender(
            "fastio",
            "fastio_in_place.opening",
            source=shards.many_files,
            options=partial(Bucket.options_for, data),
        ),
        at_most=10,
        most_rounds=3,
    )
    return [*(row for layout in NAMES for row in _rows(data, shards, layout)), opening]
