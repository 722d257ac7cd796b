"""Laying samples out in a .beton file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ffcv import (
    ALLOCATION,
    DESCRIPTOR,
    HEADER,
    NAME_SIZE,
    VERSION,
    AtomicFile,
    TypeId,
    pages_offset,
    row_dtype,
    rows_offset,
    writing_to,
)
from pyfastio._ops import BadValueError, describe_exception

from ._beton import FIELD_CLASSES
from .fields import Field


class _PageFull(BaseException):
    """Not an Exception, so that a custom field's own handlers let it pass."""


def describe_fields(fields: Mapping[str, Field]) -> np.ndarray:
    records = np.zeros(len(fields), DESCRIPTOR)
    type_ids = {kind: type_id for type_id, kind in FIELD_CLASSES.items()}
    stored: dict[str, str] = {}
    for record, (name, field) in zip(records, fields.items(), strict=True):
        if not isinstance(field, Field):
            raise UsageError(f"field {name!r} is {field!r}, not an instance of a Field class")
        short = name[:NAME_SIZE]
        if not (name and name.isascii() and name.isprintable()):
            raise UsageError(f"a .beton file needs names in ASCII, which {name!r} is not")
        if stored.setdefault(short, name) != name:
            raise UsageError(f"a .beton file cuts both {stored[short]!r} and {name!r} to {short!r}")
        record["type_id"] = type_ids.get(type(field), TypeId.CUSTOM)
        record["name"][: len(short)] = list(short.encode())
        record["arguments"] = field.to_binary()[0]
    return records


class BetonBuilder:
    """Takes `count` samples in order. The file appears under its name only at `finish`."""

    def __init__(self, dest: str, fields: Mapping[str, Field], page_size: int, count: int) -> None:
        self._fields = fields
        self._descriptors = describe_fields(fields)
        self._rows = np.zeros(count, row_dtype(f.metadata_type for f in fields.values()))
        self._rows_end = rows_offset(len(fields)) + self._rows.nbytes
        self._page = np.zeros(page_size, np.uint8)
        self._page_start = pages_offset(self._rows_end, page_size)
        self._used = 0
        self._allocations: list[tuple[int, int, int]] = []  # of the current page
        self._table: list[np.ndarray] = []
        self._added = 0
        self._output = AtomicFile(dest, overwrite=True)
        self.discard = self._output.discard

    def _malloc(self, size: int) -> tuple[int, np.ndarray]:
        size, start = int(size), self._used
        if size < 0:
            raise ValueError(f"malloc cannot give {size} bytes")
        # An empty payload gets a pointer of its own, or FFCV would misread the next one.
        if start + max(size, 1) > len(self._page):
            raise _PageFull
        self._used += max(size, 1)
        self._allocations.append((self._added, self._page_start + start, size))
        return self._page_start + start, self._page[start : start + size]

    def _flush_page(self) -> None:
        with writing_to(self._output.dest):
            self._output.seek(self._page_start)
            self._output.write(self._page[: self._used].data)
        self._table.append(np.array(self._allocations, ALLOCATION))
        self._page[: self._used] = 0
        self._page_start += len(self._page)
        self._used, self._allocations = 0, []

    def _fits(self, values: Sequence[Any]) -> bool:
        used, allocated, row = self._used, len(self._allocations), self._added
        for place, (name, field) in enumerate(self._fields.items()):
            try:
                field.encode(self._rows[f"f{place}"][row : row + 1], values[place], self._malloc)
            except _PageFull:
                self._page[used : self._used] = 0
                self._used = used
                del self._allocations[allocated:]
                return False
            except Exception as error:
                raise BadValueError(describe_exception(error), name) from error
        return True

    def add(self, values: Sequence[Any]) -> None:
        """Store the next sample. Raises RowError if it cannot be stored."""
        while not self._fits(values):
            if not self._used:
                raise BadValueError(
                    f"it exceeds a page of {len(self._page)} bytes; raise page_size"
                )
            self._flush_page()
        self._added += 1

    def finish(self) -> None:
        assert self._added == len(self._rows)
        if self._used:
            self._flush_page()
        end = self._page_start if self._table else self._rows_end
        header = VERSION, len(self._fields), len(self._page), len(self._rows), end
        with writing_to(self._output.dest):
            self._output.seek(0)
            for records in (np.array([header], HEADER), self._descriptors, self._rows):
                self._output.write(records.view(np.uint8).data)
            self._output.seek(end)
            self._output.publish(b"".join(entries.tobytes() for entries in self._table))
