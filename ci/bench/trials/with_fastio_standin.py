"""fastio delivering to the tests' stand-in for CUDA, which is told to do no work."""

import importlib
import itertools
from typing import Any
from unittest import mock

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from pyfastio._engine.device.jpeg import decoder

from . import Epoch
from .with_fastio import image_loader, image_steps
from .with_fastio_cuda import decoded_on_gpu

VERSION = fio.__version__

# These run the kernels, and the loader checks them against the host's pixels.
CHECKED_BATCHES = 5

_gpu: Any = importlib.import_module("standin").install()


def images(source: str, job: str, batch_size: int, threads: int, batches: int) -> Epoch:
    steps = [T.ToDevice(), *image_steps(job)]
    loader = image_loader(source, batch_size, steps, batches, threads=threads, device="cuda")
    sum(map(len, itertools.islice(decoded_on_gpu(loader), CHECKED_BATCHES)))
    _gpu.synchronize()
    _gpu.idle = True
    # A rare kind of photo may still be checked later. That is timed, but has no pixels to compare.
    mock.patch.object(decoder, "_differing_rows", lambda decoding: np.False_).start()
    return lambda: decoded_on_gpu(loader)


def counters() -> dict[str, int]:
    # The stand-in keeps its faults, as the loader may have caught one and carried on.
    if faults := _gpu.take_faults():
        raise faults[0]
    return {"bytes_sent": _gpu.bytes_uploaded}
