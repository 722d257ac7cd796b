"""Showing that batches come from a storage layer, and not from the files."""

import os
import threading
import time

import pyfastio as fio


def wipe(root):
    """Fill every file with zeros, in place, so that those who hold it open see that too."""
    for path in filter(os.path.isfile, root.rglob("*")):
        with open(path, "r+b") as file:
            file.write(bytes(path.stat().st_size))


class AwaitReadAhead(fio.Op):
    """Holds each batch back until its process's read-ahead has nothing left to do."""

    def transform_batch(self, batch, rng):
        deadline = time.monotonic() + 60
        while any(map(self._busy, threading.enumerate())):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return {}

    @staticmethod
    def _busy(thread):
        if not thread.name.startswith("fastio-read") or not hasattr(thread, "_target"):
            return False
        with (reader := thread._target.__self__)._lock:
            legs = reader._legs
            return reader._due() or any(leg.fetching or not leg.planned for leg in legs)
