"""Where a loader's time goes."""

from typing import Any

from .._engine.recipe import Batch

# The loader is the bottleneck once the consumer waits for it this much of the time.
_BOTTLENECK_SHARE = 0.1


class Stats:
    def __init__(self) -> None:
        self._batches = self._samples = self._replaced = 0
        self._stages = dict.fromkeys(("read", "decode", "transform", "assemble"), 0.0)
        self._waiting = self._consuming = self._first_wait = 0.0

    def record_consumer(self, seconds: float) -> None:
        self._consuming += seconds

    def record(self, batch: Batch, waited: float) -> None:
        if not self._batches:
            self._first_wait = waited
        self._batches += 1
        self._samples += batch.rows
        self._replaced += len(batch.faults)
        self._waiting += waited
        for stage, seconds in batch.seconds.items():
            self._stages[stage] += seconds

    def report(self) -> dict[str, Any]:
        elapsed = self._waiting + self._consuming
        # Everyone waits for the first batch.
        steady_wait = self._waiting - self._first_wait
        starved = steady_wait > _BOTTLENECK_SHARE * (steady_wait + self._consuming)
        return {
            "batches": self._batches,
            "samples": self._samples,
            "replaced": self._replaced,
            "samples_per_second": self._samples / elapsed if elapsed else 0.0,
            "stage_seconds": dict(self._stages),
            "wait_seconds": self._waiting,
            "consumer_seconds": self._consuming,
            "bottleneck": None if self._batches < 2 else "loader" if starved else "consumer",
        }
