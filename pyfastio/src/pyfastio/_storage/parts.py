"""Reading the parts of a chunk's rows, and blaming the row that fails."""

from collections.abc import Sequence

import numpy as np

from .._base.errors import RowError
from .._data.contents import Contents
from .._native import NativeError
from .store import Parts, Store


def row_error(
    store: Store, error: NativeError, parts: Parts, fields: Sequence[str | None] = (None,)
) -> RowError:
    """Each row has one part for each of `fields`, which need not be named."""
    row, place = divmod(error.item, len(fields))
    return RowError(row, store.cause(error, int(parts.offsets[error.item])), fields[place])


def _by_row(groups: Sequence[Parts]) -> Parts:
    """A row's parts one after another, as they usually lie in their file."""
    if len(groups) == 1:
        return groups[0]
    offsets, sizes, checksums = zip(*groups, strict=True)
    columns = [offsets, sizes] if checksums[0] is None else [offsets, sizes, checksums]
    return Parts(*(np.array(column).T.reshape(-1) for column in columns))


def fetch_parts(
    store: Store, groups: Sequence[Parts], fields: Sequence[str] = ()
) -> list[Contents]:
    """Each group's contents, in one read. `fields` names the groups for an error."""
    parts, count = _by_row(groups), len(groups)
    try:
        contents = store.fetch(parts)
    except NativeError as error:
        raise row_error(store, error, parts, fields or [None] * count) from None
    return [contents.of(slice(place, None, count)) for place in range(count)]


def lend_parts(store: Store, parts: Parts) -> Contents | None:
    """The parts' contents, if a layer of the store keeps them in memory."""
    try:
        return store.lend(parts)
    except NativeError as error:
        raise row_error(store, error, parts) from None


def read_parts(store: Store, parts: Parts, dests: np.ndarray) -> None:
    """Read each part to its address in `dests`."""
    try:
        store.read(parts.ranges(dests), parts.checksums)
    except NativeError as error:
        raise row_error(store, error, parts) from None
