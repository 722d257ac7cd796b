"""Reading and encoding a source's samples, in order, on several threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from .._base.doubts import Doubts
from .._base.errors import BlameField, DataError, RowError, out_of_memory
from .._data.fields import NAME, Text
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


OnPacked = Callable[[int], object]  # is told of that many more samples


class Encoder:
    """Turns a source's samples into cells, in order, on several threads."""

    def __init__(self, source: Source, max_side: int | None, named: bool | None = None) -> None:
        self._source = source._for_scanning()
        self._max_side = max_side
        if max_side is not None:
            check_shrinkable(source.fields)
        self._strays = None if max_side is None else Strays(source, max_side)
        try:
            self._named = source._name(0) is not None if named is None else named
        except RowError:
            self._named = True
        fields = {**source.fields, NAME: Text()} if self._named else source.fields
        self.schema = Schema.plan(fields, source.classes, source._cut)

    def doubts(self) -> Doubts:
        """What the samples so far give cause to warn of."""
        strays = self._strays.doubts() if self._strays else {}
        return {**self._source._doubts(), **self._source._dropped_keys(), **strays}

    def _refusal(self, index: int, error: RowError) -> DataError:
        """A bad sample's error. It is raised if the sample is not at fault, so none is lost."""
        if is_samples_fault(error):
            return self._source._data_error(index, error)
        raise self._source._data_error(index, error)

    def _fetch(self, index: int) -> dict[str, Any] | DataError:
        try:
            values = self._source._values(index, list(self._source.fields))
            if self._named:
                values[NAME] = (self._source._name(index) or "").encode(errors="surrogatepass")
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
            return encode_sample(self.schema.fields, values)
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

    def _submit(self, pool: ThreadPoolExecutor, ids: range) -> Future[list[Encoded]]:
        # A user's dataset stays on the calling thread: nobody asked for it to be thread-safe.
        fetch = map(self._fetch, ids)
        fetched = list(fetch) if self._source._runs_user_code else fetch
        return pool.submit(lambda: list(map(self._encode, ids, fetched)))

    def encoded(self, ids: range) -> Iterator[Encoded]:
        threads, group = usable_cpus(), 1
        pool = started_pool(threads, "fastio-pack")
        pending: deque[Future[list[Encoded]]] = deque()
        try:
            while ids or pending:
                while ids and len(pending) < 2 * threads + 1:
                    pending.append(self._submit(pool, ids[:group]))
                    ids = ids[group:]
                samples = pending.popleft().result()
                cells = (cell for s in samples if isinstance(s, list) for cell in s)
                size = sum(len(cell.data) for cell in cells if isinstance(cell, Part)) + 1
                group = max(min(_GROUP_BYTES * len(samples) // size, _GROUP_SAMPLES, 2 * group), 1)
                yield from samples
        finally:
            pool.shutdown(cancel_futures=True)


def write_samples(
    encoder: Encoder, ids: range, builder: FileBuilder, on_error: str, progress: OnPacked | None
) -> dict[int, str]:
    """Returns why each skipped sample was left out."""
    skipped = {}
    builder.begin(encoder.schema)
    with closing(encoder.encoded(ids)) as encoded:  # type: ignore[type-var]
        for index, cells in zip(ids, encoded, strict=True):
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
