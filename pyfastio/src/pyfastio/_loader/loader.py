"""The Loader: options, epochs and the life of its workers."""

import dataclasses
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn, Self

from .._base import arguments
from .._base.errors import UsageError
from .._data.fields import VALID, describe_fields
from .._device.devices import CudaDevice, choose_device
from .._engine.device.delivery import Delivery
from .._engine.device.jpeg.decoder import GpuDecoder
from .._engine.device.placement import place
from .._engine.device.stage import DeviceStage
from .._engine.executor import Executor
from .._engine.recipe import Recipe
from .._engine.replacing import BadSample, ErrorLog
from .._order.buckets import Buckets, checked_lengths
from .._order.order import Order
from .._order.ranks import Ranks
from .._order.schedule import LAST_BATCH_MODES, Schedule
from .._pipeline.op import Op
from .._pipeline.pipeline import checked_operations
from .._pipeline.selection import Selection
from .._pipeline.trial import Trial, building_with
from .._sources import open as _open
from .._sources.lengths import lengths_of
from .._sources.source import Source
from .epoch import Epoch, Owner
from .prefetch import Prefetcher
from .progress import Progress
from .stats import Stats
from .storage import StorageOptions
from .workers import Workers


def _buckets(source: Source, bucket_by: Any, steps: int, run: int) -> Buckets | None:
    steps = arguments.integer("bucket_steps", steps, 1)
    if bucket_by is None:
        return None
    lengths = lengths_of(source, bucket_by) if isinstance(bucket_by, str) else bucket_by
    return Buckets(checked_lengths(lengths, len(source)), steps, run)


