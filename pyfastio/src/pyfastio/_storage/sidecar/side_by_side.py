"""Doing the same for many files, at once where each mostly waits for a server."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from ..volume import Volume

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def result_of(future: Future[_Result]) -> _Result:
    while not wait([future], 0.5).done:  # On Windows, a wait without a timeout ignores Ctrl-C.
        pass
    return future.result()


def side_by_side(
    volume: Volume, work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int = 32
) -> list[_Result]:
    """After an error, work that is under way ends when the caller closes the volume."""
    if not volume.remote or len(items) < 2:
        return list(map(work, items))
    pool = ThreadPoolExecutor(threads, "fastio-index")
    try:
        return list(map(result_of, [pool.submit(work, item) for item in items]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
