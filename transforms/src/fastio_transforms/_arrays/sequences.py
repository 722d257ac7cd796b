"""Taking arrays apart, reordering their axes, and copying fields."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Addressable,
    Chunk,
    ChunkOp,
    DeviceChunk,
    PlanarClip,
    Tensors,
    describe_fields,
    field_names,
    flat,
    frame_kind,
    from_flat,
    integer,
    is_field_name,
    regions_of,
    shapes_of,
)
from pyfastio.fields import Array, Audio, Field, Image

from .._on_device.casts import is_bulky, stays_on_host
from .._shared.settings import On, as_list
from .base import ArrayOp, axis_list, require, resolved_axes, shape_of


def _check_free(names: Iterable[str], taken: Iterable[str]) -> None:
    for name in names:
        if not is_field_name(name) or name in taken:
            raise UsageError(f"{name!r} is taken or reserved; give the new field another name")


class ElementExtract(ArrayOp):
    """Replace an array with entries of its first axis, each as a field of its own.

    The frames of a clip become images.

    Args:
        element_map: The places of the entries, in any order and with any repeats. Item `k` of the
            list gives the field `{name}_{k}`. A lone integer keeps the array's name.
        to: A name for each new field instead, if it acts on one field.
        on: The field or fields to take apart. By default every `Array` of two or more axes that is
            not per box.

    Example:
        clips = [{"data": np.zeros((8, 32, 32, 3), "uint8")}]
        pipeline = [T.ElementExtract([0, 7], to=["first", "last"])]
        batch = fio.Loader(clips, 1, pipeline=pipeline).peek()  # "first" and "last" are images
    """

    _kinds = (Array,)
    _narrows = True

    def __init__(
        self,
        element_map: int | Sequence[int],
        *,
        to: str | Sequence[str] | None = None,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.element_map = element_map
        self.to = None if to is None else field_names("to", to)
        self._elements()

    def _elements(self) -> list[int]:
        elements = [integer("each of element_map", each, 0) for each in as_list(self.element_map)]
        if not elements or max(elements) >= 1 << 48:
            raise UsageError(f"element_map must list places in an array, not {self.element_map!r}")
        if self.to and len(self.to) != len(elements):
            raise UsageError(f"to needs a name for each of {elements}, not {self.to}")
        return elements

    def _axis_count(self) -> int:
        return 2

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        # The user asks for the elements, which the source does not have.
        return self.on or [name for name, field in available.items() if self._acts_on(field)]

    def _new_names(self, name: str) -> Sequence[str]:
        if self.to or np.ndim(self.element_map) == 0:
            return self.to or [name]
        return [f"{name}_{k}" for k in range(len(self._elements()))]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._check(fields, names)
        if self.to and len(names) > 1:
            raise UsageError(f"to names the elements of one field; choose among {names} with on=")
        outputs: dict[str, Field] = {}
        for name, field in fields.items():
            if name not in names:
                outputs[name] = field
                continue
            assert isinstance(field, Array)
            if len(shape := shape_of(field)) < 2:
                raise UsageError(f"{name!r} has one axis, but a sequence of arrays has more")
            _check_free(self._new_names(name), {*outputs, *fields} - {name})
            element = Array(field.dtype, shape[1:])
            outputs |= dict.fromkeys(self._new_names(name), frame_kind(name, field) or element)
        self._outputs = outputs
        return outputs

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return [new for name in names for new in self._new_names(name)]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        elements = self._elements()
        for name in names:
            regions, new_names = regions_of(chunk, name), self._new_names(name)
            shapes, last = regions.shapes, max(elements)
            cause = f"ElementExtract needs element {last}, but its shape is {{}}"
            require(shapes[:, 0] > last, name, cause, shapes)
            if isinstance(frame := self._outputs[new_names[0]], Image):
                channels = shapes[:, 1 if isinstance(chunk.fields[name], PlanarClip) else 3]
                cause = f"its shape {{}} is not that of images with {frame.channels} channels"
                require(shapes.all(axis=1) & (channels == frame.channels), name, cause, shapes)
            del chunk.columns[name]
            for new, element in zip(new_names, elements, strict=True):
                chunk.columns[new] = regions.element(element)


class Transpose(ArrayOp):
    """Reorder the axes of each sample, as `np.transpose` does. The result is an `Array`.

    Args:
        perm: Every axis of a sample, once. Axis `i` of the result is axis `perm[i]`.
        on: The field or fields to act on. By default every array, image, mask and sound that has
            that many axes and is not per box.

    Example:
        pipeline = [T.CenterCrop(224), T.Transpose((2, 0, 1))]
    """

    def __init__(self, perm: Sequence[int], *, on: On = None) -> None:
        super().__init__(on=on)
        self.perm = axis_list(perm, "perm")
        if sorted(axis % len(self.perm) for axis in self.perm) != [*range(len(self.perm) or 1)]:
            raise UsageError(f"perm must name every axis once, not {perm!r}")

    def _acts_on(self, field: Field) -> bool:
        return super()._acts_on(field) and len(shape_of(field)) == len(self.perm)

    def _transposed(self, name: str, field: Any) -> Field:
        shape = shape_of(field)
        if len(shape) != len(self.perm):
            raise UsageError(f"{name!r} has {len(shape)} axes, but perm has {len(self.perm)}")
        self._axes = axes = resolved_axes(self.perm, name, field)
        return Array(field.dtype, tuple(shape[axis] for axis in axes))

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._check(fields, names)
        return {**fields, **{name: self._transposed(name, fields[name]) for name in names}}

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        for name in names:
            chunk.columns[name] = regions_of(chunk, name).transposed(self._axes)


class Copy(ChunkOp):
    """Add a copy of a field. Later operations act on both, unless their `on=` says otherwise.

    Args:
        to: The name of the new field.
        on: The field to copy. By default the one image, array or sound.

    Example:
        pipeline = [T.CenterCrop(224), T.Copy("clean"), T.RandomErasing(1.0, on="image")]
    """

    _kinds = (Field,)

    def __init__(self, to: str, *, on: str | None = None) -> None:
        super().__init__(on=on)
        if not isinstance(to, str):
            raise UsageError(f"to must be the new field's name, not {to!r}")
        self.to = to

    def _acts_on(self, field: Field) -> bool:
        return isinstance(field, Image | Array | Audio) and not field.per and field._shape != ()

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return self.on or [name for name, field in available.items() if self._acts_on(field)]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if len(names) != 1:
            raise UsageError(
                f"it copies one field; choose among {describe_fields(fields)} with on="
            )
        _check_free([self.to], fields)
        self._bulky = is_bulky(fields[names[0]])
        return {**fields, self.to: fields[names[0]]}

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        column = chunk.columns[names[0]]
        if isinstance(column, list):
            column = copy.deepcopy(column)
        elif not isinstance(column, Addressable):  # of which each field can read its own part
            arrays = chunk.arrays(names[0])
            column = from_flat(flat(arrays).copy(), shapes_of(arrays))
        chunk.columns[self.to] = column

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Accept every field. Those that a device cannot hold are copied on the host."""

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return [*names, self.to] if self._bulky else ()

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: None) -> None:
        if stays_on_host(chunk, names[0]):
            return self._apply(chunk, names, parameters)
        tensors = chunk.tensors(names[0])
        chunk.columns[self.to] = Tensors(tensors.flat().clone(), tensors.shapes)
