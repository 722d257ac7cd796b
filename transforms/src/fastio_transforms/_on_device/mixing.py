"""Mixing each row of a batch with a partner. A row that is its own partner stays as it is."""

from typing import Any

import numpy as np

from pyfastio._ops import Device, Tensors, movable, portions, rounded

_BYTES_PER_VALUE = 16  # both rows and their products, in float32


def one_hot(device: Device, labels: np.ndarray, classes: int) -> Any:
    """Turn labels into probabilities. torch's own function would read them back to check them."""
    numbers = device.torch.arange(classes, device=device.device)
    return (device.upload(labels.astype(np.int64))[:, None] == numbers).float()


def blended(device: Device, batch: Any, partners: np.ndarray, share: float) -> Any:
    """Each row keeps `share` of itself, rounded after each step as on the host."""
    # Only halves are sure to add up to the value that they came from.
    shares = np.where(partners == np.arange(len(partners)), 0.5, share)
    weights = device.upload(np.stack([shares, 1 - shares]).astype(np.float32))
    own, rest = weights.view(2, -1, *[1] * (batch.ndim - 1))
    others, result = device.upload(partners), batch.new_empty(batch.shape)
    for part in portions(Tensors.of_dense(batch).shapes, _BYTES_PER_VALUE):
        other = movable(batch)[others[part]].view(batch.dtype)
        total = (batch[part].float() * own[part]).add_(other.float() * rest[part])
        result[part] = rounded(total, batch.dtype)
    return result


def pasted(device: Device, batch: Any, partners: np.ndarray, patch: tuple[Any, ...]) -> Any:
    """Each row with its partner's values in `patch`, an index that keeps every row."""
    result = movable(batch).clone()
    result[patch] = movable(batch)[patch][device.upload(partners)]
    return result.view(batch.dtype)
