"""Writing .beton files."""

import itertools
import os
import pickle
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

import pyfastio as fio
from pyfastio import Source, UsageError
from pyfastio._ffcv import (
    PAGE_SIZES,
    absolute,
    pass_on_interruption,
    pickled_for_workers,
    usable_cpus,
)
from pyfastio._ops import BadValueError, RowError, describe_exception, missing_extra

from ._pages import BetonBuilder, describe_fields
from .fields import Field, RGBImageField

__all__ = ["DatasetWriter"]

# Worker processes take seconds to start, so they are for jobs with more than this left to do.
_LOOK_AFTER_SECONDS = 1.0
_WORTH_WORKERS_SECONDS = 8.0
_CHUNK_SECONDS = 0.2


def _prepared(sample: Any, fields: Sequence[tuple[str, Field | None]]) -> list[Any]:
    """One value for each field, with images encoded for those fields that are given."""
    if isinstance(sample, Mapping) or not isinstance(sample, Iterable):
        raise BadValueError(f"a sample is a tuple of values, not a {type(sample).__name__}")
    values = list(itertools.islice(sample, len(fields)))
    if len(values) < len(fields):
        raise BadValueError(f"it has {len(values)} values for {len(fields)} fields")
    for place, (name, field) in enumerate(fields):
        if isinstance(field, RGBImageField):
            try:
                values[place] = field._prepare(values[place])
            except (TypeError, ValueError, OSError) as error:
                raise BadValueError(describe_exception(error), name) from error
    return values


class _Samples(Source):
    """A dataset's prepared samples, which fastio's worker processes can pickle and hand over."""

    _runs_user_code = True

    def __init__(self, dataset: Any, indices: Any, fields: Sequence[tuple[str, Any]]) -> None:
        self._dataset, self._indices, self._preparers = dataset, indices, fields
        self.fields = {"sample": fio.fields.Bytes()}

    def __len__(self) -> int:
        return len(self._indices)

    @property
    def _title(self) -> str:
        return f"the {type(self._dataset).__name__} dataset"

    def _describe(self, index: int) -> str:
        return f"sample {self._indices[index]} of {self._title}"

    def prepared(self, index: int) -> list[Any]:
        try:
            sample = self._dataset[self._indices[index]]
        except Exception as error:
            raise BadValueError(describe_exception(error)) from error
        return _prepared(sample, self._preparers)

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        import cloudpickle

        return {"sample": cloudpickle.dumps(self.prepared(index))}

    def can_travel(self) -> bool:
        try:
            pickled_for_workers(self)
        except Exception as error:
            pass_on_interruption(error)
            warnings.warn(
                f"{self._title} is written by one process, as it cannot be pickled for others: "
                f"{describe_exception(error)}",
                stacklevel=5,
            )
            return False
        return True

    def in_order(self, workers: int, chunksize: int) -> Generator[list[Any], None, None]:
        """Yield the prepared samples. Workers take over only if this thread proves too slow."""
        done, spent, looked = 0, 0.0, workers == 1
        while done < len(self):
            began = time.perf_counter()
            values = self.prepared(done)
            spent += (time.perf_counter() - began) * (done > 0)  # the first may import things
            done += 1
            yield values
            if spent > _LOOK_AFTER_SECONDS and not looked:
                looked = True
                slow = spent / done * (len(self) - done) > _WORTH_WORKERS_SECONDS
                if slow and self.can_travel():
                    size = max(min(chunksize, int(_CHUNK_SECONDS * done / spent)), 1)
                    rest = range(done, len(self))
                    with fio.Loader(
                        self, size, indices=rest, processes=workers, world_size=1
                    ) as it:
                        for batch in it:
                            yield from map(pickle.loads, batch["sample"])
                    return


