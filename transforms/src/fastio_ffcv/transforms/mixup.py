"""Mixing each sample with the one before it in the batch."""

import random
from dataclasses import replace
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import scratch

from .._builtin import ArrayTransform, BuiltIn, decoded_state
from .._stored import Rows
from .._tensors import import_torch, is_tensor, is_torch_dtype
from ..pipeline.operation import AllocationQuery, State

__all__ = ["ImageMixup", "LabelMixup", "MixupToOneHot"]


class _Mixup(ArrayTransform):
    """Unlike FFCV's other operations on arrays, these may also follow ToTensor."""

    _by_rows = False

    def __init__(self, alpha: float, same_lambda: bool) -> None:
        self.alpha = alpha
        self.same_lambda = same_lambda

    def _lambdas(self, rows: Rows) -> np.ndarray:
        """What numba draws after `np.random.seed(ids[-1])`, but from a generator of its own.

        Custom operations pair up with these by seeding in that way. numba draws from numpy's
        Mersenne Twister with the method of Python's `random`.
        """
        _, words, place, *_ = np.random.RandomState(int(rows.ids[-1]) % (1 << 32)).get_state()
        generator = random.Random(0)
        generator.setstate((3, (*np.asarray(words).tolist(), place), None))
        count = 1 if self.same_lambda else len(rows.positions)
        drawn = [generator.betavariate(self.alpha, self.alpha) for _ in range(count)]
        return np.full(len(rows.positions), drawn)


def _mixed_tensor(batch: Any, lambdas: np.ndarray) -> Any:
    mixed = import_torch().empty_like(batch)
    for row, share in enumerate(lambdas.tolist()):
        mixed[row] = share * batch[row] + (1 - share) * batch[row - 1]
    return mixed


class ImageMixup(_Mixup):
    """Blend each image with the one before it: `lambda * image + (1 - lambda) * previous`.

    Lambda follows from the batch's last sample id, so a `LabelMixup` with the same arguments draws
    the same. It takes arrays or tensors.

    Args:
        alpha: The parameter of the Beta(alpha, alpha) distribution that lambda is drawn from.
        same_lambda: Whether the whole batch shares one lambda, rather than each sample having its
            own.

    Example:
        from fastio_ffcv.transforms import ImageMixup, LabelMixup

        pipelines = {"image": [ImageMixup(0.2, True)], "label": [LabelMixup(0.2, True)]}
    """

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        state = previous_state
        if is_torch_dtype(state.dtype):
            return state, AllocationQuery(state.shape, state.dtype, state.device)
        return super().declare_state_and_memory(state)

    def _run(self, value: Any, rows: Rows) -> Any:
        if is_tensor(value):
            return _mixed_tensor(value, self._lambdas(rows))
        from .._kernels import mix

        samples = np.ascontiguousarray(value).reshape(len(value), -1)
        out = scratch(samples.size, samples.dtype).reshape(samples.shape)
        mix(samples, self._lambdas(rows), out)
        return out.reshape(value.shape)


class LabelMixup(_Mixup):
    """Turn labels into float32 `(B, 3)`: each label, the one before it, and their lambda.

    Give it the arguments of the `ImageMixup` that it goes with. The result is a numpy array, even
    after `ToTensor`.

    Args:
        alpha: The parameter of the Beta(alpha, alpha) distribution that lambda is drawn from.
        same_lambda: Whether the whole batch shares one lambda, rather than each sample having its
            own.

    Example:
        from fastio_ffcv.transforms import ImageMixup, LabelMixup

        pipelines = {"image": [ImageMixup(0.2, True)], "label": [LabelMixup(0.2, True)]}
    """

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        on_host = replace(previous_state, device=import_torch().device("cpu"))
        return decoded_state(on_host, (3,), np.float32)

    def _run(self, value: Any, rows: Rows) -> Any:
        value = value.numpy(force=True) if is_tensor(value) else value
        labels = value.reshape(len(value), -1)[:, 0]
        columns = labels, np.roll(labels, 1), self._lambdas(rows)
        return np.stack(columns, axis=1).astype(np.float32)


class MixupToOneHot(BuiltIn):
    """Turn `LabelMixup`'s result into soft labels whose rows sum to 1. It follows `ToTensor`.

    Args:
        num_classes: The number of classes, and so the length of each row.

    Example:
        from fastio_ffcv.transforms import LabelMixup, MixupToOneHot, ToTensor

        pipelines = {"label": [LabelMixup(0.2, True), ToTensor(), MixupToOneHot(1000)]}
    """

    _by_rows = False

    def __init__(self, num_classes: int) -> None:
        self.num_classes = num_classes

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        if not is_torch_dtype(previous_state.dtype):
            raise UsageError("MixupToOneHot works on tensors: put ToTensor just before it")
        state = replace(previous_state, shape=(self.num_classes,))
        return state, AllocationQuery(state.shape, state.dtype, state.device)

    def _run(self, value: Any, rows: Rows) -> Any:
        soft, share = value.new_zeros((len(value), self.num_classes)), value[:, 2:]
        soft.scatter_add_(1, value[:, :1].long(), share)
        return soft.scatter_add_(1, value[:, 1:2].long(), 1 - share)
