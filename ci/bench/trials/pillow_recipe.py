"""The training recipe for peers that deliver Pillow images, as their manuals apply it."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torchvision.transforms import v2

from . import SIDE

BATCH_SIZE = 64


def batches(images: Iterable[Any]) -> Iterator[torch.Tensor]:
    """It runs in process: a DataLoader's workers would only add the cost of handing over."""
    torch.set_num_threads(1)
    steps = v2.Compose([v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    # Converting an image that is RGB already would copy it.
    crops = (steps(image if image.mode == "RGB" else image.convert("RGB")) for image in images)
    while some := list(itertools.islice(crops, BATCH_SIZE)):
        yield torch.stack(some)
