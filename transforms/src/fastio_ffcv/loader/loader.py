"""FFCV's Loader: its options and orders. Each epoch runs on a `pyfastio.Loader`."""

import enum
import itertools
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from pyfastio import UsageError
from pyfastio._ffcv import default_threads, hold_checkpoints
from pyfastio._ops import integer

from .._epoch import EpochIterator
from .._graph import Graph, resolved_specs
from .._tensors import import_torch
from ..pipeline.compiler import Compiler
from ..reader import Reader
from ..traversal_order import QuasiRandom, Random, Sequential
from ..traversal_order.base import TraversalOrder

__all__ = ["ORDER_TYPE", "Loader", "OrderOption"]


class OrderOption(enum.Enum):
    """The order in which a `Loader` visits the samples.

    `SEQUENTIAL` keeps the order of `indices`. `RANDOM` is a new permutation for each epoch.
    `QUASI_RANDOM` shuffles within a window of the file's pages, and cannot be distributed.

    Example:
        from fastio_ffcv.loader import Loader, OrderOption

        loader = Loader("train.beton", 4, order=OrderOption.RANDOM, pipelines={"image": None})
    """

    SEQUENTIAL = 1
    RANDOM = 2
    QUASI_RANDOM = 3


ORDER_TYPE: TypeAlias = OrderOption | type[TraversalOrder]

_ORDERS: dict[Any, type[TraversalOrder]] = {
    OrderOption.SEQUENTIAL: Sequential,
    OrderOption.RANDOM: Random,
    OrderOption.QUASI_RANDOM: QuasiRandom,
}
_DEFAULT_OS_CACHE = os.environ.get("FFCV_DEFAULT_CACHE_PROCESS", "0").strip() in ("", "0")
# Programs give two loaders one seed to get the same samples with different augmentations.
_SERIAL_NUMBERS = itertools.count()
_ABSENT_INTERNALS = ("code", "graph", "memory_manager")


def _checked_ids(what: str, given: Any, count: int) -> np.ndarray:
    ids = np.array(given)
    if ids.shape == (0,):
        return ids.astype(np.int64)
    if ids.ndim != 1 or ids.dtype.kind not in "iu":
        raise UsageError(f"{what} must be a list of sample ids, not {ids.dtype} {ids.shape}")
    if len(outside := ids[(ids < 0) | (ids >= count)]):
        raise UsageError(f"{what} holds {outside[0]}, but the sample ids are 0 to {count - 1}")
    return ids


