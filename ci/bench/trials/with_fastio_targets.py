"""torchvision's recipes for segmentation and detection."""

from typing import Any

import fastio_transforms as T
import pyfastio as fio

from . import MEAN, STD, Epoch
from .target_settings import (
    BATCHES,
    CROP,
    DETECTION_BATCH,
    FILL,
    IGNORED,
    JITTER_SIDE,
    SEGMENTATION_BATCH,
    SHORT_SIDES,
)

VERSION = fio.__version__


def _epoch(source: str, batch_size: int, pipeline: list[Any]) -> Epoch:
    packed = fio.open(source)
    indices = [*range(len(packed))] * -(-BATCHES * batch_size // len(packed))
    loader = fio.Loader(
        packed, batch_size, pipeline=pipeline, indices=indices, shuffle=True, threads=1
    )
    return lambda: (batch["image"] for batch in loader)


def segmentation(source: str) -> Epoch:
    pipeline = [
        T.RandomResize(*SHORT_SIDES),
        T.RandomHorizontalFlip(),
        T.RandomCrop(CROP, pad_if_needed=True, fill={"mask": IGNORED}),
        T.Normalize(MEAN, STD),
        T.Convert("int64", on="mask"),
    ]
    return _epoch(source, SEGMENTATION_BATCH, pipeline)


def detection(source: str) -> Epoch:
    """The crop itself drops the boxes that it empties, with their labels and masks."""
    pipeline = [
        T.ScaleJitter((JITTER_SIDE, JITTER_SIDE)),
        T.RandomCrop(JITTER_SIDE, pad_if_needed=True, fill=FILL),
        T.RandomHorizontalFlip(),
        T.Normalize(0, 1),
    ]
    return _epoch(source, DETECTION_BATCH, pipeline)
