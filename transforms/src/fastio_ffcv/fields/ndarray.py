"""Arrays and tensors of one shape."""

import math
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ffcv import ArrayLayout, TypeId

from .._builtin import Decoder, decoded_state
from .._stored import Rows, StoredField
from .._tensors import import_torch, is_tensor
from ..pipeline.state import State
from .base import ARG_TYPE, Field, Malloc, _BuiltInField, _store

__all__ = ["NDArrayDecoder", "NDArrayField", "TorchTensorField"]


class NDArrayDecoder(Decoder):
    """Gives the values of an `NDArrayField` or a `TorchTensorField` as one numpy array.

    Example:
        from fastio_ffcv.fields.decoders import NDArrayDecoder
        from fastio_ffcv.transforms import ToTensor

        pipelines = {"features": [NDArrayDecoder(), ToTensor()]}
    """

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        dtype = np.dtype(self.field.dtype).newbyteorder("=")
        return decoded_state(previous_state, self.field.shape, dtype)

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        return stored.arrays(rows, np.dtype(self.field.dtype), tuple(map(int, self.field.shape)))


class NDArrayField(_BuiltInField):
    """Stores an array of one dtype and shape for each sample.

    As in FFCV, a value is stored bit for bit, and only its number of bytes is checked.

    Args:
        dtype: A numpy dtype that holds neither objects nor records.
        shape: The shape of one sample, with at least one axis and none of length 0.

    Example:
        from fastio_ffcv import DatasetWriter
        from fastio_ffcv.fields import NDArrayField

        fields = {"features": NDArrayField(np.dtype("float32"), (16,))}
        DatasetWriter("features.beton", fields).from_indexed_dataset([(np.ones(16, "float32"),)])
    """

    _type_id = TypeId.NDARRAY
    _decoder = NDArrayDecoder

    def __init__(self, dtype: Any, shape: Any) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = tuple(map(int, np.atleast_1d(shape)))
        if self.dtype.hasobject or self.dtype.names:
            raise UsageError(f"an NDArrayField holds plain values, not {self.dtype}")
        self.element_size = self.dtype.itemsize * math.prod(self.shape)

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        dtype, shape = ArrayLayout.parse(binary.tobytes())
        if dtype is None:
            raise ValueError("it holds records, which fio.open gives as bytes")
        return NDArrayField(dtype, shape)

    def to_binary(self) -> Any:
        if not self.shape or min(self.shape) < 1:
            raise UsageError(
                f"FFCV cannot read arrays of shape {self.shape}; give one such as (1,)"
            )
        arguments = ArrayLayout(self.dtype, self.shape).arguments()
        return np.frombuffer(bytearray(arguments), ARG_TYPE)[0]

    def encode(self, destination: np.ndarray, field: Any, malloc: Malloc) -> None:
        array = field.detach().cpu().numpy() if is_tensor(field) else np.asarray(field)
        if array.nbytes != self.element_size or array.dtype.hasobject:
            raise ValueError(
                f"{array.dtype} of shape {array.shape} does not fill {self.dtype} of shape "
                f"{self.shape}"
            )
        destination[0] = _store(array, malloc)


class TorchTensorField(NDArrayField):
    """Stores a tensor of one dtype and shape for each sample, as `NDArrayField` does an array.

    Args:
        dtype: A torch dtype that numpy has too.
        shape: The shape of one sample, with at least one axis and none of length 0.

    Example:
        import torch
        from fastio_ffcv.fields import TorchTensorField

        fields = {"features": TorchTensorField(torch.float32, (16,))}
    """

    _type_id = TypeId.TENSOR

    def __init__(self, dtype: Any, shape: Any) -> None:
        super().__init__(import_torch().empty(0, dtype=dtype).numpy().dtype, shape)
