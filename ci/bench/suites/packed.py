"""Batches from a packed file, whose index lets the decoder skip what lies outside the crop."""

from typing import Any

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from . import (
    CENTRE_RUN,
    CROP,
    CROP_RUN,
    against_the_release,
    ffcv,
    file_readers,
    from_pack,
    release,
)


def rows(data: Data) -> list[Row]:
    photos = data.originals
    large: dict[str, Any] = {"job": "train", "batch_size": 8}

    def fastio(folder: Input, label: str = "fastio", **arguments: Any) -> Contender:
        return from_pack(label, data.packed(folder), **arguments)

    train = fastio(photos, job="train")
    # An epoch is long enough for the threads to work as far ahead as they may.
    crowded = fastio(photos, job="train", threads=64, batch_size=256, batches=24, once=True)

    def packing(name: str, title: str, metric: Metric) -> Row:
        return Row(
            name=name,
            title=title,
            metric=metric,
            subject=Contender("fastio", "fastio.pack", source=photos),
            against=[Contender("FFCV", "ffcv.pack", source=photos)],
            times_faster=2,
        )

    return [
        Row(
            name="train",
            title=f"{CROP}, packed original files",
            metric=Metric.CPU_TIME,
            subject=train,
            against=file_readers(photos, job="train"),
            beside=[ffcv(data, photos, job="train")],
            times_faster=3,
            charted=True,
            run=CROP_RUN,
        ),
        against_the_release(train, release(train), 1.2),
        Row(
            name="quality-90",
            title="The same on JPEGs of quality 90, 4:2:0",
            metric=Metric.CPU_TIME,
            subject=fastio(data.quality_90, job="train"),
            # Given the originals, FFCV's writer makes that encoding itself.
            against=[ffcv(data, photos, "FFCV", job="train")],
            beside=file_readers(data.quality_90, job="train"),
            times_faster=3.5,
            charted=True,
        ),
        Row(
            name="evaluate",
            title="Resize to 256 and centre crop to 224, packed original files",
            metric=Metric.CPU_TIME,
            subject=fastio(photos, job="evaluate"),
            against=file_readers(photos, job="evaluate"),
            beside=[ffcv(data, photos, job="evaluate")],
            times_faster=2,
            charted=True,
            run=CENTRE_RUN,
        ),
        Row(
            name="12-megapixel",
            title="Random resized crop and flip, 12-megapixel photos",
            metric=Metric.CPU_TIME,
            subject=fastio(data.mosaics, "fastio (approximate)", approximate=True, **large),
            against=[*file_readers(data.mosaics, **large), ffcv(data, data.mosaics, **large)],
            beside=[fastio(data.mosaics, "fastio (exact)", **large)],
            times_faster=4,
            charted=True,
        ),
        Row(
            name="memory",
            title="Peak memory, batches of 256, 64 threads",
            metric=Metric.PEAK_MEMORY,
            subject=crowded,
            beside=[release(crowded)],
            at_most=1200,
            most_rounds=1,
            compared_with_release=False,
        ),
        packing("pack", "Packing on every core, index included", Metric.THROUGHPUT),
        packing("pack-cpu", "The same, in CPU time", Metric.CPU_TIME),
    ]
