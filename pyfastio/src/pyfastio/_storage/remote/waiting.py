"""Passing work between the caller's thread, the event loop and calls that block."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def nudge(loop: asyncio.AbstractEventLoop) -> None:
    """Wake a loop that is being waited for. Wine now and then loses the call that should have."""
    loop.call_soon_threadsafe(lambda: None)


async def in_thread(function: Callable[..., _Out], *arguments: Any) -> _Out:
    """Make a call that may block for ever. Unlike asyncio's threads, ours cannot hold up exit."""
    future = concurrent.futures.Future[_Out]()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=call, name="fsspec call", daemon=True).start()
    return await asyncio.wrap_future(future)


async def side_by_side(
    work: Callable[[_In], Awaitable[_Out]], items: Sequence[_In], width: int
) -> list[_Out]:
    """Work on `width` items at a time. The first failure ends all work before it is raised."""
    if len(items) == 1:
        return [await work(items[0])]
    results: list[Any] = [None] * len(items)
    queue = enumerate(items)

    async def worker() -> None:
        for place, item in queue:
            results[place] = await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(width, len(items))):
                workers.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return results
