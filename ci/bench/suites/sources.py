"""The same photos from tar shards and from a manifest, against their folder."""

from ..data import Data
from ..epochs import First, Later
from ..rows import Metric, Row
from . import CROP, CROP_RUN


def _rows(epochs: Later) -> list[Row]:
    return [
        Row(
            name="tar",
            title=f"{CROP}, from WebDataset shards",
            metric=Metric.CPU_TIME,
            subject=epochs.reader("tar shards", "tars"),
            against=[epochs.reader("a folder")],
            percent_dearer=10,
            run=CROP_RUN,
        ),
        Row(
            name="manifest",
            title="The same, from a CSV manifest",
            metric=Metric.CPU_TIME,
            subject=epochs.reader("a manifest", "manifest"),
            against=[epochs.reader("a folder")],
            run=CROP_RUN,
        ),
    ]


def rows(data: Data) -> list[Row]:
    return [each.named(row) for each in (First(data), Later(data)) for row in _rows(each)]
