import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from ffcv import DatasetWriter, Loader
from ffcv.fields import IntField, NDArrayField, RGBImageField, decoders
from ffcv.loader import OrderOption
from ffcv.transforms import Cutout, RandomHorizontalFlip, RandomTranslate

from . import RESIZED_SIDE, SIDE, Epoch, ffcv_imagenet
from .small_images import SmallImages

VERSION = version("ffcv")

# FFCV has workers of its own, and OpenCV's idle threads would be charged to it.
cv2.setNumThreads(1)


def _write(source: str, destination: Path) -> int:
    from torchvision.datasets import ImageFolder  # here, or it would count in the time to start

    photos = ImageFolder(source, loader=lambda path: cv2.imread(path, cv2.IMREAD_COLOR_RGB))
    fields = {"image": RGBImageField(write_mode="jpg", jpeg_quality=90), "label": IntField()}
    # Every usable CPU, as fastio's pack takes. Small chunks keep them all busy to the end.
    writer = DatasetWriter(str(destination), fields, num_workers=len(os.sched_getaffinity(0)))
    writer.from_indexed_dataset(photos, chunksize=8)
    return len(photos)


def images(source: str, job: str, beton: str, batch_size: int = 64) -> Epoch:
    """Reads FFCV's own re-encoding of `source`, which is kept in the file `beton`."""
    if not Path(beton).exists():
        _write(source, Path(beton + ".tmp"))
        os.replace(beton + ".tmp", beton)
    size = (SIDE, SIDE)
    pipeline: list[Any] = {
        "train": [decoders.RandomResizedCropRGBImageDecoder(size), RandomHorizontalFlip()],
        "evaluate": [decoders.CenterCropRGBImageDecoder(size, ratio=SIDE / RESIZED_SIDE)],
    }[job]
    return _epoch(beton, batch_size, pipeline)


def small_images(beton: str) -> Epoch:
    if not Path(beton).exists():
        fields = {"image": RGBImageField(write_mode="raw"), "label": IntField()}
        DatasetWriter(beton + ".tmp", fields, num_workers=1).from_indexed_dataset(SmallImages())
        os.replace(beton + ".tmp", beton)
    steps = [RandomHorizontalFlip(), RandomTranslate(2), Cutout(8)]
    return _epoch(beton, 512, [decoders.SimpleRGBImageDecoder(), *steps])


def _epoch(beton: str, batch_size: int, pipeline: list[Any]) -> Epoch:
    loader = Loader(
        beton,
        batch_size,
        num_workers=1,
        order=OrderOption.RANDOM,
        drop_last=False,
        pipelines={"image": pipeline, "label": [decoders.IntDecoder()]},
    )
    # FFCV makes new buffers for each epoch, a cost that only epochs as short as these would feel.
    loader.graph.allocate_memory = cache(loader.graph.allocate_memory)
    return lambda: (image for image, _ in loader)


def pack(source: str) -> Epoch:
    def epoch() -> list[range]:
        with TemporaryDirectory() as scratch:
            return [range(_write(source, Path(scratch, "photos.beton")))]

    return epoch


def rows(shape: list[int], batch_size: int, folder: str) -> Epoch:
    """Float32 rows, which FFCV maps into memory and does not verify."""
    count, width = shape
    beton = Path(folder, f"rows-{count}-{width}.beton")
    if not beton.exists():
        beton.parent.mkdir(parents=True, exist_ok=True)
        row = np.random.default_rng(0).random(width, np.float32)
        writer = DatasetWriter(
            f"{beton}.tmp", {"x": NDArrayField(row.dtype, row.shape)}, num_workers=1
        )
        writer.from_indexed_dataset([(row,)] * count, chunksize=1000)
        os.replace(f"{beton}.tmp", beton)
    pipelines = {"x": [decoders.NDArrayDecoder()]}
    loader = Loader(
        str(beton), batch_size, 1, order=OrderOption.RANDOM, drop_last=False, pipelines=pipelines
    )
    loader.graph.allocate_memory = cache(loader.graph.allocate_memory)
    return lambda: (batch for (batch,) in loader)


def ffcv_program(beton: str, normalise: bool) -> Epoch:
    loader = ffcv_imagenet.loader("ffcv", beton, normalise)
    loader.graph.allocate_memory = cache(loader.graph.allocate_memory)
    return lambda: (images for images, _ in loader)
