"""The Loader: options, epochs and the life of its workers."""

import dataclasses
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NoReturn, Self

from .._base import arguments
from .._base.doubts import warn
from .._base.errors import FastioError, UsageError
from .._data.fields import VALID, describe_fields
from .._device.devices import CudaDevice, choose_device
from .._engine.collating import Collation
from .._engine.device.delivery import Delivery
from .._engine.device.jpeg.decoder import GpuDecoder
from .._engine.device.placement import place
from .._engine.device.stage import DeviceStage
from .._engine.executor import Executor
from .._engine.form import Form
from .._engine.recipe import Recipe
from .._engine.replacing import BadSample, ErrorLog
from .._order.batching import Budget, Grouped, Repeated
from .._order.plan import Plan
from .._order.ranks import Ranks
from .._pipeline.op import Op
from .._pipeline.pipeline import checked_operations
from .._pipeline.selection import Selection
from .._pipeline.suspects import set_watches
from .._pipeline.targets import leaves_behind
from .._pipeline.trial import Trial, building_with
from .._sources import open as _open
from .._sources.source import Source
from .._system.launchers import accelerate_ranks
from .assignments import FixedOptions
from .batching.base import Pass
from .batching.choosing import BatchOptions
from .epoch import Epoch, Owner
from .prefetch import Prefetcher
from .progress import Progress
from .sampler import BatchSampler, is_borrowed
from .stats import Stats
from .storage import StorageOptions
from .workers import Workers

_UNPREPARED = (
    "Accelerate has not prepared this Loader, so its gather_for_metrics may hang or count padding; "
    "prepare it with the Accelerator of pyfastio.integrations"
)


