"""Our trials of large mixtures and budgets, which are timed from their process's start."""

from typing import Any

import numpy as np

import pyfastio as fio

from . import Epoch

VERSION = fio.__version__
BATCH_SIZE = 256
BATCHES = 200  # In one of the trial's epochs.


def _batches(loader: fio.Loader) -> Epoch:
    def epoch() -> Any:
        for batch, _ in zip(loader, range(BATCHES), strict=False):
            yield batch["x"]

    return epoch


def mixture(source: str, copies: int, resume: bool) -> Epoch:
    """Each copy of the pack is a source with a weight of its own."""
    mix = fio.Mix([source] * copies, np.arange(copies) + copies)
    loader = fio.Loader(mix, BATCH_SIZE, shuffle=True, threads=1)
    if resume:  # No run could be made to reach the middle for the sake of its state.
        loader.load_state_dict(loader.state_dict() | {"position": len(mix) // 2})
    return _batches(loader)


def budget(source: str, lengths: str, total: float) -> Epoch:
    way = fio.Budget(total, by=np.load(lengths))
    return _batches(fio.Loader(source, way, shuffle=True, threads=1))
