"""A whole batch, as the operations after `T.ToDevice()` see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._base.errors import UsageError
from .._data.columns import Arrays, Column, flat, shapes_of
from .._data.fields import Mask, is_planar
from .._data.gather import Piece
from .._data.moves import Move, Resize, Scale, Sizes
from .._device.columns import Tensors
from .._device.devices import Device
from .._device.gathering import gather_tensors, keep_tensor_items
from .._device.moves import moved
from .._device.scaling import scaled
from .._device.sheets import Sheets
from .chunk import Chunk


@dataclass
class DeviceChunk(Chunk):
    """A column stays on the host until a step asks for its `tensors`.

    So boxes and labels, whose values settle shapes and errors, can be read without waiting.
    The host's arrays are never changed, as a batch may be sent twice.
    """

    device: Device = field(kw_only=True)

    @classmethod
    def of(cls, chunk: Chunk, device: Device) -> Self:
        return cls(**{**vars(chunk), "columns": dict(chunk.columns), "fuse": True}, device=device)

    def perform(self, op: Any, names: Sequence[str], parameters: Any) -> None:
        op._apply_on_device(self, names, parameters)

    def upload(self, array: np.ndarray) -> Any:
        """A tensor on the device. The host does not wait for the copy."""
        return self.device.upload(array)

    def is_sent(self, name: str) -> bool:
        return isinstance(self.columns[name], Tensors)

    def _sent(self, arrays: Arrays | Tensors) -> Tensors:
        if isinstance(arrays, Tensors):
            return arrays
        return Tensors(self.upload(flat(arrays)), shapes_of(arrays))

    def tensors(self, name: str) -> Tensors:
        """A numeric field's values, which are sent now if they are still on the host."""
        if not isinstance(column := self.columns[name], Tensors):
            self.columns[name] = column = self._sent(self.arrays(name))
        return column

    def sheets(self, name: str) -> Sheets:
        """The `tensors` of an image or mask field."""
        return Sheets.of(self.device, self.tensors(name), self.fields[name])

    def arrays(self, name: str) -> Arrays:
        if self.is_sent(name):
            raise UsageError(
                f"a step needs the values of {name!r} on the host, but an earlier one has sent "
                f"them to the device; move T.ToDevice() after the step that changes {name!r}"
            )
        return super().arrays(name)

    def stop_fusing(self) -> None:
        for name, column in self.columns.items():
            if not isinstance(column, Tensors | list):
                self.arrays(name)

    def reshaped(self, name: str, shapes: np.ndarray) -> Column:
        return Tensors(self.tensors(name).flat(), shapes)

    def gather(self, pieces: Sequence[Piece]) -> Column:
        if not any(isinstance(piece.column, Tensors) for piece in pieces):
            return super().gather(pieces)
        return gather_tensors([piece._replace(column=self._sent(piece.column)) for piece in pieces])

    def _keep_items(self, name: str, keep: np.ndarray) -> Column:
        if isinstance(self.fields[name], Mask):
            return self.sheets(name).keeping(keep)
        if self.is_sent(name):
            return keep_tensor_items(self.tensors(name), keep)
        return super()._keep_items(name, keep)

    def _move_picture(self, name: str, move: Move, sizes: Sizes) -> Column:
        if isinstance(self.fields[name], Mask) and isinstance(move, Resize):
            move = move.for_masks()
        return moved(self.sheets(name), move, sizes)

    def scale(self, name: str, scale: Scale) -> None:
        planar = is_planar(self.fields[name])
        self.columns[name] = scaled(self.device, self.tensors(name), scale, planar)