class Loader:
    """Batches from a source. Each `iter(loader)` starts the next epoch, counting from 0.

    A batch is a dict of arrays by field name. It stays intact, as does any view or tensor made from
    it, for as long as you hold it, even after `close()`. Small batches share arrays of up to 1 MiB,
    or 8 MiB if there are no operations: copy one to keep it alone for long.

    The same seed gives the same bytes whatever `threads` and `processes` are, packed or not, and in
    later releases. Only `approximate`, `"blocks"` and a device's arithmetic may depend on how the
    data is stored or where it is sent.

    `len(loader)` is this rank's batches in a whole epoch. Several iterators may be live at once,
    each used by one thread. A batch that fails is raised at its turn, and the iterator can go on
    after it. A loader cannot be pickled or copied: make one in each spawned process. Its options
    are fixed when it is made, and assigning to one gives a warning.

    Args:
        source: A `fio.Source`, or anything that `fio.open` takes: a path, a URL or a Python
            dataset.
        batch_size: The number of samples in a batch, on each rank; or a way of batching, which is
            a `fio.Budget`, `fio.Grouped` or `fio.Repeated`, or a torch batch sampler
            (docs/batching.md).
        pipeline: A list of operations, from `fastio_transforms` or of your own. Decoding is
            implicit.
        fields: The names to deliver, in order. By default all. `"__index__"` gives sample ids,
            and `"__name__"` a list of their file names or keys (docs/guide.md#names-and-columns).
            `"__source__"` gives their places among the sources of a `fio.Concat` or `fio.Mix`.
            Other fields are not read, unless an operation needs them. Kinds are declared in the
            source's `fields`, not here.
        shuffle: `True` gives a new order each epoch. `"blocks"` shuffles runs of neighbours, for
            storage that is slow to seek (docs/storage.md#shuffleblocks).
        seed: It settles the order and every operation's draws. Give all ranks the same one.
        indices: The sample ids to use. By default all. Repeats are allowed, and each gets its own
            draws.
        weights: One number per sample, or per entry of `indices`. Each position of an epoch then
            draws a sample with replacement, in proportion to its weight, even without `shuffle`.
            The epoch keeps its length. They cannot go with `"blocks"`.
        bucket_by: Makes batches of similar lengths. It is the name of an audio field, of an array
            field whose first axis varies, or of an `Int` or `Float` field; or one length for each
            sample of the source (docs/speech.md#bucketing-by-length).
        bucket_steps: How many consecutive batches are sorted together by `bucket_by`. Fewer give
            more padding and more varied batches.
        last_batch: What becomes of the samples left over. `"partial"` makes a smaller batch, with
            the same number of batches on every rank. `"drop"` leaves them out. `"pad"` fills the
            batch, and ends every batch with a boolean `"__valid__"` that marks the real rows.
            `"uneven"` lets ranks differ by a batch (docs/training.md#ranks).
        rank: Which share of each epoch to serve, from 0. By default `torch.distributed` gives it,
            when the loader is first used.
        world_size: The number of shares. By default `torch.distributed` gives it. `1` turns
            sharding off.
        cache: `"memory"` reads each sample's stored bytes once per machine, and then serves them
            from shared memory. It works for every source but a Python dataset, also with
            `processes` (docs/storage.md#cachememory).
        read_ahead: The most bytes to fetch ahead of the batches, or `0` for none. `None` lets the
            storage decide: it is on for URLs, for `"blocks"` over packed data in one process, and
            whenever storage is seen to be slow, but off if `threads=0` leaves no workers. It works
            for every source but a Python dataset. With `processes`, each worker gets its share of
            the bytes (docs/storage.md#read-ahead).
        threads: The number of worker threads. By default the usable CPUs divided by the ranks on
            this machine. `0` works in the caller, one operation at a time. With `processes` it
            counts each one's threads, and defaults to 1.
        processes: The number of worker processes, for datasets and operations that spend their time
            in Python. With `0` there are only threads (docs/training.md#processes).
        output: `"numpy"` gives arrays, and `"torch"` tensors. Text, bytes and JSON stay lists.
        device: A torch device to deliver to, and to run the operations after `T.ToDevice()`. It
            implies tensors (docs/devices.md).
        as_tuple: Whether a batch is a tuple in the order of the fields, rather than a dict.
        ragged: The image, mask or array fields whose shapes may differ within a batch. Each arrives
            as a `fio.Ragged`. In other such fields, differing shapes are an error.
        on_error: `"raise"` makes a bad sample a `fio.DataError`. `"replace"` serves another sample
            in its place, and ends every batch with a boolean `"__valid__"` that is false for that
            row (docs/bad-data.md#replacing). Of a pattern's shards, it skips those that are
            damaged, with a warning (docs/sources.md#damaged-shards).
        max_errors: With `"replace"`, the most rows that one pass may replace on one rank: an
            integer, or a float for a share of the rank's samples. The default is 1%, or 10 if that
            is more. `1.0` sets no limit. Past it, each batch with a substitute is a
            `fio.DataError`. A resumed pass counts from zero.
        numa: The NUMA node for workers and buffers, or `None` to bind nothing. `"auto"` chooses by
            the device and the ranks (docs/primitives.md#numa). The calling thread is never bound.
        approximate: Lets a JPEG that is shrunk four times or more be decoded at a reduced scale,
            which changes its pixels slightly (docs/jpeg.md#approximate-mode).
        collate: A last function of the whole batch, which runs on the workers. It gets what you
            would get without it, and you get whatever it returns (docs/batching.md#collate).
        rename: New names for delivered fields, as in `{"pixel_values": "image"}`. A field may get
            several. Renaming comes just before `collate`, so `fields`, `ragged` and the operations
            use the old names.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Normalize(0.45, 0.225)]
        with fio.Loader("train.fio", 4, shuffle=True, pipeline=pipeline) as loader:
            for epoch in range(2):
                for batch in loader:
                    assert batch["image"].shape == (4, 3, 224, 224)
    """

    def __init__(
        self,
        source: Any,
        batch_size: int | Budget | Grouped | Repeated | Iterable[Iterable[int]],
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
        collate: Callable[[Any], Any] | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> None:
        self._fixed = FixedOptions(locals())
        batch_options = BatchOptions(batch_size, last_batch, bucket_by, bucket_steps)
        self._last_batch = last_batch
        batch_options.check_beside(shuffle, indices, weights)
        if collate is not None and not callable(collate):
            raise UsageError(f"collate must be a function of a batch, not {collate!r:.60}")
        self._collate = collate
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
        self._selection = Selection(fields, ragged, with_valid, rename)
        if rename and as_tuple:
            raise UsageError("a tuple has no names, so rename cannot go with as_tuple=True")
        self._workers = Workers(threads, processes, numa, self._device)
        self._storage = StorageOptions(cache, read_ahead)
        try:
            self._source: Source = _open.open_to_load(source, lenient=self._log.replacing)
        except FastioError:
            self._selection.warn_of_ignored_kinds({})  # They may have been meant to prevent this.
            raise
        self._selection.warn_of_ignored_kinds(self._source.fields)
        self._owns_source = self._source is not source
        if self._as_tuple and self._selection.everything:
            self._source = self._source._for_tuples()
        if self._operations and self._operations[0]._needs_sounds():
            self._source = self._source._for_sounds()
        targets = {name: self._source.fields[name] for name in self._source._targets_as_arrays}
        if leaves_behind(self._operations, targets):
            self._source = self._source._with_own_kinds(targets)
        self._stop_workers = weakref.finalize(self, self._workers.stop)
        # No WeakSet: its callback is Python code, in which a signal handler's exception is lost.
        self._epochs: set[weakref.ref[Epoch]] = set()
        self._warm: Prefetcher | None = None  # the start of the next epoch, if it is under way
        # The same object must come again, or the start of the next epoch would be thrown away.
        self._in_runs = lru_cache(1)(lambda order, runs: order.in_runs_of(runs))
        self._stats = Stats()
        self._decoder: GpuDecoder | None = None
        try:
            order = self._source._order(shuffle, self._seed, indices, weights)
            order.buckets = batch_options.buckets(self._source)
            self._batching = batch_options.batching(
                self._source, order, self._ranks, self._log.replacing
            )
            self._progress = Progress(self._source, order, self._batching)
            self._source = self._storage.apply(
                self._source, shuffle == "blocks", self._workers.inline, int(processes)
            )
            if self._ranks.known:
                self._batching.check(order)
            self._compile()
        except BaseException:
            self.close()
            raise

    def _compile(self) -> None:
        order, ragged = self._progress.order, self._selection.ragged
        trial = Trial(self._source, order, self._seed, self._device, ragged)
        with building_with(trial):
            pipeline = self._selection.pipeline(self._operations, self._source)
        self._batching.prepare(self._operations)
        self._pipeline = pipeline
        names = self._selection.names(pipeline.outputs, self._source)
        set_watches(pipeline, self._source, names)
        delivered = {name: kind for name, kind in pipeline.outputs.items() if name in names}
        # Unless the user has sent steps to the device, `collate` can run on the workers.
        on_host = self._collate is not None and pipeline.marker is None
        placement = place(pipeline, None if on_host else self._device, ragged)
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
        new_names = self._selection.new_names(names)
        form = Form(delivered, self._device is not None, self._as_tuple, new_names)
        collation = None if self._collate is None else Collation(self._collate, form)
        self._delivery = Delivery(form, self._device, stage, collation)
        self._recipe = Recipe(
            source=self._source,
            order=order,
            pipeline=placement.host,
            seed=self._seed,
            names=names,
            ragged=ragged,
            approximate=self._approximate and not placement.staged,
            fuse=fuse or bool(placement.staged),
            replace=self._log.replacing,
            user_steps=trial.met_user_code or collation is not None,
            every_key=self._selection.everything,
            unfinished=stage is not None,
            staged=placement.staged,
            read_wish=self._storage.wish,
            checkpoints=self._storage.checkpoints,
            collation=None if stage else collation,
        )

    def _executor(self) -> Executor:
        if not self._stop_workers.alive:
            raise UsageError(f"the Loader for {self._source._title} is closed")
        return self._workers.executor(len(self._pipeline.outputs))

    def _refresh(self) -> None:
        """Take in what the user has changed since the last pass."""
        if not self._pipeline.matches(self._operations):
            self._compile()
        self._batching.follow_source()
        if (epoch := self._batching.epoch_set_elsewhere()) is not None:
            self._progress.choose(epoch)

    def _recipe_for(self, route: Pass) -> Recipe:
        order = self._in_runs(self._progress.order, route.layout.runs)
        if order is not self._recipe.order:
            self._recipe = dataclasses.replace(self._recipe, order=order)
        recipe = self._recipe
        if isinstance(route.steps, Plan):
            recipe = dataclasses.replace(recipe, plan=route.steps)
        if recipe.user_steps:  # sent to worker processes anew, with what the user changed since
            recipe = dataclasses.replace(recipe)
            if self._device and recipe.unfinished:  # A function may use the caller's tensors.
                self._device.follow_caller()
        if route.padded:
            # A tuple that grew would break the user's unpacking.
            names = list(dict.fromkeys([*recipe.names, *([] if self._as_tuple else [VALID])]))
            marked = f"; {VALID!r} marks them" if VALID in names else ""
            warn(route.padded + marked)
            recipe = dataclasses.replace(recipe, names=names)
        return recipe

    def _start(self, number: int, start: int, peeking: bool = False) -> Epoch:
        executor, progress = self._executor(), self._progress
        route = self._batching.lay_out(progress.order, number, start, progress.layout, peeking)
        recipe = self._recipe_for(route)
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
            self._begin,
        )
        epoch = Epoch(owner, number, route, prefetcher)
        self._epochs.add(weakref.ref(epoch, self._epochs.discard))
        return epoch

    def _hand_on(self, warm: Prefetcher | None) -> None:
        self._warm = warm

    def _begin(self) -> Epoch:
        self._refresh()
        epoch = self._start(self._progress.next_epoch, self._progress.next_start)
        epoch._ticket = self._progress.begin(epoch._pass.layout)
        return epoch

    def __iter__(self) -> Iterator[Any]:
        # A subclass's own __iter__ would pass for a hook.
        plain = type(self).__iter__ is Loader.__iter__
        if plain and is_borrowed(self) and self.batch_sampler is not None:
            self._refresh()
            return self._start(self._progress.next_epoch, 0)
        unevenly = self._last_batch in ("partial", "pad") and not self._ranks.size_is_given
        if unevenly and accelerate_ranks() > 1:
            warn(_UNPREPARED)
        return self._begin()

    def __len__(self) -> int:
        progress, epoch = self._progress, None
        if not progress.order.same_every_epoch and isinstance(self.batch_sampler, BatchSampler):
            epoch = self.batch_sampler.epoch_to_count()
        epoch = progress.current_epoch if epoch is None else epoch
        return self._batching.count(progress.order, epoch)

    def peek(self) -> Any:
        """Return the batch that the next `iter()` begins with, without starting that epoch."""
        self._refresh()
        number = self._progress.next_epoch
        for start in ((number, self._progress.next_start), (number + 1, 0)):
            if (epoch := self._start(*start, peeking=True))._steps:
                return epoch._peek()
        raise UsageError(f"the Loader for {self._source._title} has no batches on this rank")

    def set_epoch(self, epoch: int) -> None:
        """Make the next `iter()` give this epoch: whole, unless a state for it was loaded.

        Args:
            epoch: The epoch's number, from 0.
        """
        self._progress.choose(arguments.integer("epoch", epoch, 0))
        self._batching.epoch_set_elsewhere()  # This overrules it.

    @cached_property
    def batch_sampler(self) -> Any:
        """The object through which Lightning tells the loader its epoch. It gives no ids.

        Set it to `None` to have the loader count its own passes (docs/trainers.md#lightning).
        """
        return BatchSampler(self._progress, weakref.proxy(self), self._batching.size)

    def state_dict(self) -> dict[str, Any]:
        """Return what has been delivered so far, as a small dict that JSON can hold.

        It is the same on every rank after the same step. Its `"epoch"` is the one that a loader
        goes on with once it has loaded the state, and the other keys are private. It reads no data,
        so it works after `close()` and while storage is down.
        """
        return self._progress.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next `iter()` go on from a saved place, at any batch size and world size.

        A batch sampler resumes less freely (docs/batching.md#batch-samplers).

        Args:
            state: What `state_dict` returned. It is refused if the data, the seed or the order
                differ (docs/training.md#resuming).
        """
        self._progress.load(state)
        self._batching.epoch_set_elsewhere()  # This overrules it.

    def stats(self) -> dict[str, Any]:
        """Return a dict of totals since the loader was made. Time between epochs is not counted.

        - `batches`, `samples`, `samples_per_second`: What was delivered, padding included.
        - `replaced`: Rows that held a substitute for a bad sample.
        - `stage_seconds`: Seconds in `read`, `decode`, `transform` and `assemble`, summed over
          workers. `read` includes a dataset's `__getitem__`, and `decode` the operations fused with
          it.
        - `wait_seconds`, `consumer_seconds`: Seconds that the consumer spent waiting for batches,
          and between them.
        - `bottleneck`: `"loader"` if the consumer waited over a tenth of the time after the first
          batch, else `"consumer"`. `None` until there are two batches.
        - `checkpoints`: Only for a source with images: the `files`, `bytes`, `hits`, `scans` and
          `budget` of the memory of JPEG checkpoints, which count for all the loaders that share it
          (docs/jpeg.md#remembered-checkpoints).
        - `gpu_decoding`: Only with `T.ToDevice()` first on CUDA: images, bytes and device memory
          (docs/gpu.md#memory-and-stats).
        """
        decoding = {"gpu_decoding": self._decoder.report()} if self._decoder else {}
        return self._stats.report() | self._storage.report() | decoding

    @property
    def errors(self) -> list[BadSample]:
        """A `fio.BadSample` for each sample that `on_error="replace"` has replaced.

        A sample is listed once, when a batch that it was due in is consumed on this rank.
        """
        return list(self._log.samples.values())

    def close(self) -> None:
        """Stop the workers, and close a source that the loader opened. Batches stay valid.

        The end of a `with` block does the same. Dropping the loader and exit stop the workers too.
        A thread that is stuck in a dataset is waited for two seconds, then left.
        """
        self._warm = None
        for reference in self._epochs.copy():
            if (epoch := reference()) is not None:
                epoch._cancel()
        if self._owns_source:  # before the workers are waited for: it ends their requests
            self._source.close()
        self._storage.stop()
        self._stop_workers()
        if self._decoder:
            self._decoder.close()

    def __setattr__(self, name: str, value: Any) -> None:
        # A subclass may well use attributes of its own, such as `epoch` or `transform`.
        watched = type(self) is Loader or name == "batch_size"
        if watched and "_recipe" in vars(self) and value is not self:
            self._fixed.warn_of(name, value)
        super().__setattr__(name, value)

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
