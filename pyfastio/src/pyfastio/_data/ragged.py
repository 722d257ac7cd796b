"""A batch of arrays whose shapes differ."""

import operator
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._base.errors import UsageError
from .._base.fills import warn_unless_held


def _numpy_dtype(value: Any) -> np.dtype[Any] | None:
    """The dtype that an argument stands for, or None if it names a device."""
    name = str(value).removeprefix("torch.") if type(value).__name__ == "dtype" else value
    try:
        dtype: np.dtype[Any] = np.dtype(name)
    except TypeError:
        return None
    return dtype


def _array_to(
    array: np.ndarray,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> np.ndarray:
    """`torch.Tensor.to` for an array, which stays an array."""
    if hasattr(device, "shape") and hasattr(device, "detach"):
        device, dtype = device.device, device.dtype
    elif device is not None and _numpy_dtype(device) is not None:
        device, dtype = None, device
    if device is not None and not str(device).startswith("cpu"):
        warnings.warn(
            f"a Ragged of numpy arrays cannot go to the device {str(device)!r}, so it stays on "
            "the host like the batch's other arrays; pass output='torch' to the Loader",
            stacklevel=3,
        )
    if dtype is not None and (dtype := _numpy_dtype(dtype)) is None:
        raise UsageError("Ragged.to takes a device, a dtype, or a device and then a dtype")
    return array.astype(array.dtype if dtype is None else dtype, copy=copy)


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

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.concatenate([[0], self._shapes.prod(axis=1).cumsum()])

    @classmethod
    def _from_arrays(cls, arrays: Sequence[np.ndarray]) -> "Ragged":
        shapes = np.array([array.shape for array in arrays], np.int64)
        return cls(np.concatenate([array.reshape(-1) for array in arrays]), shapes)

    @property
    def shapes(self) -> np.ndarray:
        """Each sample's shape, as an `(N, rank)` numpy array."""
        return self._shapes.copy()

    @property
    def values(self) -> Any:
        """The flat array or tensor in which the samples lie back to back. It is not a copy."""
        return self._data

    @property
    def offsets(self) -> np.ndarray:
        """Where each sample starts in `values`, and then where the last one ends.

        Like `shapes` it is a numpy array, wherever the values are. It has `N + 1` entries.
        """
        return self._offsets.copy()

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

    def to(self, *args: Any, **kwargs: Any) -> "Ragged":
        """Return the samples on another device or in another dtype, as `torch.Tensor.to` does.

        Lightning and Accelerate call it to move a batch. They leave numpy arrays on the host, and
        so does this, with a warning: pass `output="torch"` to the loader.

        Args:
            args: A device, a dtype or both, or a tensor whose device and dtype to take.
            kwargs: Those of `torch.Tensor.to`, such as `device`, `dtype` and `non_blocking`.
        """
        if isinstance(self._data, np.ndarray):
            return Ragged(_array_to(self._data, *args, **kwargs), self._shapes)
        return Ragged(self._data.to(*args, **kwargs), self._shapes)

    def padded(self, fill: float = 0) -> tuple[Any, Any]:
        """Return one array of all the samples, and the length of each one's first axis.

        Args:
            fill: The value that pads the end of each axis. It must fit the dtype.
        """
        dtype = str(self.dtype).removeprefix("torch.")
        if "int" in dtype and (fill % 1 or not np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max):
            raise UsageError(f"fill={fill} does not fit the field's {dtype}")
        warn_unless_held("fill", fill, dtype, "the field")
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
