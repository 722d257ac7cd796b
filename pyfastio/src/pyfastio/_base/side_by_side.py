"""Work on a chunk's rows that mostly waits for a server."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .errors import map_rows

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_THREADS = 16


def map_rows_side_by_side(function: Callable[[_In], _Out], values: Iterable[_In]) -> list[_Out]:
    """As `map_rows`, on threads of its own."""
    pool = ThreadPoolExecutor(_THREADS, "fastio-rows")
    try:
        return map_rows(Future.result, [pool.submit(function, value) for value in values])
    finally:
        pool.shutdown(cancel_futures=True)  # It waits, as those that have begun may write a batch.