class Loader:
    """FFCV's loader: each iteration is an epoch of batches, as tuples. It needs PyTorch.

    A tuple holds the file's fields in their order, then any other outputs of `pipelines`. A batch
    stays intact for as long as you hold it. Assign to `next_epoch` to choose the next epoch.

    Args:
        fname: The path of a `.beton` file, or the path or URL of a `.fio` file or sharded set.
        batch_size: The number of samples in a batch.
        num_workers: The number of threads. Below 1, this rank's share of the CPUs.
        os_cache: It has no effect. Samples are always read through the system's cache.
        order: An `OrderOption`, or a subclass of `TraversalOrder`.
        distributed: Whether each rank of `torch.distributed` gets its own share of the samples.
        seed: It settles the order, and the draws of built-in operations. `None` draws one from
            numpy's global generator, or is 0 for a distributed `RANDOM` order.
        indices: The ids of the samples to use. `None` is all of them.
        pipelines: For each output's name, a list of operations and torch modules, a `PipelineSpec`,
            or `None` to leave that field out. A field that is not named gets its default decoder
            and `ToTensor`.
        custom_fields: The class of each custom field in the file, by name.
        drop_last: Whether to leave out a last batch that is not full.
        batches_ahead: It has no effect, since prefetching is budgeted in bytes.
        recompile: Whether custom operations are asked for their functions again for each epoch.
        order_kwargs: Keyword arguments for a subclass of `TraversalOrder`.

    Example:
        from fastio_ffcv.fields.decoders import RandomResizedCropRGBImageDecoder
        from fastio_ffcv.loader import Loader
        from fastio_ffcv.transforms import ToTensor, ToTorchImage

        image = [RandomResizedCropRGBImageDecoder((224, 224)), ToTensor(), ToTorchImage()]
        for images, labels in Loader("train.beton", 4, pipelines={"image": image}):
            assert images.shape == (4, 3, 224, 224)
    """

    def __init__(
        self,
        fname: Any,
        batch_size: int,
        num_workers: int = -1,
        os_cache: bool = _DEFAULT_OS_CACHE,
        order: ORDER_TYPE = OrderOption.SEQUENTIAL,
        distributed: bool = False,
        seed: int | None = None,
        indices: Any = None,
        pipelines: Mapping[str, Any] | None = None,
        custom_fields: Mapping[str, Any] | None = None,
        drop_last: bool = True,
        batches_ahead: int = 3,
        recompile: bool = False,
        order_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if seed is None and distributed and order is OrderOption.RANDOM:
            warnings.warn("distributed=True has no seed, so every rank uses 0", stacklevel=2)
            seed = 0
        self.seed = int(np.random.randint(0, 2**31 - 1) if seed is None else seed)
        self.fname = fname
        self.batch_size = integer("batch_size", batch_size, 1)
        self.num_workers = num_workers if num_workers >= 1 else default_threads(None)
        self.os_cache = os_cache
        self.distributed = distributed
        self.drop_last = drop_last
        self.batches_ahead = batches_ahead
        self.recompile = recompile
        self.next_epoch = 0
        self._order = order
        self._order_kwargs = order_kwargs or {}
        self._custom_fields = custom_fields
        self._pipelines = dict(pipelines or {})
        self._serial_number = next(_SERIAL_NUMBERS)

        self.reader = Reader(fname, custom_fields)
        # Each epoch has an engine of its own, and the checkpoints must outlast it.
        self._checkpoints = hold_checkpoints(self.reader._data.source._checkpoint_homes())
        count = self.reader.num_samples
        self.indices: np.ndarray = np.arange(count, dtype=np.uint64)
        if indices is not None:
            self.indices = _checked_ids("indices", indices, count)
        self.traversal_order = self._build_order()
        self.pipelines: dict[str, Any] = {}
        self.pipeline_specs = resolved_specs(self._pipelines, self.reader._data)
        self._graph = Graph(self.pipeline_specs, self.reader._data)
        self.generate_code()
        self.first_traversal_order = self.next_traversal_order()

    def __getattr__(self, name: str) -> Any:
        if name in _ABSENT_INTERNALS:
            raise AttributeError(
                f"fastio_ffcv's Loader has no {name!r}, which is one of FFCV's internals; iterate "
                "over the loader to run its pipelines (docs/from-ffcv.md#names)"
            )
        return object.__getattribute__(self, name)

    def _build_order(self) -> TraversalOrder:
        order: Any = self._order
        if isinstance(order, OrderOption):
            return _ORDERS[order](self)
        if isinstance(order, type) and issubclass(order, TraversalOrder):
            return order(self, **self._order_kwargs)
        raise UsageError(f"order must be an OrderOption or a TraversalOrder class, not {order!r}")

    def generate_code(self) -> None:
        """Ask custom operations for their functions again, as `recompile` does for each epoch."""
        Compiler.set_num_threads(self.num_workers)
        self._graph.plan(regenerate=True)

    def next_traversal_order(self) -> Any:
        """Return this process's sample ids for the next epoch, in order."""
        return self.traversal_order.sample_order(self.next_epoch)

    def __len__(self) -> int:
        whole, rest = divmod(len(self.first_traversal_order), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> EpochIterator:
        Compiler.set_num_threads(self.num_workers)
        order = self.next_traversal_order()[: len(self) * self.batch_size]
        ids = _checked_ids("the epoch's order", order, self.reader.num_samples)
        ranks = import_torch().distributed
        rank = ranks.get_rank() if ranks.is_available() and ranks.is_initialized() else 0
        stream = (self.seed, self._serial_number, rank, self.next_epoch)
        plan = self._graph.plan(regenerate=self.recompile)
        self.next_epoch += 1
        return EpochIterator(plan, ids, self.batch_size, self.num_workers, stream)

    def _like(self, **changes: Any) -> "Loader":
        arguments = {
            "fname": self.fname,
            "batch_size": self.batch_size,
            "num_workers": self.num_workers,
            "os_cache": self.os_cache,
            "order": self._order,
            "distributed": self.distributed,
            "seed": self.seed,
            "indices": self.indices,
            "pipelines": self._pipelines,
            "custom_fields": self._custom_fields,
            "drop_last": self.drop_last,
            "batches_ahead": self.batches_ahead,
            "recompile": self.recompile,
            "order_kwargs": self._order_kwargs,
        }
        return Loader(**{**arguments, **changes})

    def filter(self, field_name: str, condition: Callable[[Any], bool]) -> "Loader":
        """Return a loader like this one, of only the samples that meet a condition.

        Args:
            field_name: The output to test. Every rank runs its pipeline on every sample.
            condition: A function from one sample's value to whether the sample is kept.
        """
        pipelines = dict(self._pipelines)
        if pipelines.get(field_name) is None:  # a disabled field is scanned as it is stored
            pipelines[field_name] = []
        scanner = self._like(
            pipelines=pipelines, order=OrderOption.SEQUENTIAL, distributed=False, drop_last=False
        )
        scanner._graph.keep_only(field_name)
        passed: list[bool] = []
        for (batch,) in scanner:
            # Squeeze takes the axis of a batch of one too.
            alone = len(self.indices) - len(passed) == 1 or self.batch_size == 1
            samples = [batch] if alone and batch.shape[:1] != (1,) else batch
            passed += [bool(condition(sample)) for sample in samples]
        return self._like(indices=self.indices[np.array(passed, bool)])