class DatasetWriter:
    """Writes a `.beton` file, which appears or replaces an old one only when it is whole.

    Args:
        fname: The path of the file.
        fields: A dict from names to `Field` objects, in the order of a sample's values. Names are
            ASCII, and are cut to 16 characters.
        page_size: The size of a page in bytes: a power of two from `2**21` to `2**31`. Each sample
            must fit in one.
        num_workers: The number of processes that read samples and encode images, if the job proves
            slow enough to be worth starting them. Below 1, one for each CPU.

    Example:
        from fastio_ffcv.fields import IntField, RGBImageField
        from fastio_ffcv.writer import DatasetWriter

        dataset = [(np.zeros((32, 32, 3), "uint8"), label) for label in range(10)]
        fields = {"image": RGBImageField(write_mode="jpg"), "label": IntField()}
        DatasetWriter("new.beton", fields).from_indexed_dataset(dataset)
    """

    def __init__(
        self,
        fname: Any,
        fields: Mapping[str, Field],
        page_size: int = 1 << 23,
        num_workers: int = -1,
    ) -> None:
        if page_size not in PAGE_SIZES:
            raise UsageError(f"page_size must be a power of two, 2**21 to 2**31, not {page_size}")
        if not len(describe_fields(fields)):
            raise UsageError("a .beton file needs at least one field")
        self.fname = fname
        self.fields = fields
        self.page_size = int(page_size)
        self.num_workers = num_workers if num_workers >= 1 else usable_cpus()

    def _preparers(self) -> list[tuple[str, Field | None]]:
        # A subclass with an `encode` of its own gets the value as the dataset gave it.
        return [
            (name, field if type(field).encode is RGBImageField.encode else None)
            for name, field in self.fields.items()
        ]

    def _write(
        self,
        count: int,
        samples: Generator[list[Any], None, None],
        describe: Callable[[int], str],
    ) -> None:
        from tqdm import tqdm

        dest = absolute(self.fname)
        builder = BetonBuilder(dest, self.fields, self.page_size, count)
        try:
            with closing(samples), tqdm(total=count, unit=" samples", disable=None) as bar:
                for number in range(count):
                    try:
                        builder.add(next(samples))
                    except RowError as error:
                        pass_on_interruption(error)
                        field = f", field {error.field!r}" if error.field else ""
                        message = f"{describe(number)}{field}: {error.cause}"
                        raise fio.DataError(message) from error.__cause__
                    bar.update()
            builder.finish()
        finally:
            builder.discard()

    def from_indexed_dataset(
        self,
        dataset: Any,
        indices: Sequence[Any] | None = None,
        chunksize: int = 100,
        shuffle_indices: bool = False,
    ) -> None:
        """Write the file from a dataset. A bad sample is a `fio.DataError` that names it.

        Args:
            dataset: An object with `__len__` and `__getitem__`, whose samples are tuples with a
                value for each field.
            indices: The samples to write, in order. `None` is all of them.
            chunksize: The most samples that a worker process takes at a time.
            shuffle_indices: Whether to write them in a random order, drawn from numpy's global
                generator.
        """
        chosen: Any = range(len(dataset)) if indices is None else indices
        if shuffle_indices:
            chosen = [chosen[place] for place in np.random.permutation(len(chosen)).tolist()]
        samples = _Samples(dataset, chosen, self._preparers())
        self._write(len(chosen), samples.in_order(self.num_workers, chunksize), samples._describe)

    def from_webdataset(self, shards: Iterable[Any], pipeline: Callable[[Any], Any]) -> None:
        """Write the file from WebDataset shards. It needs the `webdataset` package.

        Args:
            shards: The paths of the shards. Each is read twice, first to count its samples.
            pipeline: A function from one shard's `WebDataset` to an iterable of tuples, with a
                value for each field.
        """
        try:
            from webdataset import WebDataset
        except ImportError as error:
            raise missing_extra("from_webdataset", "webdataset", error) from error

        def read(shard: Any) -> Iterable[Any]:
            return pipeline(WebDataset(os.fspath(shard), shardshuffle=False))  # type: ignore[no-any-return]

        counts = [(shard, sum(1 for _ in read(shard))) for shard in shards]
        preparers = self._preparers()

        def samples() -> Generator[list[Any], None, None]:
            for shard, count in counts:
                # Read to its end before its last sample is given, so that a surplus is seen.
                found = iter(read(shard))
                for left in reversed(range(count)):
                    sample = next(found, None)
                    if sample is None or (not left and next(found, None) is not None):
                        raise fio.DataError(
                            f"{shard} gave another number of samples the second time"
                        )
                    yield _prepared(sample, preparers)

        total = sum(count for _, count in counts)
        self._write(total, samples(), lambda number: f"sample {number} of the shards")
