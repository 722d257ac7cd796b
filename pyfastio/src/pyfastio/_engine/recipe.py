"""How a batch is made. Executors differ only in where they run these steps."""

import itertools
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import DataError, RowError
from .._data.columns import Column, blame_largest, shapes_of
from .._data.fields import INDEX, NAME, VALID, Field, Image, Mask, Numeric
from .._data.ragged import Ragged
from .._media.image.checkpoints import Hold
from .._media.image.column import Images
from .._order.order import Order
from .._order.schedule import BatchSpec
from .._pipeline.chunk import Chunk, Stopwatch
from .._pipeline.pipeline import Pipeline
from .._pipeline.steps import doubts_of, run_steps
from .._sources.source import Source
from .._system.blame import is_samples_fault
from .._system.buffers import Allocate
from .assembly import AnyShapeOutput, DenseOutput, JoinedOutput
from .replacing import Fault, substitutes
from .staging import StagedOutput

Output: TypeAlias = DenseOutput | JoinedOutput | StagedOutput


class ReadWish(NamedTuple):
    """What the user's options say about reading ahead, which changes no byte of a batch."""

    budget: int | None  # None leaves it to what the storage turns out to need.
    blocks: bool
    processes: int


@dataclass(frozen=True)
class Recipe:
    """With a BatchSpec, this settles every byte of a batch."""

    source: Source
    order: Order
    pipeline: Pipeline
    seed: int
    names: Sequence[str]  # to deliver, in order
    ragged: Collection[str]
    approximate: bool
    fuse: bool
    replace: bool  # whether a bad sample gets a substitute
    user_steps: bool  # whether the pipeline calls user code
    every_key: bool = False  # whether the user expects all of a sample, having chosen no fields
    unfinished: bool = False  # steps on the device follow, and get every column
    staged: Collection[str] = ()  # the image fields that CUDA's kernels may decode
    read_wish: ReadWish | None = None  # None if nothing is to be read ahead.
    checkpoints: Hold | None = None  # By this a worker process joins the memory of checkpoints.

    def is_dense(self, name: str, field: Field) -> bool:
        """Whether a field is delivered as one array with a row for each sample."""
        return isinstance(field, Numeric) and not (field._always_ragged or name in self.ragged)

    def shape_clash(
        self, ids: np.ndarray, name: str, field: Field, shapes: np.ndarray
    ) -> DataError:
        """The error for a dense field whose rows have these shapes, which differ."""
        other = int((shapes != shapes[0]).any(axis=1).argmax())
        first, second = (
            f"{tuple(shapes[row].tolist())} in {self.source._describe(int(ids[row]))}"
            for row in (0, other)
        )
        resizable = isinstance(field, Image | Mask)
        return DataError(
            f"field {name!r} has shape {first} but {second}. "
            + ("Add a crop or a resize to one size, or pass" if resizable else "Pass")
            + f" ragged=[{name!r}]"
        )


class Remake(Exception):
    """The device has found that a batch must be made again, as `spec` says."""

    def __init__(self, spec: BatchSpec) -> None:
        super().__init__(spec)
        self.spec = spec


class Batch(NamedTuple):
    values: dict[str, Any]
    rows: int
    seconds: Mapping[str, float]  # by stage, summed over threads
    cpu_seconds: float
    faults: Sequence[Fault]
    doubts: Doubts = {}  # all that this process has had so far

    @property
    def nbytes(self) -> int:
        arrays = (v._data if isinstance(v, Ragged) else v for v in self.values.values())
        return sum(getattr(array, "nbytes", 0) for array in arrays)


