"""Handing pictures to kernels.

A sheet is a block of rows of pixels: a whole HWC image, one channel of a CHW image, or one mask.
Its table has a line for each: the chunk's row, the plane in that row, the first pixel, the height
and the width. So one kernel serves every layout, and samples of different sizes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from pyfastio._ops import Chunk, Deferred, Sizes, flat, is_planar, shapes_of, starts_of
from pyfastio.fields import Field, Image

from .pending import Pending

# Given the source and its sheets, then the destination and its sheets.
Draw = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]


def interleaved_channels(field: Field) -> int:
    return field.channels if isinstance(field, Image) and not is_planar(field) else 1


def _table(field: Field, shapes: np.ndarray) -> np.ndarray:
    rows, planes = np.arange(len(shapes)), np.zeros(len(shapes), np.int64)
    if is_planar(field):
        counts = shapes[:, 0]
        rows = rows.repeat(counts)
        planes, shapes = np.arange(len(rows)) - starts_of(counts)[rows], shapes[rows, 1:]
    table = np.empty((len(rows), 5), np.int64)
    table[:, 0], table[:, 1], table[:, 3:] = rows, planes, shapes[:, :2]
    table[:, 2] = starts_of(shapes[:, 0] * shapes[:, 1])
    return table


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view. Every input is made one, or numba would compile for both sorts."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@contextmanager
def arithmetic(data: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """`data`, or a float stand-in that is copied back if kernels do not take its dtype.

    Also what to add to a value before storing it, as a store to uint8 truncates.
    """
    if data.dtype in (np.uint8, np.float32, np.float64):
        yield data, 0.5 if data.dtype == np.uint8 else 0.0
        return
    with np.errstate(invalid="ignore"):  # a destination holds anything
        floats = data.astype(np.result_type(data.dtype, np.float32))
    yield floats, 0.0
    np.copyto(data, floats if data.dtype.kind == "f" else np.rint(floats), casting="unsafe")


def edit(chunk: Chunk, name: str, change: Callable[[np.ndarray, np.ndarray], None]) -> None:
    """Have `change(data, sheets)` work in place, on values that nothing else holds."""
    column, stopwatch = chunk.columns[name], chunk.stopwatch
    assert not isinstance(column, list)
    shapes = shapes_of(column)
    sheets = _table(chunk.fields[name], shapes)

    def write(out: np.ndarray) -> None:
        if isinstance(column, Deferred):
            column.write(out)
            stopwatch.lap(column.stage)
        else:
            out[:] = flat(column)
        change(out, sheets)

    chunk.columns[name] = Pending(shapes, column.dtype, write)


def redraw(chunk: Chunk, name: str, sizes: Sizes, draw: Draw) -> None:
    """Replace a field's pictures with ones of `sizes`."""
    column, field = chunk.arrays(name), chunk.fields[name]
    source, shapes, axis = read_only(flat(column)), shapes_of(column), int(is_planar(field))
    sheets = _table(field, shapes)
    shapes[:, axis], shapes[:, axis + 1] = sizes
    out_sheets = _table(field, shapes)
    chunk.columns[name] = Pending(
        shapes, column.dtype, lambda out: draw(source, sheets, out, out_sheets)
    )
