"""Making several batches as one chunk, since a chunk's Python costs the same for few rows or many.

A span knows only how to succeed. If anything fails, each batch is made alone, to meet its own fate.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import FastioError
from .._data.columns import (
    Arrays,
    Column,
    Deferred,
    borders_of,
    flat,
    from_flat,
    scatter,
    shapes_of,
)
from .._data.ragged import Ragged
from .._order.schedule import BatchSpec
from .._pipeline.chunk import Chunk
from .._pipeline.steps import run_steps
from .._system.buffers import POOLED_FROM, Allocate, allocated_at
from .recipe import Batch, Recipe, run_batch_steps

# Rows that are only read cost little more than a copy, so their span should stay in the cache.
_PLAIN_BYTES = 8 << 20
# Taking a buffer from the pool is much of a small batch's Python, so neighbours share one.
_SHARED_BYTES = 1 << 20


def may_span(recipe: Recipe) -> bool:
    """User code must not run twice after a failure, and CUDA's kernels get bytes for each batch."""
    return not (recipe.runs_user_code or recipe.staged)


def most_span_bytes(recipe: Recipe) -> float:
    return math.inf if recipe.pipeline.steps else _PLAIN_BYTES


def _adjoins(spec: BatchSpec, before: BatchSpec) -> bool:
    return spec.first == before.first + before.rows * spec.stride


def _follows(spec: BatchSpec, before: BatchSpec) -> bool:
    """Whether two batches may be neighbours in a span."""
    return (
        (_adjoins(spec, before) or spec.is_planned)
        and spec.epoch == before.epoch
        and spec.stride == before.stride
        and spec.valid_rows == spec.rows
        and before.valid_rows == before.rows
    )


def spans_of(specs: Iterator[BatchSpec], most: int) -> Iterator[list[BatchSpec]]:
    """The batches, in lists that can each be made as a span."""
    span: list[BatchSpec] = []
    for spec in specs:
        if span and not _follows(spec, span[-1]):
            yield span
            span = []
        span.append(spec)
        if len(span) == most:
            yield span
            span = []
    if span:
        yield span


class _Dealer:
    """Deals the rows of a span's columns to its batches."""

    def __init__(
        self, recipe: Recipe, specs: Sequence[BatchSpec], allocate: Allocate, ceiling: float
    ) -> None:
        self._recipe, self._allocate, self._ceiling = recipe, allocate, ceiling
        self._counts = [spec.rows for spec in specs]
        self._borders = [0, *itertools.accumulate(self._counts)]
        self.rows = self._borders[-1]
        self.own_rows = list(map(slice, self._borders, self._borders[1:]))
        # Batches share buffers of up to this size, all of which one that is held keeps in memory.
        self._shared_bytes = _SHARED_BYTES if recipe.pipeline.steps else _PLAIN_BYTES

    def views(self, column: np.ndarray | list[Any]) -> list[Any]:
        return [column[own] for own in self.own_rows]

    def deal(self, chunk: Chunk, name: str) -> Sequence[Column]:
        if isinstance(column := chunk.columns[name], list):
            return self.views(column)
        recipe = self._recipe
        dense = recipe.is_dense(name, chunk.fields[name])
        if dense and isinstance(column, np.ndarray) and column.nbytes < POOLED_FROM:
            return self.views(column.copy())
        shapes = shapes_of(column)
        parts = self._flat_parts(column, shapes)
        chunk.stopwatch.lap(column.stage if isinstance(column, Deferred) else "assemble")
        if dense and (shapes == shapes[0]).all():
            shape = shapes[0].tolist()
            return [part.reshape(n, *shape) for part, n in zip(parts, self._counts, strict=True)]
        if not dense:
            return list(map(Ragged, parts, self.views(shapes)))
        columns = list(map(from_flat, parts, self.views(shapes)))
        if not recipe.leaves_shapes_open and any(isinstance(each, Ragged) for each in columns):
            raise FastioError(f"the shapes of {name!r} differ within a batch")
        return columns

    def _flat_parts(self, column: Arrays | Deferred, shapes: np.ndarray) -> list[np.ndarray]:
        """Each batch's samples, back to back."""
        dtype, starts = column.dtype, borders_of(shapes)
        borders = starts[self._borders].tolist()
        extents = list(itertools.pairwise(borders))
        if (size := borders[-1] * dtype.itemsize) > self._ceiling:
            raise MemoryError(f"{size} bytes are more than this span may take")
        if size <= self._shared_bytes:
            whole = self._allocate((borders[-1],), dtype)
            if isinstance(column, Deferred):
                column.write(whole)
            else:
                np.copyto(whole, flat(column), casting="no")
            return [whole[start:end] for start, end in extents]
        largest = max(end - start for start, end in extents) * dtype.itemsize
        together = max(self._shared_bytes // largest, 1)
        parts: list[np.ndarray] = []
        origins: list[int] = []  # Where the span would begin, if each buffer were a part of it.
        for first in range(0, len(extents), together):
            group = extents[first : first + together]
            offset = group[0][0]
            buffer = self._allocate((group[-1][1] - offset,), dtype)
            parts += [buffer[start - offset : end - offset] for start, end in group]
            origins += [allocated_at(buffer) - offset * dtype.itemsize] * len(group)
        dests = np.array(origins, np.int64).repeat(self._counts) + starts[:-1] * dtype.itemsize
        scatter(column, dests)
        return parts


def make_span(
    recipe: Recipe, specs: Sequence[BatchSpec], allocate: Allocate, ceiling: float
) -> list[Batch]:
    """Make the batches of one of `spans_of`. The first has the seconds of all.

    It gives up on a field of more bytes than `ceiling`.
    """
    dealer = _Dealer(recipe, specs, allocate, ceiling)
    first, pipeline = specs[0], recipe.pipeline
    if first.is_planned:  # Other ranks' batches may lie between these.
        positions = np.concatenate([spec.positions(0, spec.rows) for spec in specs])
    else:
        whole = first._replace(valid_rows=dealer.rows, rows=dealer.rows)
        positions = whole.positions(0, dealer.rows)
    ids, valid = recipe.ids(first.epoch, positions), np.ones(dealer.rows, bool)
    chunk = Chunk({}, pipeline.inputs, ids, positions, valid, first.epoch, recipe.fuse)
    sample_names = recipe.read(chunk)
    run_steps(pipeline.chunk_steps, chunk, recipe.seed)
    fields, stopwatch = chunk.fields, chunk.stopwatch
    dealt = {name: dealer.deal(chunk, name) for name in fields}
    del chunk  # Its memory is free for the steps that follow.
    if pipeline.batch_steps:
        finished = []
        for number, own in enumerate(dealer.own_rows):
            columns = {name: parts[number] for name, parts in dealt.items()}
            about = ids[own], positions[own], valid[own], first.epoch, recipe.fuse, stopwatch
            finished.append(run_batch_steps(recipe, Chunk(columns, fields, *about), allocate))
        dealt = {name: [columns[name] for columns in finished] for name in finished[0]}
    for name, column in recipe.own_columns(ids, valid, sample_names).items():
        if recipe.unfinished or name in recipe.names:
            dealt[name] = dealer.views(column)
    names, doubts = list(dealt) if recipe.unfinished else recipe.names, recipe.doubts()
    batches = [
        Batch(dict(zip(names, values, strict=True)), spec.rows, {}, (), doubts)
        for spec, *values in zip(specs, *map(dealt.__getitem__, names), strict=True)
    ]
    stopwatch.lap("assemble")
    batches[0] = batches[0]._replace(seconds=stopwatch.seconds)
    return batches
