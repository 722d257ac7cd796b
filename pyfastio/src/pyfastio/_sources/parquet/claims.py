"""Keeping threads from reading the same page at once, as they would at the start of an epoch."""

import os
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class Claims:
    def __init__(self) -> None:
        self._held: set[Hashable] = set()
        self._released = threading.Condition()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    @contextmanager
    def of(self, keys: Iterable[Hashable]) -> Iterator[None]:
        """Wait until no other thread has any of these, and hold them all."""
        process = os.getpid()  # A forked child must not wait for its parent's threads.
        wanted = {(process, key) for key in keys}
        try:  # An interruption may release another thread's keys, which only costs time.
            with self._released:
                while not self._held.isdisjoint(wanted):
                    self._released.wait(0.1)
                self._held |= wanted
            yield
        finally:
            with self._released:
                self._held -= wanted
                self._released.notify_all()
