"""One FFCV program on one .beton file, under both libraries."""

from pathlib import Path
from typing import Any

from ..data import Data
from ..rows import Contender, Metric, Row

# Each photo is stored this often, so that an epoch is longer than either library's queue.
COPIES = 4


def _write(photos: Path, dest: Path) -> None:
    import pyfastio as fio
    from fastio_ffcv import DatasetWriter
    from fastio_ffcv.fields import IntField, RGBImageField

    folder = fio.ImageFolder(photos)
    samples = [tuple(folder[index].values()) for index in range(len(folder))]
    fields = {"image": RGBImageField("jpg", max_resolution=500), "label": IntField()}
    DatasetWriter(dest, fields, num_workers=1).from_indexed_dataset(samples * COPIES)


def rows(data: Data) -> list[Row]:
    def beton() -> Path:
        path = data.beton(data.originals)().with_suffix(".shared.beton")
        if not path.exists():
            _write(data.originals(), path)
        return path

    def row(name: str, title: str, metric: Metric, target: float, normalise: bool = True) -> Row:
        arguments: dict[str, Any] = {"beton": beton, "normalise": normalise}
        return Row(
            name=name,
            title=title,
            metric=metric,
            subject=Contender("fastio_ffcv", "fastio.ffcv_program", **arguments),
            against=[Contender("FFCV", "ffcv.ffcv_program", **arguments)],
            times_faster=target,
            most_rounds=None if metric is Metric.CPU_TIME else 3,
        )

    return [
        row("train", "FFCV's ImageNet training pipeline, to float16", Metric.CPU_TIME, 2),
        row("uint8", "The same without normalising, as with a GPU", Metric.CPU_TIME, 2, False),
        row("start", "Process start to its first batch", Metric.FIRST_BATCH, 3),
        row("memory", "Its peak memory", Metric.PEAK_MEMORY, 2),
    ]
