"""The ways of batching that a loader takes in place of a batch size."""

import math
import numbers
from typing import Any

from .._base import arguments
from .._base.errors import UsageError


def _described(by: Any) -> str:
    return f"<{len(by)} values>" if hasattr(by, "__len__") and not isinstance(by, str) else repr(by)


class Budget:
    """Batches of similar lengths, with as many rows as fit. Give it in place of `batch_size`.

    A batch's rows times its longest length is at most `total`. Every sample is served once, and
    ranks take equally many steps (docs/batching.md#budgets).

    Args:
        total: The largest padded size of a batch, in the units of the lengths. Those of audio are
            samples, so 200 seconds at 16 kHz are `200 * 16_000`. A longer sample is an error.
        by: The name of an audio field, of an array field whose first axis varies, or of an `Int` or
            `Float` field; or one length for each sample of the source. A length is taken before
            any operation.

    Example:
        samples = [{"tokens": np.arange(1 + number % 50)} for number in range(1000)]
        for batch in fio.Loader(samples, fio.Budget(512, by="tokens"), ragged="tokens"):
            tokens, lengths = batch["tokens"].padded()
            assert tokens.size <= 512
    """

    def __init__(self, total: float, *, by: Any) -> None:
        real = isinstance(total, numbers.Real) and not isinstance(total, bool)
        if not (real and 0 < total < math.inf):
            raise UsageError(f"a Budget's total must be a positive number, not {total!r}")
        self._total, self._by = float(total), by

    def __repr__(self) -> str:
        return f"Budget({self._total:.15g}, by={_described(self._by)})"


class Grouped:
    """Batches that each come from one group. Give it in place of `batch_size`.

    Every sample is served once, and ranks take equally many steps. What is left of each group makes
    a smaller batch at the end of the epoch, unless `last_batch` says otherwise
    (docs/batching.md#groups).

    Args:
        size: The number of samples in a batch, on each rank.
        by: The name of a field of single numbers or of text; `"__source__"`, for a source that is
            made of sources; one group id for each sample of the source; or a `T.AspectBuckets`
            that is in the pipeline.

    Example:
        for batch in fio.Loader("train.fio", fio.Grouped(4, by="label"), fields="label"):
            assert len(set(batch["label"])) == 1
    """

    def __init__(self, size: int, *, by: Any) -> None:
        self._size, self._by = arguments.integer("size", size, 1), by

    def __repr__(self) -> str:
        return f"Grouped({self._size}, by={_described(self._by)})"


class Repeated:
    """Batches that hold each of their samples several times. Give it in place of `batch_size`.

    This is repeated augmentation, as with timm's `RepeatAugSampler`. An epoch keeps its length, so
    it sees one sample in `repeats`, and `shuffle` chooses others each time. Every copy has its own
    random draws, and a sample's copies are all in one batch (docs/batching.md#repeats).

    Args:
        size: The number of rows in a batch, on each rank.
        repeats: How often a sample comes. If that does not divide a batch's rows, some of its
            samples come less often.

    Example:
        for batch in fio.Loader("train.fio", fio.Repeated(6), shuffle=True, fields="__index__"):
            assert len(set(batch["__index__"])) <= 2
    """

    def __init__(self, size: int, *, repeats: int = 3) -> None:
        self._size = arguments.integer("size", size, 1)
        self._repeats = arguments.integer("repeats", repeats, 1)
        if self._repeats > self._size:
            raise UsageError(
                f"a sample's {repeats} repeats do not fit into a batch of {size}; use larger "
                "batches or fewer repeats"
            )

    def __repr__(self) -> str:
        return f"Repeated({self._size}, repeats={self._repeats})"
