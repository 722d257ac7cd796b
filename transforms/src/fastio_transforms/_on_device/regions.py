"""Copying the regions that array operations describe out of a tensor."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pyfastio._ops import Device, Regions, Tensors, starts_of, steps_of

from .blocks import locate, row_blocks

_FEW_ROWS = 16  # of which a copy each takes no more launches than working out indices does


def _not_on_the_host(copies: object) -> NoReturn:
    raise AssertionError("these regions lie on the device")


@dataclass(frozen=True, eq=False)
class TensorRegions(Regions):
    """Regions of `source`. Their offsets and steps count elements."""

    source: Any = field(kw_only=True)

    @classmethod
    def of(cls, tensors: Tensors) -> "TensorRegions":
        shapes, source = tensors.shapes, tensors.flat().contiguous()
        offsets, steps = starts_of(shapes.prod(axis=1)), steps_of(shapes, 1)
        return cls(_not_on_the_host, tensors.dtype, offsets, shapes, steps, source=source)


class _Views(NamedTuple):
    """Each row's strided view, and where it lies in that row's result."""

    offsets: np.ndarray
    lengths: np.ndarray
    steps: np.ndarray
    before: np.ndarray
    shapes: np.ndarray

    def of(self, rows: slice) -> "_Views":
        return _Views(*(table[rows] for table in self))

    @property
    def padded(self) -> bool:
        return bool((self.lengths != self.shapes).any())

    @property
    def spacing(self) -> int | None:
        """The step from row to row, if together they are one strided view."""
        gaps = np.diff(self.offsets)
        alike = all((table == table[:1]).all() for table in (gaps, *self[1:]))
        return int(gaps.max(initial=0)) if alike and (gaps >= 0).all() else None


def _copy_strided(source: Any, views: _Views, spacing: int, fill: Any, out: Any) -> None:
    offset, lengths, steps, before, shape = (table[0].tolist() for table in views)
    rows = len(views.offsets)
    out = out.view(rows, *shape)
    if lengths != shape:
        out.fill_(fill)
        if 0 in lengths:
            return
        out = out[:, *(slice(first, first + n) for first, n in zip(before, lengths, strict=True))]
    # torch has no negative strides.
    backwards = [axis for axis, step in enumerate(steps) if step < 0]
    offset += source.storage_offset() + sum((lengths[axis] - 1) * steps[axis] for axis in backwards)
    view = source.as_strided((rows, *lengths), (spacing, *map(abs, steps)), offset)
    out.copy_(view.flip([axis + 1 for axis in backwards]) if backwards else view)


def _grid(device: Device, shapes: np.ndarray) -> tuple[Any, Iterator[Any]]:
    """Each element's row, and its place along each axis from the last. They broadcast."""
    if (shapes == shapes[0]).all():
        *places, rows = (
            device.torch.arange(length, device=device.device).view(-1, *[1] * later)
            for later, length in enumerate([*shapes[0, ::-1].tolist(), len(shapes)])
        )
        return rows, iter(places)
    rows, within = locate(device, shapes.prod(axis=1))

    def unravelled(rest: Any) -> Iterator[Any]:
        for lengths in device.upload(shapes.T.copy())[1:].unbind()[::-1]:
            length = lengths[rows]
            yield rest % length
            rest = rest // length
        yield rest

    return rows, unravelled(within)


def _copy_indexed(device: Device, source: Any, views: _Views, fill: Any, out: Any) -> None:
    rows, places = _grid(device, views.shapes)
    index = device.upload(views.offsets)[rows]
    axes = np.stack([views.steps, views.before, views.lengths]).transpose(2, 0, 1)[::-1].copy()
    outside: Any = False
    for place, (steps, before, lengths) in zip(places, device.upload(axes), strict=True):
        if views.padded:
            place = place - before[rows]
            outside = (place < 0) | (place >= lengths[rows]) | outside
        index = index + place * steps[rows]
    if views.padded:
        index.masked_fill_(outside, 0)
    device.torch.index_select(source, 0, index.reshape(-1), out=out)
    if views.padded:
        out.masked_fill_(outside.reshape(-1), fill)


def _copy(device: Device, source: Any, views: _Views, fill: Any, out: Any) -> None:
    sizes = views.shapes.prod(axis=1)
    if not views.lengths.all(axis=1).any():
        out.fill_(fill)
    elif (spacing := views.spacing) is not None:
        _copy_strided(source, views, spacing, fill, out)
    elif len(sizes) <= _FEW_ROWS:
        for row, piece in enumerate(out.split(sizes.tolist())):
            if sizes[row]:
                _copy_strided(source, views.of(slice(row, row + 1)), 0, fill, piece)
    elif len(blocks := row_blocks(sizes)) == 1:
        _copy_indexed(device, source, views, fill, out)
    else:
        pieces = out.split([int(sizes[rows].sum()) for rows in blocks])
        for rows, piece in zip(blocks, pieces, strict=True):
            _copy(device, source, views.of(rows), fill, piece)


def gathered(device: Device, regions: TensorRegions) -> Tensors:
    """Copy the regions into a tensor of their own."""
    torch, item, shapes, padding = device.torch, regions.item, regions.shapes, regions.padding
    before = padding.before if padding else np.zeros_like(shapes)
    views = _Views(regions.offsets, regions.lengths, regions.steps, before, shapes)
    # Values move as signed integers, since torch can do little with its wider unsigned ones.
    bits = np.dtype(f"i{item.itemsize}") if item.itemsize <= 8 else item
    fill = padding.fill.astype(item).view(bits).item() if padding else 0
    dtype = getattr(torch, item.name)
    source = regions.source.to(dtype).view(getattr(torch, bits.name))
    out = source.new_empty(int(shapes.prod(axis=1).sum()))
    _copy(device, source, views, fill, out)
    return Tensors(out.view(dtype), shapes)
