"""Reaching the tensors in a value of any make."""

import copy
import dataclasses
from collections.abc import Callable, MutableMapping
from typing import Any

from .._base.foreign_types import is_foreign
from .._data.ragged import Ragged


def map_tensors(value: Any, function: Callable[[Any], Any], tensor_type: type) -> Any:
    """A copy of `value` with `function` applied to each tensor in its containers."""

    def mapped(inner: Any) -> Any:
        return map_tensors(inner, function, tensor_type)

    if isinstance(value, tensor_type):
        return function(value)
    if isinstance(value, Ragged):
        return Ragged(mapped(value._data), value._shapes)
    if is_foreign(value, "torch.nn.utils.rnn", "PackedSequence"):
        data, sizes, *indices = value  # Its sizes must stay on the host.
        return type(value)(mapped(data), sizes, *map(mapped, indices))
    if isinstance(value, list | tuple):
        make = getattr(value, "_make", type(value))  # A named tuple has its own.
        return make(map(mapped, value))
    if isinstance(value, MutableMapping):
        result = copy.copy(value)
        for key, inner in value.items():
            result[key] = mapped(inner)
        return result
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        made = copy.copy(value)
        for field in dataclasses.fields(value):  # It may be frozen.
            object.__setattr__(made, field.name, mapped(getattr(value, field.name)))
        return made
    return value
