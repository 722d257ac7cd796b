"""A field's values on a device. Their shapes stay on the host, so planning never has to wait."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._base.arguments import carrier_dtype
from .._data.columns import Deferred
from .devices import import_torch


class Tensors(Deferred):
    """One tensor that holds every sample of a batch. Steps replace it and never change it."""

    def __init__(self, data: Any, shapes: np.ndarray) -> None:
        """`data` has the samples back to back, or a row for each, with any strides."""
        self._data = data
        self._shapes = shapes

    @classmethod
    def of_dense(cls, data: Any) -> Self:
        """From a tensor with a row for each sample."""
        return cls(data, np.full((len(data), data.ndim - 1), tuple(data.shape[1:]), np.int64))

    @classmethod
    def of_samples(cls, samples: Sequence[Any]) -> Self:
        shapes = np.array([tuple(sample.shape) for sample in samples], np.int64)
        return cls(import_torch().cat([sample.reshape(-1) for sample in samples]), shapes)

    @property
    def shapes(self) -> np.ndarray:
        return self._shapes.copy()

    @property
    def dtype(self) -> np.dtype[Any]:
        return carrier_dtype(str(self._data.dtype).removeprefix("torch."))

    @property
    def uniform(self) -> bool:
        """Whether all samples have one shape."""
        return bool((self._shapes == self._shapes[0]).all())

    def flat(self) -> Any:
        """The samples back to back."""
        return self._data.reshape(-1)

    def dense(self) -> Any:
        """A row for each sample, which must be `uniform`."""
        assert self.uniform
        return self._data.reshape(len(self._shapes), *self._shapes[0].tolist())

    def samples(self) -> list[Any]:
        pieces = self.flat().split(self._shapes.prod(axis=1).tolist())
        return [
            piece.view(shape) for piece, shape in zip(pieces, self._shapes.tolist(), strict=True)
        ]

    def write(self, out: np.ndarray) -> None:
        raise AssertionError(
            "a step asked for values that are on the device, and would have to wait"
        )
