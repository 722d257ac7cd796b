"""timm's recipe through `T.timm_pipeline`."""

import fastio_transforms as T
import pyfastio as fio

from . import Epoch
from .timm_settings import BATCH_SIZE, MIXING, TRANSFORM

VERSION = fio.__version__


def recipe(source: str) -> Epoch:
    steps = T.timm_pipeline(**TRANSFORM, **MIXING)
    loader = fio.Loader(
        source, BATCH_SIZE, pipeline=steps, shuffle=True, last_batch="drop", threads=1
    )
    return lambda: (batch["image"] for batch in loader)
