"""How a batch is made. Executors differ only in where they run these steps."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import DataError, RowError
from .._data.columns import Column, blame_largest, shapes_of
from .._data.fields import INDEX, NAME, SOURCE, VALID, Field, Image, Mask, Numeric
from .._data.ragged import Ragged
from .._media.image.checkpoints import Hold
from .._media.image.column import Images
from .._order.order import Order
from .._order.plan import Plan
from .._order.schedule import BatchSpec
from .._order.substitutes import substitutes
from .._pipeline.chunk import Chunk, Stopwatch
from .._pipeline.pipeline import Pipeline
from .._pipeline.steps import doubts_of, run_steps
from .._sources.source import Source
from .._system.blame import is_samples_fault
from .._system.buffers import Allocate
from .assembly import AnyShapeOutput, DenseOutput, JoinedOutput
from .collating import COLLATED, Collation
from .replacing import Fault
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
    plan: Plan | None = None  # If there is one, it and not the order gives one pass's ids.
    collation: Collation | None = None  # Unless it has to wait for steps on the device.

    @property
    def runs_user_code(self) -> bool:
        return self.user_steps or self.source._runs_user_code

    @property
    def leaves_shapes_open(self) -> bool:
        """Whether the next steps run on the device, and may yet give a field's rows one shape."""
        return self.unfinished and not self.pipeline.batch_steps

    def ids(self, epoch: int, positions: np.ndarray) -> np.ndarray:
        return self.order.ids(epoch, positions) if self.plan is None else self.plan.ids(positions)

    def substitutes(self, epoch: int, position: int) -> Iterator[int]:
        if self.plan is None:
            return substitutes(self.order, self.seed, epoch, position)
        return self.plan.substitutes(position)

    def own_columns(
        self, ids: np.ndarray, valid: np.ndarray, sample_names: list[str] | None
    ) -> dict[str, Any]:
        """What a loader can deliver beside the fields."""
        columns: dict[str, Any] = {INDEX: ids, VALID: valid}
        if sample_names is not None:
            columns[NAME] = sample_names
        if SOURCE in self.names and SOURCE not in self.pipeline.outputs:
            columns[SOURCE] = self.source._places_of(ids)
        return columns

    def read(self, chunk: Chunk) -> list[str] | None:
        """Give a chunk its columns. Returns its samples' names, if they are to be delivered."""
        chunk.columns = self.source._read(chunk.ids, list(chunk.fields))
        names = self.source._delivered_names(chunk.ids) if NAME in self.names else None
        for name, column in chunk.columns.items():
            if isinstance(column, Images):
                column.approximate, column.resizes_flipped = self.approximate, name in self.staged
        chunk.stopwatch.lap("read")
        return names

    def doubts(self) -> Doubts:
        """All that this process has had so far."""
        doubts = {**self.source._doubts(), **doubts_of(self.pipeline.steps)}
        if self.every_key:
            doubts.update(self.source._dropped_keys())
        return doubts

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
        groupers = [
            each.op._title for each in self.pipeline.steps if hasattr(each.op, "_groups_of")
        ]
        if resizable and groupers:
            return DataError(
                f"field {name!r} has shape {first} but {second}. For batches of one shape, give "
                f"the {groupers[0]} to fio.Grouped(size, by=), in place of the batch size"
            )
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
    faults: Sequence[Fault]
    doubts: Doubts = {}

    @property
    def nbytes(self) -> int:
        return _bytes_of(self.values)


def _bytes_of(values: Mapping[str, Any]) -> int:
    total = 0
    for value in values.values():
        total += getattr(value._data if isinstance(value, Ragged) else value, "nbytes", 0)
    return total


def _output_for(recipe: Recipe, name: str, field: Field, rows: int, allocate: Allocate) -> Output:
    if not recipe.is_dense(name, field):
        return JoinedOutput(name, rows, allocate)
    if recipe.leaves_shapes_open:
        return AnyShapeOutput(name, rows, allocate)
    return DenseOutput(name, rows, allocate, recipe.replace)


def run_batch_steps(recipe: Recipe, chunk: Chunk, allocate: Allocate) -> dict[str, Column]:
    """The columns of a whole batch, after the steps that need one. It may raise RowError."""
    columns = dict(chunk.columns)
    run_steps(recipe.pipeline.batch_steps, chunk, recipe.seed)
    for name, field in chunk.fields.items():
        # What an operation left alone, or changed in place, is already where it belongs.
        if chunk.columns[name] is not columns.get(name):
            output = _output_for(recipe, name, field, len(chunk), allocate)
            output.put(0, chunk)
            columns[name] = output.finish(partial(recipe.shape_clash, chunk.ids, name, field))
    return columns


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
        steps = recipe.pipeline.chunk_steps
        self._fields = steps[-1].outputs if steps else recipe.pipeline.inputs
        self._outputs = {name: self._output(name, field) for name, field in self._fields.items()}

    def _output(self, name: str, field: Field) -> Output:
        rows, trusted = self._spec.rows, self._spec.trusted_on_gpu
        if name in self._recipe.staged and trusted is not None:
            return StagedOutput(name, rows, self._allocate, trusted)
        return _output_for(self._recipe, name, field, rows, self._allocate)

    def _chunk(self, start: int, stop: int, fields: dict[str, Field]) -> Chunk:
        spec = self._spec
        ids, positions = self._ids[start:stop], spec.positions(start, stop)
        valid = self._valid[start:stop]
        chunk = Chunk({}, fields, ids, positions, valid, spec.epoch, self._recipe.fuse)
        self._stopwatches.append(chunk.stopwatch)
        return chunk

    def run(self, start: int, stop: int) -> None:
        positions = self._spec.positions(start, stop)
        self._ids[start:stop] = self._recipe.ids(self._spec.epoch, positions)
        self._fill(start, stop)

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
        for sample in recipe.substitutes(self._spec.epoch, position):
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
        sample_names = recipe.read(chunk)
        if self._sample_names is not None and sample_names is not None:
            self._sample_names[start:stop] = sample_names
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

    def finish(self) -> Batch:
        recipe = self._recipe
        chunk = self._chunk(0, self._spec.rows, self._fields)
        try:
            columns = {
                name: output.finish(
                    partial(recipe.shape_clash, self._ids, name, self._fields[name])
                )
                for name, output in self._outputs.items()
            }
            if recipe.pipeline.batch_steps:
                chunk.columns = columns
                columns = run_batch_steps(recipe, chunk, self._allocate)
        except RowError as error:
            raise recipe.source._data_error(int(self._ids[error.row]), error)  # noqa: B904
        columns |= recipe.own_columns(self._ids, self._valid, self._sample_names)
        values = columns if recipe.unfinished else {name: columns[name] for name in recipe.names}
        chunk.stopwatch.lap("assemble")
        if recipe.collation:
            values = {COLLATED: recipe.collation.on_host(values, self._ids, _bytes_of(values))}
            chunk.stopwatch.lap("transform")
        total = Stopwatch().seconds
        for stopwatch in self._stopwatches:
            for stage, seconds in stopwatch.seconds.items():
                total[stage] += seconds
        return Batch(values, self._spec.rows, total, sorted(self._faults), recipe.doubts())
