"""Telling torch's things from numpy's, without importing torch before it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyfastio._ffcv import outside_callers_modes
from pyfastio._ops import is_foreign, missing_extra


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise missing_extra("fastio_ffcv, like FFCV,", "torch", error) from error
    return torch


@contextmanager
def as_on_a_new_thread() -> Iterator[None]:
    """FFCV's operations never see the autocast, no_grad or inference mode of a training loop."""
    with outside_callers_modes(), import_torch().enable_grad():
        yield


def is_torch_dtype(dtype: object) -> bool:
    return type(dtype).__module__ == "torch"


def is_tensor(value: object) -> bool:
    return is_foreign(value, "torch", "Tensor")


def is_module(value: object) -> bool:
    return is_foreign(value, "torch.nn", "Module")


def on_cpu(device: object) -> bool:
    return device is None or str(device).partition(":")[0] == "cpu"


def torch_dtype(dtype: Any) -> Any:
    return dtype if is_torch_dtype(dtype) else import_torch().from_numpy(np.empty(0, dtype)).dtype
