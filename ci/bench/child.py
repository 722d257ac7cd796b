"""Runs one trial in its library's interpreter, answering a line of JSON with a line of JSON.

Usage: python -m bench.child LIBRARY FUNCTION ARGUMENTS_AS_JSON
"""

import importlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from .trials import Epoch, run_python

# A loader may have worked several epochs ahead while it was idle, and that work must not count.
LEAD_IN_SECONDS = 0.5


@contextmanager
def _python_running_flat_out() -> Iterator[None]:
    done = False

    def spin() -> None:
        while not done:
            run_python()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done = True
        thread.join()


def _timed(epoch: Epoch, seconds: float, epochs: int) -> dict[str, float]:
    start = time.perf_counter()
    samples = sum(len(batch) for _ in range(epochs) for batch in epoch())
    while time.perf_counter() - start < seconds:
        samples += sum(map(len, epoch()))
    return {"samples": samples, "seconds": time.perf_counter() - start}


def run_round(
    epoch: Epoch, seconds: float | None, epochs: int, lead_in: bool, busy: bool
) -> dict[str, float]:
    """At least `epochs` whole epochs for at least `seconds`, after untimed ones if `lead_in`."""
    if seconds is None:
        return {}
    with _python_running_flat_out() if busy else nullcontext():
        if lead_in:
            _timed(epoch, LEAD_IN_SECONDS, 1)
        return _timed(epoch, seconds, epochs)


def main(library: str, function: str, arguments: str) -> None:
    # Libraries print, so replies get the pipe to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = importlib.import_module(f"{__package__}.trials.with_{library}")
    epoch = getattr(module, function)(**json.loads(arguments))
    batches = iter(epoch())
    next(batches)
    print(json.dumps({"version": module.VERSION}), file=replies, flush=True)
    counters: Callable[[], dict[str, int]] = getattr(module, "counters", dict)
    for line in sys.stdin:
        sum(map(len, batches))  # FFCV cannot abandon an epoch.
        before = counters()
        done = run_round(epoch, **json.loads(line))
        grown = {name: count - before[name] for name, count in counters().items()}
        print(json.dumps(done | grown), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