class BatchBuilder:
    """`run` fills any range of rows, from any thread; `finish` follows once all are filled."""

    def __init__(self, recipe: Recipe, spec: BatchSpec, allocate: Allocate) -> None:
        self._recipe = recipe
        self._spec = spec
        self._allocate = allocate
        self._ids = np.empty(spec.rows, np.int64)
        self._valid = np.arange(spec.rows) < spec.valid_rows
        self._faults: list[Fault] = []
        self._sample_names = [""] * spec.rows if NAME in recipe.names else None
        self._stopwatches: list[Stopwatch] = []
        self._cpu_seconds: list[float] = []
        steps = recipe.pipeline.chunk_steps
        self._fields = steps[-1].outputs if steps else recipe.pipeline.inputs
        self._outputs = self._outputs_for(self._fields)

    def _outputs_for(self, fields: Mapping[str, Field]) -> dict[str, Output]:
        return {name: self._output_for(name, field) for name, field in fields.items()}

    def _output_for(self, name: str, field: Field) -> Output:
        recipe, rows, decode_on = self._recipe, self._spec.rows, self._spec.decode_on
        if name in recipe.staged and decode_on != "host":
            return StagedOutput(name, rows, self._allocate, decode_on)
        if not recipe.is_dense(name, field):
            return JoinedOutput(name, self._allocate)
        if recipe.unfinished and not recipe.pipeline.batch_steps:
            return AnyShapeOutput(name, rows, self._allocate)
        return DenseOutput(name, rows, self._allocate, recipe.replace)

    def _chunk(self, start: int, stop: int, fields: dict[str, Field]) -> Chunk:
        spec = self._spec
        ids, positions = self._ids[start:stop], spec.positions(start, stop)
        valid = self._valid[start:stop]
        chunk = Chunk({}, fields, ids, positions, valid, spec.epoch, self._recipe.fuse)
        self._stopwatches.append(chunk.stopwatch)
        return chunk

    def run(self, start: int, stop: int) -> None:
        recipe, began = self._recipe, time.thread_time()
        positions = self._spec.positions(start, stop)
        self._ids[start:stop] = recipe.order.ids(self._spec.epoch, positions)
        self._fill(start, stop)
        self._cpu_seconds.append(time.thread_time() - began)

    def _fill(self, start: int, stop: int) -> None:
        """A sample is bad only if it fails alone, so the verdict does not depend on its chunk."""
        if not (fault := self._attempt(start, stop)):
            return
        if stop - start == 1:
            return self._substitute(fault)
        # Halving what follows keeps a chunk of many bad rows from being read as many times.
        cuts = sorted({start, fault.row, fault.row + 1, (fault.row + 1 + stop) // 2, stop})
        for first, end in itertools.pairwise(cuts):
            self._fill(first, end)

    def _substitute(self, fault: Fault) -> None:
        recipe, row = self._recipe, fault.row
        if self._valid[row]:  # padding repeats a row that has been counted
            self._faults.append(fault)
        self._valid[row] = False
        position = int(self._spec.positions(row, row + 1)[0])
        tried = {fault.sample}
        for sample in substitutes(recipe.order, recipe.seed, self._spec.epoch, position):
            if sample not in tried:
                tried.add(sample)
                self._ids[row] = sample
                if not self._attempt(row, row + 1):
                    return
        raise DataError(
            f"{fault.cause}. It cannot be replaced: none of the {len(tried) - 1} other samples "
            "that were tried loads either"
        )

    def _attempt(self, start: int, stop: int) -> Fault | None:
        """Make these rows. A failure is raised, unless a substitute could mend it."""
        for fault in map(Fault._make, self._spec.rejected):
            if start <= fault.row < stop and self._ids[fault.row] == fault.sample:
                return fault
        try:
            self._make(start, stop)
            return None
        except RowError as caught:
            error = caught
        try:
            row = start + error.row
            sample, source = int(self._ids[row]), self._recipe.source
            if self._recipe.replace and is_samples_fault(error):
                return Fault(row, sample, str(source._data_error(sample, error)))
            raise source._data_error(sample, error)
        finally:
            del error  # or its traceback would keep the batch's buffers alive in a cycle

    def _make(self, start: int, stop: int) -> None:
        recipe = self._recipe
        chunk = self._chunk(start, stop, recipe.pipeline.inputs)
        chunk.columns = recipe.source._read(chunk.ids, list(chunk.fields))
        if self._sample_names is not None:
            self._sample_names[start:stop] = recipe.source._delivered_names(chunk.ids)
        for column in chunk.columns.values():
            if isinstance(column, Images):
                column.approximate = recipe.approximate
        chunk.stopwatch.lap("read")
        try:
            run_steps(recipe.pipeline.chunk_steps, chunk, recipe.seed)
            self._store(start, chunk)
        except MemoryError as error:
            shapes = [shapes_of(c) for c in chunk.columns.values() if not isinstance(c, list)]
            if not shapes:
                raise
            largest = max(shapes, key=lambda rows: int(rows.prod(axis=1).max()))
            raise blame_largest(largest, error) from error

    def _store(self, start: int, chunk: Chunk) -> None:
        for output in self._outputs.values():
            output.put(start, chunk)
        chunk.stopwatch.lap("assemble")

    def _collect(self) -> dict[str, Column]:
        clash = partial(self._recipe.shape_clash, self._ids)
        try:
            return {
                name: output.finish(partial(clash, name, self._fields[name]))
                for name, output in self._outputs.items()
            }
        except RowError as error:
            raise self._recipe.source._data_error(int(self._ids[error.row]), error)  # noqa: B904

    def finish(self) -> Batch:
        recipe, began = self._recipe, time.thread_time()
        chunk = self._chunk(0, self._spec.rows, self._fields)
        columns = self._collect()
        if recipe.pipeline.batch_steps:
            chunk.columns = dict(columns)
            try:
                run_steps(recipe.pipeline.batch_steps, chunk, recipe.seed)
                self._fields = chunk.fields
                # What an operation left alone, or changed in place, is already where it belongs.
                moved = [n for n in chunk.fields if chunk.columns[n] is not columns.get(n)]
                self._outputs = self._outputs_for({name: chunk.fields[name] for name in moved})
                self._store(0, chunk)
            except RowError as error:
                raise recipe.source._data_error(int(self._ids[error.row]), error)  # noqa: B904
            columns.update(self._collect())
        columns[INDEX], columns[VALID] = self._ids, self._valid
        if self._sample_names is not None:
            columns[NAME] = self._sample_names
        chunk.stopwatch.lap("assemble")
        total = Stopwatch().seconds
        for stopwatch in self._stopwatches:
            for stage, seconds in stopwatch.seconds.items():
                total[stage] += seconds
        cpu_seconds = sum(self._cpu_seconds) + time.thread_time() - began
        values = columns if recipe.unfinished else {name: columns[name] for name in recipe.names}
        doubts = {**recipe.source._doubts(), **doubts_of(recipe.pipeline.steps)}
        if recipe.every_key:
            doubts.update(recipe.source._dropped_keys())
        return Batch(values, self._spec.rows, total, cpu_seconds, sorted(self._faults), doubts)
