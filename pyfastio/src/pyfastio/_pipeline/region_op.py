"""Operations that narrow what is read of an array."""

from typing import ClassVar

import numpy as np

from .._data.columns import flat, shapes_of, starts_of
from .._data.fields import Array, Mask
from .._data.regions import Addressable, Regions, from_memory
from .._native import address
from .chunk import Chunk
from .chunk_op import ChunkOp
from .pipeline import Pipeline


def regions_of(chunk: Chunk, name: str) -> Regions:
    if isinstance(column := chunk.columns[name], Addressable):
        return column.regions()
    arrays = chunk.arrays(name)
    data, shapes = np.ascontiguousarray(flat(arrays)), shapes_of(arrays)
    addresses = address(data) + starts_of(shapes.prod(axis=1)) * data.itemsize
    return Regions.whole(from_memory(addresses, data), data.dtype, shapes, stage="transform")


class RegionOp(ChunkOp):
    """A step that only picks and rearranges elements, and so leaves the reading for later."""

    _narrows: ClassVar[bool] = False


def narrowed_fields(pipeline: Pipeline) -> set[str]:
    """The source's arrays of which only a region is read."""
    unread = {name for name, field in pipeline.inputs.items() if isinstance(field, Array | Mask)}
    narrowed = set()
    for op, names, *_ in pipeline.chunk_steps:
        if not isinstance(op, RegionOp):
            unread.difference_update(names)
        elif op._narrows:
            narrowed |= unread.intersection(names)
    return narrowed
