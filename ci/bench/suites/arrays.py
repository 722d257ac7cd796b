"""Whole .npy files, and regions of volumes."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pyfastio as fio

from ..data import Data
from ..rows import Contender, Metric, Row

SMALL = 4096, (1024,)  # files, and the shape of the float32 array in each
LARGE = 128, (1024, 1024)
VOLUMES = 16, (256, 256, 256)
SIDE = 64


def _folder(data: Data, count: int, shape: tuple[int, ...]) -> Path:
    folder = data.scratch / f"arrays-{'x'.join(map(str, shape))}"
    if not folder.exists():
        folder.mkdir()
        rng = np.random.default_rng(0)
        for number in range(count):
            np.save(folder / f"{number:04}.npy", rng.random(shape, np.float32))
        if hasattr(os, "sync"):  # or the system would be writing them during the rounds
            os.sync()
    return folder


def _packed_volumes(data: Data) -> Path:
    if not (path := data.scratch / "volumes.fio").exists():
        fio.pack(_folder(data, *VOLUMES), path)
    return path


def _dali(**arguments: Any) -> list[Contender]:
    return [
        Contender("DALI", "dali.arrays", mmap=True, **arguments),
        Contender("DALI without mmap", "dali.arrays", mmap=False, **arguments),
    ]


def _whole(name: str, size: str, times_faster: float, **arguments: Any) -> Row:
    return Row(
        name=name,
        title=f"Whole .npy files of {size}; later epochs",
        metric=Metric.CPU_TIME,
        subject=Contender("fastio", "fastio.arrays", **arguments),
        against=_dali(**arguments),
        beside=[Contender("np.load", "numpy.arrays", **arguments)],
        times_faster=times_faster,
    )


def rows(data: Data) -> list[Row]:
    region: dict[str, Any] = {"batch_size": 8, "side": SIDE}
    files = {"source": partial(_folder, data, *VOLUMES), **region}
    fastio = Contender("fastio", "fastio.arrays", **files)
    packed = {"source": partial(_packed_volumes, data), **region}
    large = partial(_folder, data, *LARGE)
    return [
        _whole("small", "4 KB", 1.5, source=partial(_folder, data, *SMALL), batch_size=64),
        # Two sizes, since DALI's cost depends on how malloc serves a batch.
        _whole("large", "4 MB, batches of 4", 1, source=large, batch_size=4),
        _whole("large-16", "4 MB, batches of 16", 1, source=large, batch_size=16),
        Row(
            name="region",
            title="A random 64-cubed region of a 256-cubed float32 .npy volume; later epochs",
            metric=Metric.CPU_TIME,
            subject=fastio,
            against=[Contender("np.load and slice", "numpy.arrays", **files)],
            times_faster=8,
        ),
        Row(
            name="region-dali",
            title="The same beside DALI; later epochs",
            metric=Metric.CPU_TIME,
            subject=fastio,
            against=_dali(extent=VOLUMES[1][0], **files),
            beside=[Contender("fastio, packed", "fastio.arrays", **packed)],
            times_faster=1,
        ),
    ]
