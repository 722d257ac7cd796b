"""One FFCV program on one .beton file, under both libraries."""

import math
import uuid
from functools import partial
from pathlib import Path

from shell import JobError

from ..data import Data
from ..epochs import STRETCHES, first_epoch, in_one_epoch, later_epochs
from ..rows import Contender, Metric, Row
from ..stamps import stamp_within
from ..trials.ffcv_imagenet import BATCH_SIZE

# Each photo is stored this often, so that an epoch is longer than either library's queue.
COPIES = 4
STRETCH = 2
TITLES = {
    "train": "FFCV's ImageNet training pipeline, to float16",
    "uint8": "The same without normalising, as with a GPU",
}


def _beton(data: Data, copies: int = COPIES) -> Path:
    import pyfastio as fio
    from fastio_ffcv import DatasetWriter
    from fastio_ffcv.fields import IntField, RGBImageField

    path = data.beton(data.originals)().with_suffix(f".{copies}-copies.beton")
    if not path.exists():
        folder = fio.ImageFolder(data.originals())
        samples = [tuple(folder[index].values()) for index in range(len(folder))]
        fields = {"image": RGBImageField("jpg", max_resolution=500), "label": IntField()}
        DatasetWriter(path, fields, num_workers=1).from_indexed_dataset(samples * copies)
    return path


def _unseen(data: Data, name: str, copies: int = COPIES) -> Path:
    """A copy of that file in which every image has bytes that no process has seen."""
    if not (path := data.unseen / f"{name}.beton").exists():
        contents = bytearray(_beton(data, copies).read_bytes())
        if stamp_within(contents) < copies * len(data.files):
            raise JobError("some images in the .beton file have no JFIF header to stamp")
        path.write_bytes(contents)
    return path


def rows(data: Data) -> list[Row]:
    def program(label: str, library: str, normalise: bool = True) -> Contender:
        beton = partial(_beton, data)
        return Contender(label, f"{library}.ffcv_program", beton=beton, normalise=normalise)

    def steady(name: str, first: bool) -> Row:
        def long_and_unseen() -> Path:
            return _unseen(
                data, name, math.ceil(STRETCHES * STRETCH * BATCH_SIZE / len(data.files))
            )

        normalise = name == "train"
        unseen = in_one_epoch(
            "fastio_ffcv", "ffcv_program", STRETCH, beton=long_and_unseen, normalise=normalise
        )
        row = Row(
            name=name,
            title=TITLES[name],
            metric=Metric.CPU_TIME,
            subject=unseen if first else program("fastio_ffcv", "fastio", normalise),
            against=[program("FFCV", "ffcv", normalise)],
            times_faster=2,
        )
        return first_epoch(row) if first else later_epochs(row)

    def from_start(name: str, title: str, metric: Metric, times_faster: float) -> Row:
        return Row(
            name=name,
            title=title,
            metric=metric,
            subject=Contender(
                "fastio_ffcv",
                "fastio.ffcv_program",
                beton=lambda: _unseen(data, uuid.uuid4().hex),
                normalise=True,
            ),
            against=[program("FFCV", "ffcv")],
            times_faster=times_faster,
            most_rounds=3,
        )

    return [
        *(steady(name, first) for first in (True, False) for name in TITLES),
        from_start(
            "start", "Process start to the first batch of its first epoch", Metric.FIRST_BATCH, 3
        ),
        from_start("memory", "Its peak memory over first and later epochs", Metric.PEAK_MEMORY, 2),
    ]
