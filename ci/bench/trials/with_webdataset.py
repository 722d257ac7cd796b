from importlib.metadata import version
from pathlib import Path

import webdataset

from . import Epoch
from .pillow_recipe import batches

VERSION = version("webdataset")


def images(source: str) -> Epoch:
    shards = sorted(map(str, Path(source).glob("*.tar")))
    dataset = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000).decode("pil")
    return lambda: batches(sample["jpg"] for sample in dataset)
