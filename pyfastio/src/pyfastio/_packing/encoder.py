"""Reading and encoding a source's samples, in order, on several threads."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import BlameField, DataError, RowError, out_of_memory
from .._base.spread import spread_over
from .._data.fields import NAME, Text
from .._sources.combined.classes import unusual_label_field
from .._sources.packed.layout import Schema
from .._sources.source import Source
from .._system.blame import is_samples_fault
from .._system.cpus import usable_cpus
from .._system.thread_pool import started_pool
from .encoding import Part, SharedFile, encode_sample
from .shrinking import Strays, check_shrinkable, shrink
from .writer import FileBuilder

# Samples go to the threads in groups of about this many bytes, and at most this many samples.
_GROUP_BYTES = 2 << 20
_GROUP_SAMPLES = 64


Encoded = list[Any] | DataError
Numbered = tuple[int, Encoded]
OnPacked = Callable[[int], object]  # is told of that many more samples


class Changes(NamedTuple):
    """What `pack` does to values before it stores them."""

    max_side: int | None = None
    recode: bool = False


AS_IT_IS = Changes()


def _has_names(source: Source) -> bool:
    """Some samples may lack one, as where a table's `path` is null."""
    names = (each._name(index) for each in source._readers() for index in spread_over(len(each)))
    try:
        return any(name is not None for name in names)
    except RowError:
        return True


class Encoder:
    """Turns a source's samples into cells, in order, on several threads."""

    def __init__(
        self, source: Source, changes: Changes = AS_IT_IS, joining: Schema | None = None
    ) -> None:
        """The samples are named as in `joining`, the schema of a set that they are for."""
        self._source = source._for_scanning()
        self._max_side = max_side = changes.max_side
        self.recode = changes.recode
        if max_side is not None:
            check_shrinkable(source.fields)
        self._strays = None if max_side is None else Strays(source, max_side)
        self._named = NAME in joining.fields if joining else _has_names(source)
        self._key_endings = joining.key_endings if joining else source._key_endings
        fields = {**source.fields, NAME: Text()} if self._named else source.fields
        schema = Schema.plan(fields, source.classes, source._cut)
        self.schema = schema._replace(
            key_endings=self._key_endings,
            label=unusual_label_field(source),
            other_classes={n: c for n, c in source._other_classes.items() if n in fields},
        )

    def doubts(self) -> Doubts:
        """What the samples so far give cause to warn of."""
        strays = self._strays.doubts() if self._strays else {}
        return {**self._source._doubts(), **self._source._dropped_keys(), **strays}

    def _refusal(self, index: int, error: RowError) -> DataError:
        """A bad sample's error. It is raised if the sample is not at fault, so none is lost."""
        if is_samples_fault(error):
            return self._source._data_error(index, error)
        raise self._source._data_error(index, error)

    def _recorded_name(self, index: int) -> str:
        """A WebDataset sample is recorded by a member's name, which readers cut to its key."""
        if self._key_endings in (None, self._source._key_endings):
            return self._source._name(index) or ""
        # The set's readers would cut this name wrongly, so it gets an empty extension to lose.
        return (self._source._names(np.array([index]))[0] or "") + "."

    def _fetch(self, index: int) -> dict[str, Any] | DataError:
        try:
            values = self._source._values(index, list(self._source.fields))
            if self._named:
                values[NAME] = self._recorded_name(index).encode(errors="surrogatepass")
        except RowError as error:
            return self._refusal(index, error)
        except MemoryError as error:
            return self._refusal(index, out_of_memory(0, error))
        return values

    def _encode(self, index: int, values: dict[str, Any] | DataError) -> Encoded:
        if isinstance(values, DataError):
            return values
        try:
            if self._max_side is not None and self._strays:
                with suppress(RowError):  # It is met again below, and named.
                    self._strays.look(values)
                for name, field in self._source.fields.items():
                    with BlameField(name):
                        values[name] = shrink(field, values[name], self._max_side)
            return encode_sample(self.schema.fields, values, self.recode)
        except RowError as error:
            return self._refusal(index, error)
        except MemoryError as error:
            return self._refusal(index, out_of_memory(0, error))

    def with_shared_files(self, index: int, cells: Encoded, builder: FileBuilder) -> Encoded:
        """Load the long files that the builder lacks, which is done in turn to bound the memory."""
        try:
            for cell in cells if self.schema.cut and isinstance(cells, list) else ():
                if isinstance(cell, SharedFile) and not builder.holds(cell):
                    cell.load()
        except RowError as error:
            return self._refusal(index, error)
        return cells

    def _submit(
        self, pool: ThreadPoolExecutor, ids: Iterator[int]
    ) -> Future[list[Numbered]] | None:
        """None if there are no `ids`."""
        # A user's dataset stays on the calling thread: nobody asked for it to be thread-safe.
        if self._source._runs_user_code:
            if fetched := [(index, self._fetch(index)) for index in ids]:
                return pool.submit(lambda: [(i, self._encode(i, values)) for i, values in fetched])
        elif listed := list(ids):
            return pool.submit(lambda: [(i, self._encode(i, self._fetch(i))) for i in listed])
        return None

    def encoded(self, ids: Iterable[int]) -> Iterator[Numbered]:
        """A sample of user code is fetched before the next id is taken, as a Stream needs."""
        threads, group, rest = usable_cpus(), 1, iter(ids)
        pool = started_pool(threads, "fastio-pack")
        pending: deque[Future[list[Numbered]]] = deque()
        try:
            while True:
                while len(pending) < 2 * threads + 1:
                    if not (job := self._submit(pool, itertools.islice(rest, group))):
                        break
                    pending.append(job)
                if not pending:
                    return
                samples = pending.popleft().result()
                cells = (cell for _, s in samples if isinstance(s, list) for cell in s)
                size = sum(len(cell.data) for cell in cells if isinstance(cell, Part)) + 1
                group = max(min(_GROUP_BYTES * len(samples) // size, _GROUP_SAMPLES, 2 * group), 1)
                yield from samples
        finally:
            pool.shutdown(cancel_futures=True)


def write_samples(
    encoder: Encoder,
    ids: Iterable[int],
    builder: FileBuilder,
    on_error: str,
    progress: OnPacked | None,
) -> dict[int, str]:
    """Returns why each skipped sample was left out."""
    skipped = {}
    builder.begin(encoder.schema, encoder.recode)
    with closing(encoder.encoded(ids)) as encoded:  # type: ignore[type-var]
        for index, cells in encoded:
            cells = encoder.with_shared_files(index, cells, builder)
            if isinstance(cells, list):
                builder.append(cells)
            elif on_error == "raise":
                raise cells
            else:
                skipped[index] = str(cells)
            if progress:
                progress(1)
    return skipped
