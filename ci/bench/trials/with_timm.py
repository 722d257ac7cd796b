"""timm's own loader, in both of the ways that its train.py sets one up."""

from typing import Any

import timm.data
import torch

from . import Epoch
from .timm_settings import BATCH_SIZE, MIXING, TRANSFORM

VERSION = timm.__version__


def recipe(source: str, prefetcher: bool) -> Epoch:
    """Runs in process: workers would only add the cost of handing batches over.

    The prefetcher mixes bytes, and then normalises and erases whole batches.
    """
    torch.set_num_threads(1)
    data: Any = timm.data  # It has no annotations.
    loader = data.create_loader(
        data.ImageDataset(source),
        batch_size=BATCH_SIZE,
        num_workers=0,
        persistent_workers=False,
        device=torch.device("cpu"),
        use_prefetcher=prefetcher,
        collate_fn=data.FastCollateMixup(**MIXING) if prefetcher else None,
        **TRANSFORM,
    )
    if prefetcher:
        return lambda: (images for images, _ in loader)
    mix = data.Mixup(**MIXING)
    return lambda: (mix(images, labels)[0] for images, labels in loader)
