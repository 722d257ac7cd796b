import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from . import Epoch
from .pillow_recipe import BATCH_SIZE, batches

VERSION = datasets.__version__


def _files(source: str) -> list[str]:
    return sorted(map(str, Path(source).glob("*.parquet")))


def converted(source: str) -> Any:
    """The second copy that `datasets` makes of the data. Making it is not timed."""
    return datasets.Dataset.from_parquet(_files(source), cache_dir=f"{source}-cache")


def images(source: str) -> Epoch:
    dataset = converted(source)

    def shuffled() -> Iterator[Any]:
        ids = random.sample(range(len(dataset)), len(dataset))
        for start in range(0, len(ids), BATCH_SIZE):
            yield from dataset[ids[start : start + BATCH_SIZE]]["image"]

    return lambda: batches(shuffled())


def streamed_images(source: str) -> Epoch:
    dataset = datasets.IterableDataset.from_parquet(_files(source)).shuffle(seed=0)
    return lambda: batches(sample["image"] for sample in dataset)
