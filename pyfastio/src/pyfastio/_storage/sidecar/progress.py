"""The progress bar of indexing, which counts bytes."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

Advance = Callable[[int], object]
Share = Callable[[int], Advance]  # From a file's size to its `Advance`, which counts no further.
Bar = Callable[[int], contextlib.AbstractContextManager[Share]]


@contextlib.contextmanager
def progress(total: int, shown: bool | None = None) -> Iterator[Share]:
    """Unless `shown` says otherwise, it appears on a terminal, once the work proves long."""
    if not total or shown is False:
        yield lambda size: lambda count: None
        return
    from tqdm import tqdm  # It is slow to import, and most openings build nothing.

    def share(left: int) -> Advance:
        def advance(count: int) -> None:
            nonlocal left
            count = min(count, left)
            left -= count
            with bar.get_lock():
                bar.update(count)

        return advance

    when: dict[str, Any] = {} if shown else {"delay": 2, "leave": False, "disable": None}
    with tqdm(None, "indexing", total, unit="B", unit_scale=True, **when) as bar:
        yield share
