"""Our trials of Parquet files and tars. Most of their epochs open the source anew."""

import itertools
from collections.abc import Iterator, Sized
from typing import Any

import object_storage
import pyfastio as fio

from . import Epoch
from .cores import keep_to_one_core
from .with_fastio import VERSION as VERSION
from .with_fastio import image_steps, images

RANKS = 8

_counts = {"fetched": 0, "asked_for": 0}


def counters() -> dict[str, int]:
    return dict(_counts)


def _images(source: Any, options: Any, batch_size: int, **more: Any) -> Iterator[Sized]:
    lists_parquet = isinstance(source, list) and source[0].endswith(".parquet")
    opener: Any = fio.Parquet if lists_parquet else fio.open
    with opener(source, storage_options=options) as opened:
        steps = image_steps("train")
        with fio.Loader(opened, batch_size, pipeline=steps, threads=1, **more) as loader:
            yield from (batch["jpg" if "jpg" in batch else "image"] for batch in loader)


def _growing(files: list[str], passes: int) -> Iterator[list[str]]:
    """Each epoch's files. The first epoch only warms the process up, so it is short."""
    return itertools.chain([files[:1]], itertools.repeat(files * passes))


def first_epochs(sources: list[str]) -> Epoch:
    return lambda: _images(sources.pop(0), None, 64, shuffle=True)


def dataset_images(source: str) -> Epoch:
    from .with_datasets import converted

    return images(converted(source), "train")


def long_epoch(files: list[str], passes: int, options: Any = None) -> Epoch:
    keep_to_one_core()
    epochs, shuffle = _growing(files, passes), "blocks" if options else True
    return lambda: _images(next(epochs), options, 256, shuffle=shuffle)


def ranks(files: list[str], passes: int, port: int, photo_bytes: int) -> Epoch:
    """The ranks take turns, behind a proxy that counts what the server sends."""
    proxy, epochs = object_storage.Proxy(port), _growing(files, passes)
    options = object_storage.s3_options(proxy.port)

    def epoch() -> Iterator[Sized]:
        source = next(epochs)
        for rank in range(RANKS):
            yield from _images(source, options, 256, shuffle="blocks", rank=rank, world_size=RANKS)
        _counts["fetched"] = proxy.bytes_sent
        _counts["asked_for"] += photo_bytes * len(source) // len(files)

    return epoch


def opening(source: str, options: Any) -> Epoch:
    opened = fio.open(source, storage_options=options)
    return lambda: [[opened[0]]]
