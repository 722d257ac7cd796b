"""How to get pixels back from a field's values, once steps such as Normalize have scaled them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.fields import Field
from .._data.moves import Scale


class Levels(NamedTuple):
    """The pixels are `value * gain + offset`. Each is a number, or has one for each channel."""

    gain: Any = 1.0
    offset: Any = 0.0
    are_bytes: bool = False  # Whether the pixels are known to run from 0 to 255.

    def after(self, scale: Scale) -> "Levels":
        gain = self.gain / scale.scale.astype(np.float64)
        return self._replace(gain=gain, offset=self.offset - scale.bias * gain)

    def scales_like(self, other: "Levels") -> bool:
        return np.array_equal(self.gain, other.gain) and np.array_equal(self.offset, other.offset)


LevelsByField: TypeAlias = Mapping[str, Levels]


def levels_of(fields: Mapping[str, Field], known: LevelsByField) -> dict[str, Levels]:
    """Those of every field. Values of uint8 are pixels as they stand."""
    return {
        name: Levels(are_bytes=True)
        if getattr(field, "dtype", None) == "uint8"
        else known.get(name, Levels())
        for name, field in fields.items()
    }
