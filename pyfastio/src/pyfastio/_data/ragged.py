"""A batch of arrays whose shapes differ."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import UsageError


class Ragged:
    """Arrays or tensors of one dtype and rank but differing shapes, held in one buffer."""

    def __init__(self, data: Any, shapes: np.ndarray) -> None:
        self._data = data  # flat: the samples lie back to back
        self._shapes = shapes
        self._offsets = np.concatenate([[0], shapes.prod(axis=1).cumsum()])

    @classmethod
    def _from_arrays(cls, arrays: Sequence[np.ndarray]) -> "Ragged":
        shapes = np.array([array.shape for array in arrays], np.int64)
        return cls(np.concatenate([array.reshape(-1) for array in arrays]), shapes)

    @property
    def shapes(self) -> np.ndarray:
        """Each sample's shape, as an `(N, rank)` numpy array."""
        return self._shapes.copy()

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, index: int) -> Any:
        row = range(len(self))[operator.index(index)]
        start, end = self._offsets[row : row + 2].tolist()
        return self._data[start:end].reshape(self._shapes[row].tolist())

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Ragged({len(self)} samples, dtype={self.dtype})"

    def padded(self, fill: float = 0) -> tuple[Any, Any]:
        """One array padded at the end of each axis, and each sample's length along its first."""
        dtype = str(self.dtype).removeprefix("torch.")
        if "int" in dtype and (fill % 1 or not np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max):
            raise UsageError(f"fill={fill} does not fit the field's {dtype}")
        shape = (len(self), *self._shapes.max(axis=0).tolist())
        lengths = self._shapes[:, 0].copy()
        result: Any
        if isinstance(self._data, np.ndarray):
            result = np.full(shape, fill, self.dtype)
        else:
            import torch

            result = self._data.new_full(shape, fill)
            lengths = torch.from_numpy(lengths).to(self._data.device)  # type: ignore[assignment]
        for row, sample in enumerate(self):
            result[(row, *map(slice, sample.shape))] = sample
        return result, lengths