class Loader:
    """Batches from a source. Each `iter()` starts the next epoch; docs/api.md has the options."""

    def __init__(
        self,
        source: Any,
        batch_size: int,
        *,
        pipeline: Iterable[Op] = (),
        fields: str | Iterable[str] | None = None,
        shuffle: bool | str = False,
        seed: int = 0,
        indices: Any = None,
        weights: Any = None,
        bucket_by: Any = None,
        bucket_steps: int = 32,
        last_batch: str = "partial",
        rank: int | None = None,
        world_size: int | None = None,
        cache: str | None = None,
        read_ahead: int | None = None,
        threads: int | None = None,
        processes: int = 0,
        output: str = "numpy",
        device: Any = None,
        as_tuple: bool = False,
        ragged: str | Iterable[str] = (),
        on_error: str = "raise",
        max_errors: int | float | None = None,
        numa: int | str | None = "auto",
        approximate: bool = False,
    ) -> None:
        self._batch_size = arguments.integer("batch_size", batch_size, 1)
        self._last_batch = arguments.choice("last_batch", last_batch, LAST_BATCH_MODES)
        self._seed = arguments.integer("seed", seed)
        self._ranks = Ranks(rank, world_size)
        self._device = choose_device(arguments.choice("output", output, ("numpy", "torch")), device)
        self._as_tuple = bool(as_tuple)
        self._approximate = bool(approximate)
        self._operations = checked_operations(pipeline)
        if device is None and any(op._marks_device for op in self._operations):
            raise UsageError("T.ToDevice() needs a device to go to; pass one, as in device='cuda'")
        self._log = ErrorLog(on_error, max_errors)
        with_valid = last_batch == "pad" or self._log.replacing
        self._selection = Selection(fields, ragged, with_valid)
        self._workers = Workers(threads, processes, numa, self._device)
        self._storage = StorageOptions(cache, read_ahead)
        self._source: Source = _open.open(source)
        self._owns_source = self._source is not source
        self._stop_workers = weakref.finalize(self, self._workers.stop)
        self._epochs: weakref.WeakSet[Epoch] = weakref.WeakSet()
        self._warm: Prefetcher | None = None  # the start of the next epoch, if it is under way
        self._schedule: Schedule | None = None
        self._stats = Stats()
        self._decoder: GpuDecoder | None = None
        try:
            count, sample_bytes = len(self._source), self._source._sample_bytes()
            self._order = Order(count, shuffle, self._seed, indices, weights, sample_bytes)
            self._order.buckets = _buckets(self._source, bucket_by, bucket_steps, batch_size)
            self._source = self._storage.apply(
                self._source, shuffle == "blocks", self._workers.inline, int(processes)
            )
            self._progress = Progress(self._source, self._order)
            if self._ranks.known:
                self._whole_epoch()
            self._compile()
        except BaseException:
            self.close()
            raise

    def _compile(self) -> None:
        available, ragged = self._source.fields, self._selection.ragged
        with building_with(trial := Trial(self._source, self._order, self._seed, self._device)):
            self._pipeline = pipeline = self._selection.pipeline(self._operations, available)
        names = self._selection.names(pipeline.outputs, available)
        delivered = {name: kind for name, kind in pipeline.outputs.items() if name in names}
        placement = place(pipeline, self._device, ragged)
        if self._decoder:
            self._decoder.check_again()
        elif placement.staged:
            assert isinstance(self._device, CudaDevice)
            self._decoder = GpuDecoder(self._device)
        stage = None
        if self._device and (placement.device or placement.staged):
            stage = DeviceStage(self._device, placement.device, self._decoder)
        # The thread count must change neither the approximation, which is in the fused call,
        # nor which samples count as bad, and a fused crop may never reach the damage.
        fuse = self._approximate or self._log.replacing or not self._workers.inline
        self._delivery = Delivery(delivered, self._device, stage, self._as_tuple)
        self._recipe = Recipe(
            source=self._source,
            order=self._order,
            pipeline=placement.host,
            seed=self._seed,
            names=names,
            ragged=ragged,
            approximate=self._approximate and not placement.staged,
            fuse=fuse or bool(placement.staged),
            replace=self._log.replacing,
            user_steps=trial.met_user_code,
            unfinished=stage is not None,
            staged=placement.staged,
            read_wish=self._storage.wish,
        )

    def _whole_epoch(self) -> Schedule:
        if self._schedule is None or self._ranks.outdated:
            self._schedule = None
            length = self._order.length
            schedule = Schedule(length, self._batch_size, self._last_batch, *self._ranks.resolve())
            schedule.check()
            self._schedule = schedule
        return self._schedule

    def _executor(self) -> Executor:
        if not self._stop_workers.alive:
            raise UsageError(f"the Loader for {self._source._title} is closed")
        return self._workers.executor(len(self._pipeline.outputs))

    def _run(self, start: int) -> int:
        """The samples in a step. A resumed epoch keeps the buckets that it began with."""
        return self._progress.run if start else self._batch_size * self._whole_epoch().world_size

    def _start(self, number: int, start: int) -> Epoch:
        schedule = dataclasses.replace(self._whole_epoch(), start=start)
        executor = self._executor()
        if not self._pipeline.matches(self._operations):
            self._compile()
        if (order := self._recipe.order.in_runs_of(self._run(start))) is not self._recipe.order:
            self._recipe = dataclasses.replace(self._recipe, order=order)
        recipe = self._recipe
        if recipe.user_steps:  # sent to worker processes anew, with what the user changed since
            recipe = dataclasses.replace(recipe)
            if self._device and recipe.unfinished:  # A function may use the caller's tensors.
                self._device.follow_caller()
        if not schedule.possible:
            schedule, recipe = self._padded_tail(schedule)
        prefetcher, self._warm = self._warm, None
        if prefetcher is None or prefetcher.recipe is not recipe:
            prefetcher = Prefetcher(executor, recipe, self._delivery)
        owner = Owner(
            self._progress,
            self._stats,
            self._log,
            self._storage.policy,
            self._executor,
            self._hand_on,
        )
        epoch = Epoch(owner, number, schedule, prefetcher)
        self._epochs.add(epoch)
        return epoch

    def _hand_on(self, warm: Prefetcher | None) -> None:
        self._warm = warm

    def _padded_tail(self, schedule: Schedule) -> tuple[Schedule, Recipe]:
        # A tuple that grew would break the user's unpacking.
        names = list(dict.fromkeys([*self._recipe.names, *([] if self._as_tuple else [VALID])]))
        marked = f"; {VALID!r} marks them" if VALID in names else ""
        warnings.warn(
            f"the {schedule.length - schedule.start} samples left in the resumed epoch do not "
            f"split among {schedule.world_size} ranks, so some get a sample as padding{marked}",
            stacklevel=4,
        )
        padded = dataclasses.replace(schedule, last_batch="pad", batch_size=1)
        return padded, dataclasses.replace(self._recipe, names=names)

    def __iter__(self) -> Iterator[Any]:
        epoch = self._start(self._progress.next_epoch, self._progress.next_start)
        epoch._ticket = self._progress.begin(self._run(self._progress.next_start))
        return epoch

    def __len__(self) -> int:
        return len(self._whole_epoch())

    def peek(self) -> Any:
        """The batch that the next `iter()` begins with, without starting that epoch."""
        number = self._progress.next_epoch
        for start in ((number, self._progress.next_start), (number + 1, 0)):
            if len(epoch := self._start(*start)):
                return epoch._peek()
        raise UsageError(f"the Loader for {self._source._title} has no batches on this rank")

    def set_epoch(self, epoch: int) -> None:
        """Make the next `iter()` give this epoch: whole, unless a state for it was loaded."""
        self._progress.set_epoch(arguments.integer("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """What has been delivered so far, as a small dict that JSON can hold."""
        return self._progress.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next `iter()` go on from `state`, at any batch size and world size."""
        self._progress.load(state)

    def stats(self) -> dict[str, Any]:
        """Counts, seconds per stage, and whether the loader or its consumer is the bottleneck."""
        decoding = {"gpu_decoding": self._decoder.report()} if self._decoder else {}
        return self._stats.report() | decoding

    @property
    def errors(self) -> list[BadSample]:
        """The samples that `on_error="replace"` has met in consumed batches, each listed once."""
        return list(self._log.samples.values())

    def close(self) -> None:
        """Stop the workers and close what the loader opened. Delivered batches stay valid."""
        self._warm = None
        for epoch in list(self._epochs):
            epoch._cancel()
        if self._owns_source:  # before the workers are waited for: it ends their requests
            self._source.close()
        self._storage.stop()
        self._stop_workers()
        if self._decoder:
            self._decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise UsageError(
            "a Loader cannot be pickled or copied: make one in each process (under Lightning, in "
            "train_dataloader), and carry its place over with state_dict()"
        )

    def __repr__(self) -> str:
        fields = describe_fields(self._pipeline.outputs)
        return f"<Loader of {self._source._title}: batches of {fields}>"
