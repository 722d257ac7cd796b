"""A batch of arrays whose shapes differ."""

import math
import operator
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .._base.arguments import integer
from .._base.errors import UsageError
from .._base.fills import warn_unless_held

_ByAxis: TypeAlias = int | Sequence[int | None] | None
# From this many values a sample, writing each of them once matters more than a few calls do.
_LARGE_SAMPLE = 1 << 15
_NUMPY_DTYPES = ("bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")


def _by_axis(name: str, value: Any, rank: int, least: int) -> list[int | None]:
    """An entry for each axis of a sample. A lone number is the first axis's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    entries = list(value) if isinstance(value, list | tuple) else [value, *[None] * (rank - 1)]
    if len(entries) != rank:
        raise UsageError(
            f"{name}={value!r} needs an entry for each of the samples' axes, which number {rank}; "
            "give None for an axis that is only padded to its longest"
        )
    return [None if entry is None else integer(name, entry, least) for entry in entries]


def _padded_shape(shapes: np.ndarray, size: _ByAxis, multiple: _ByAxis) -> list[int]:
    """The shape of one sample, once it is padded."""
    rank, result = shapes.shape[1], []
    if rank == 3 and isinstance(side := multiple, int | np.integer):
        raise UsageError(
            f"multiple={side} does not say which of three axes to pad; give {None, side, side} for "
            f"CHW images and instance masks, or {side, side, None} for HWC images"
        )
    sizes, multiples = _by_axis("size", size, rank, 0), _by_axis("multiple", multiple, rank, 1)
    for axis, (fixed, step) in enumerate(zip(sizes, multiples, strict=True)):
        longest = int(shapes[:, axis].max(initial=0))
        if fixed is None:
            result.append(longest + -longest % (step or 1))
            continue
        if fixed % (step or 1):
            raise UsageError(f"size={size!r} and multiple={multiple!r} disagree on axis {axis}")
        if longest > fixed:
            row = int(shapes[:, axis].argmax())
            raise UsageError(
                f"row {row} of the batch has shape {tuple(shapes[row].tolist())}, which exceeds "
                f"size={size!r} on axis {axis}; padding never cuts, so raise size or cut it first"
            )
        result.append(fixed)
    return result


def _fill_margins(place: Any, shape: Sequence[int], fill: Any) -> None:
    """Fill all of `place` but its first corner, which has `shape`."""
    for axis, length in enumerate(shape):
        place[(*map(slice, shape[:axis]), slice(length, None))] = fill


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

    def padded(
        self, fill: float = 0, *, size: _ByAxis = None, multiple: _ByAxis = None
    ) -> tuple[Any, Any]:
        """Return one array of all the samples, and the length of each one's first axis.

        Each axis is as long as its longest sample, unless `size` or `multiple` says otherwise. A
        number there is for the samples' first axis, though with three axes `multiple` must be a
        tuple. A tuple has a number or `None` for every axis, such as `(None, 3000)` for
        `(bins, frames)`. For images it is `(32, 32, None)`, or `(None, 32, 32)` once `Normalize`
        has put their channels first.

        Args:
            fill: The value that pads the end of each axis. It must fit the dtype.
            size: The length to pad to. A sample that is longer is an error, and is never cut.
            multiple: Pad to the next multiple of this, so that a compiled model sees few shapes.

        Example:
            samples = [{"tokens": np.arange(length)} for length in (2, 5, 3)]
            tokens = fio.Loader(samples, 3, ragged="tokens").peek()["tokens"]
            assert tokens.padded(multiple=8)[0].shape == (3, 8)
            assert tokens.padded(-100, size=77)[0].shape == (3, 77)
        """
        dtype = str(self.dtype).removeprefix("torch.")
        if "int" in dtype and fill is None:
            raise UsageError("fill must be a number, not None; a tokenizer may lack a pad token")
        if "int" in dtype and (fill % 1 or not np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max):
            raise UsageError(f"fill={fill} does not fit the field's {dtype}")
        warn_unless_held("fill", fill, dtype, "the field")
        shape = (len(self), *_padded_shape(self._shapes, size, multiple))
        lengths = self._beside_values(self._shapes[:, 0].copy())
        result: Any
        if self._suits_numpy(shape) and dtype in _NUMPY_DTYPES:
            result = np.empty(shape, dtype)
            # The library of the values says how `fill` is cast.
            value = np.asarray(self._full((), fill))[()]
            for place, sample in zip(result, self, strict=True):
                place[tuple(map(slice, sample.shape))] = np.asarray(sample)
                _fill_margins(place, sample.shape, value)
            return self._beside_values(result), lengths
        result = self._full(shape, fill)
        for row, sample in enumerate(self):
            result[(row, *map(slice, sample.shape))] = sample
        return result, lengths

    def _full(self, shape: tuple[int, ...], fill: float) -> Any:
        if isinstance(self._data, np.ndarray):
            return np.full(shape, fill, self.dtype)
        return self._data.new_full(shape, fill)

    def _suits_numpy(self, shape: Sequence[int]) -> bool:
        """Whether a padded batch is of large samples on the host.

        numpy then fills it several times as fast as torch, which does not ask for huge pages.
        """
        data = self._data
        on_host = isinstance(data, np.ndarray) or (data.is_cpu and not data.requires_grad)
        return bool(on_host) and math.prod(shape[1:]) >= _LARGE_SAMPLE

    def _beside_values(self, array: np.ndarray) -> Any:
        """`array`, as a tensor on the values' device if they are a tensor."""
        if isinstance(self._data, np.ndarray):
            return array
        import torch

        return torch.from_numpy(array).to(self._data.device)

    def mask(self, *, size: _ByAxis = None, multiple: _ByAxis = None) -> Any:
        """Return booleans of the shape that `padded` gives, which are false where it pads.

        They are an array, or a tensor on the samples' device. For samples of `(frames, bins)`,
        `mask()[:, :, 0]` has one for each frame.

        Args:
            size: As for `padded`.
            multiple: As for `padded`.

        Example:
            samples = [{"tokens": np.arange(length)} for length in (1, 3)]
            tokens = fio.Loader(samples, 2, ragged="tokens").peek()["tokens"]
            assert tokens.mask(multiple=4).astype(int).tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]
        """
        shape, mask = _padded_shape(self._shapes, size, multiple), None
        if self._suits_numpy(whole := (len(self), *shape)):
            flags = np.zeros(whole, bool)
            for place, own in zip(flags, self._shapes.tolist(), strict=True):
                place[tuple(map(slice, own))] = True
            return self._beside_values(flags)
        for axis, length in enumerate(shape):
            spread = [length if other == axis else 1 for other in range(len(shape))]
            flags = np.arange(length) < self._shapes[:, axis, None]
            # Only each axis's flags are sent, and the device multiplies them out.
            inside = self._beside_values(flags.reshape(len(self), *spread))
            mask = inside if mask is None else mask & inside
        return mask
