"""Opening Parquet files as one table. From here on, pyarrow is needed."""

import contextlib
from collections.abc import Container, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import DataError, RowError
from ..._base.skipping import warn_of_skipped
from ..._base.urls import title_of
from ..._data.fields import NAME
from ..._media.kinds import codec_of
from ..._media.values import warn_of_doubtful_kinds
from ..._system.checksum import checksum
from ..arrow.origin import Origin, column_origins
from ..arrow.plan import Plan, plan_fields
from ..arrow.values import values_of
from ..finding import Found
from .columns import Columns, leaves_of, partition_type, path_of
from .files import Agreement, Files
from .footer import Footer, FooterReader
from .leaf import DICTIONARY_SIZE, SIZE
from .partitions import partitions
from .schema import Schema

_FIRST_ROWS, _LOOKS = 64, 4  # To choose a kind, and to check one that was guessed.
_LARGEST_GLANCE = 2 << 20  # No more is downloaded only to see whether a warning is due.


class _Opening:
    """The first file that has rows settles the fields, and so which leaves the others need."""

    def __init__(self, found: Found, lenient: bool) -> None:
        self._found, self._reader = found, FooterReader(found.volume, lenient)
        self._unread = iter(found.files)
        self._first, self._schema = self._first_with_rows()
        self._title, self.arrow = title_of(self._first.file.path), self._schema.arrow
        self.partitions = {k: v for k, v in partitions(found).items() if k not in self.arrow.names}
        for key, values in self.partitions.items():
            self.arrow = self.arrow.append(pa.field(key, partition_type(values)))
        files = Files(self._title, found.volume, [(self._first, self._schema)])
        self._columns = Columns(files, self.partitions)

    def _first_with_rows(self) -> tuple[Footer, Schema]:
        for file in self._unread:
            for footer in self._reader.read([file], None):
                if footer.rows:
                    with self._reader.skipping():
                        return footer, Schema(footer)
        raise DataError(next(iter(self._reader.damage), f"{self._found.title} has no rows"))

    def first_rows(self, origin: Origin) -> Any:
        try:
            return self._columns.first_rows(origin, _FIRST_ROWS)
        except RowError as error:
            subject = f"cannot open {self._title}: the first row of {origin.title!r}"
            raise DataError(f"{subject}: {error.cause}") from None

    def first_values(self, plan: Plan, name: str) -> Iterator[Any]:
        """A few values of a field of files, unless they would take a long download."""
        origin, codec = plan.origins[name], codec_of(plan.fields[name])
        (unit,) = self._columns.leaves(origin)[0].units(np.zeros(1, np.int64))
        if not self._found.volume.remote or unit[SIZE] + unit[DICTIONARY_SIZE] <= _LARGEST_GLANCE:
            with contextlib.suppress(RowError):
                yield from values_of(origin, codec, self._columns.first_rows(origin, _LOOKS))

    def files(self, plan: Plan, leaves: Container[int]) -> Iterator[tuple[Footer, Schema]]:
        """Those that have rows. Some writers leave empty ones, whose columns have no types."""
        agreement = Agreement(self._first, self._schema, list(plan.origins.values()))
        yield self._first, self._schema
        for footer in self._reader.read(list(self._unread), leaves):
            if footer.rows:
                with self._reader.skipping():
                    yield footer, agreement.schema_of(footer)

    def report_skipped(self) -> list[str]:
        found, absent = self._found, list(map(title_of, self._found.absent))
        return warn_of_skipped(found.title, len(found.files), absent, self._reader.damage)


class Table:
    def __init__(self, found: Found, lenient: bool, **options: Any) -> None:
        """The options are those of `plan_fields`."""
        opening = _Opening(found, lenient)
        self.plan = plan = plan_fields(found.title, opening.arrow, opening.first_rows, **options)
        if options["fields"] is None:
            warn_of_doubtful_kinds(found.title, plan.fields, partial(opening.first_values, plan))

        origins = list(plan.origins.values())
        # Samples have the names of their first files, even if those are no field.
        named = list(filter(path_of, origins))
        named = named or list(filter(path_of, column_origins(opening.arrow, None)))[:1]
        read = [*origins, *filter(None, map(path_of, named))]
        leaves = {leaf for origin in read for leaf in leaves_of(origin)}
        self.files = Files(found.title, found.volume, opening.files(plan, leaves))
        self.skipped_files = opening.report_skipped()

        self.columns = Columns(self.files, opening.partitions)
        self.cells = {
            name: self.columns.cells(name, kind, plan.origins[name])
            for name, kind in plan.fields.items()
        }
        self.paths = self.columns.paths(named[0]) if named else None
        if self.paths:
            self.cells[NAME] = self.paths  # So that they are read ahead.
        by_folder = [list(values.values()) for values in opening.partitions.values()]
        self.digest = f"{self.files.digest() ^ checksum(ascii(by_folder).encode()):016x}"
        used = (leaf for origin in origins for leaf in self.columns.leaves(origin))
        self._sizes = {leaf: int(leaf.chunks["size"].sum()) for leaf in used}

    def row_bytes(self) -> int:
        return sum(self._sizes.values()) // self.files.rows

    def borders(self) -> np.ndarray | None:
        """Those of the largest column."""
        return max(self._sizes, key=self._sizes.__getitem__).borders() if self._sizes else None
