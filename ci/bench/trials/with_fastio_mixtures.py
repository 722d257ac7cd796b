"""Images from a `fio.Mix` of packs."""

from pathlib import Path

import pyfastio as fio

from . import Epoch
from .with_fastio import image_steps

VERSION = fio.__version__


def images(source: str, batch_size: int = 64) -> Epoch:
    """The weights differ, but an epoch has as many samples as all the packs in the folder."""
    packs = sorted(Path(source).glob("*.fio"))
    mixture = fio.Mix(packs, [1 + number % 3 for number in range(len(packs))])
    loader = fio.Loader(mixture, batch_size, pipeline=image_steps("train"), shuffle=True, threads=1)
    return lambda: (batch["image"] for batch in loader)
