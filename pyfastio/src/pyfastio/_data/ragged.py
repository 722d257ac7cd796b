"""A batch of arrays whose shapes differ."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import UsageError


class Ragged:
    """A batch of arrays or tensors of one dtype and rank but differing shapes, in one buffer.

    `len(ragged)`, `ragged[i]` and iteration give the samples, as views. Only a loader makes one:
    for boxes, keypoints, audio, fields with `per`, and those that its `ragged` names.

    Args:
        data: The flat array or tensor in which the samples lie back to back.
        shapes: Each sample's shape, as an `(N, rank)` numpy array.

    Example:
        samples = [{"tokens": np.arange(length)} for length in (2, 5, 3)]
        tokens = fio.Loader(samples, 3, ragged="tokens").peek()["tokens"]
        array, lengths = tokens.padded(-1)
        assert array[0].tolist() == [0, 1, -1, -1, -1] and lengths.tolist() == [2, 5, 3]
    """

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
        """The samples' numpy or torch dtype."""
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
        """Return one array of all the samples, and the length of each one's first axis.

        Args:
            fill: The value that pads the end of each axis. It must fit the dtype.
        """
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
