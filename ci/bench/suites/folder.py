"""Batches straight from a folder of photos."""

from typing import Any

from ..data import Data
from ..epochs import First, Forgetful, Later, new_photos
from ..rows import Contender, Metric, Row
from . import CENTRE_RUN, CROP, CROP_RUN, ffcv, file_readers, release


def _costs(data: Data, epochs: Later) -> list[Row]:
    photos, fastio = data.originals, epochs.reader
    return [
        Row(
            name="train",
            title=f"{CROP}, from a folder",
            metric=Metric.CPU_TIME,
            subject=fastio("fastio"),
            against=file_readers(photos, job="train"),
            beside=[] if epochs.first else [ffcv(data, photos, job="train")],
            times_faster=1.5,
            run=CROP_RUN,
        ),
        Row(
            name="normalise",
            title="The same, normalised to float32 CHW",
            metric=Metric.CPU_TIME,
            subject=fastio("float32", job="normalise"),
            against=[fastio("uint8")],
            percent_dearer=10,
            run=CROP_RUN,
        ),
        Row(
            name="evaluate",
            title="Resize to 256 and centre crop to 224, from a folder",
            metric=Metric.CPU_TIME,
            subject=fastio("fastio", job="evaluate"),
            against=file_readers(photos, job="evaluate"),
            beside=[] if epochs.first else [ffcv(data, photos, job="evaluate")],
            times_faster=1.3,
            run=CENTRE_RUN,
        ),
    ]


def _rates(data: Data, epochs: Later) -> list[Row]:
    photos, fastio = data.originals, epochs.reader
    busy, idle = fastio("fastio", busy=True), fastio("fastio with an idle consumer")
    busy_peers = [
        Contender("DALI", "dali.images", source=photos, job="train", busy=True),
        ffcv(data, photos, job="train", busy=True),
    ]
    return [
        Row(
            name="threads",
            title="Two threads against one",
            metric=Metric.THROUGHPUT,
            subject=fastio("two threads", threads=2),
            against=[fastio("one thread")],
            times_faster=1.8,
        ),
        Row(
            name="busy",
            title="One thread, while the consumer runs Python flat out",
            metric=Metric.THROUGHPUT,
            subject=busy,
            against=[idle],
            beside=[
                release(busy),
                release(idle, "the release with an idle consumer"),
                *([] if epochs.first else busy_peers),
            ],
            times_faster=0.8,
        ),
    ]


def rows(data: Data) -> list[Row]:
    def fresh(label: str, job: str = "train") -> Contender:
        arguments: dict[str, Any] = {"source": new_photos(data), "job": job, "threads": 2}
        return Contender(label, "fastio.images", **arguments)

    first, forgetful, later = First(data), Forgetful(data), Later(data)
    return [
        *map(first.named, _costs(data, first)),
        *map(forgetful.named, _rates(data, forgetful)),
        *map(later.named, [*_costs(data, later), *_rates(data, later)]),
        Row(
            name="start",
            title="Process start to the first batch of 64 of a first epoch, two threads",
            metric=Metric.FIRST_BATCH,
            subject=fresh("fastio"),
            at_most=0.5,
        ),
        Row(
            name="memory",
            title="Peak memory over first and later epochs, batches of 64, two threads",
            metric=Metric.PEAK_MEMORY,
            subject=fresh("uint8"),
            beside=[fresh("float32", "normalise")],
            at_most=200,
        ),
    ]
