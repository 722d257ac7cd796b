"""A whole batch, as the operations after `T.ToDevice()` see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._chunk import Chunk
from .._columns import flat, shapes_of
from .._devices import Device
from .._fields import is_planar
from .._geometry import Scale
from .columns import Tensors
from .scaling import scaled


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
        op.apply_on_device(self, names, parameters)

    def upload(self, array: np.ndarray) -> Any:
        """A tensor on the device. The host does not wait for the copy."""
        return self.device.upload(array)

    def tensors(self, name: str) -> Tensors:
        """A numeric field's values, which are sent now if they are still on the host."""
        if not isinstance(column := self.columns[name], Tensors):
            arrays = self.arrays(name)
            self.columns[name] = column = Tensors(self.upload(flat(arrays)), shapes_of(arrays))
        return column

    def scale(self, name: str, scale: Scale) -> None:
        planar = is_planar(self.fields[name])
        self.columns[name] = scaled(self.device, self.tensors(name), scale, planar)
