"""The memory in which a machine's loaders remember JPEGs' checkpoints (docs/jpeg.md).

It knows files only by their contents, so any decoding in a process uses it while that process has
a hold on it.
"""

import os
import re
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.errors import FastioError, UsageError
from ..._native import ffi, lib, pointer
from ..._system.keyed_memory import growing_for
from ..._system.memory import usable_memory

_VARIABLE = "FASTIO_CHECKPOINT_MEMORY"
_KEY = "checkpoints-v1"  # It must change with the layout in libfastio's memo.c.
_DEFAULT_SHARE = 16
_LEAST_BUDGET = 4096
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])(i?b?)|b?)", re.ASCII | re.IGNORECASE)
_MOST_BUDGET = 1 << 62  # More would overflow a size in C.


def chosen_budget() -> int:
    if not (text := os.environ.get(_VARIABLE, "").strip()):
        return usable_memory() // _DEFAULT_SHARE
    if not (size := _SIZE.fullmatch(text)):
        raise UsageError(
            f"{_VARIABLE} must be a size, such as 500MB or 2GiB, or 0 for none, not {text!r}"
        )
    number, prefix, suffix = (part.lower() for part in size.groups(""))
    # A bare "G" is binary, as it is to Docker and Slurm.
    unit: int = (1000 if suffix == "b" else 1024) ** ["", *"kmgt"].index(prefix)
    return min(round(float(number) * unit), _MOST_BUDGET)


class Memo:
    def __init__(self, budget: int) -> None:
        self.start, self.size = pointer(growing_for(_KEY, budget)), budget

    def load(self, block: np.ndarray, name: int) -> None:
        """Add as many as fit of the entries that `entries_of` made."""
        lib.fastio_memo_load(self.start, self.size, pointer(block, "uint8_t"), len(block), name)

    def has_room(self) -> bool:
        return bool(lib.fastio_memo_has_room(self.start, self.size))

    def has_loaded(self, name: int) -> bool:
        return bool(lib.fastio_memo_has_loaded(self.start, self.size, name))

    def counts(self) -> dict[str, int]:
        counts = ffi.cast("fastio_memo_counts *", self.start)
        used = min(8 * counts.words, self.size)
        return {"files": counts.files, "bytes": used, "hits": counts.hits, "scans": counts.misses}


# The newest is last. They have no callbacks, in which a signal handler's exception would be lost.
_held: list["weakref.ref[Memo]"] = []


def _memos() -> list[Memo]:
    return [memo for reference in _held if (memo := reference())]


class Hold:
    """Keeps the memory of this budget in use. It pickles as a hold on the same memory."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._counts = {"files": 0, "bytes": 0, "hits": 0, "scans": 0}
        self.memo = next((memo for memo in _memos() if memo.size == budget), None)
        if self.memo is None and budget >= _LEAST_BUDGET:
            with suppress(FastioError, OSError):  # Files are then scanned every time.
                self.memo = Memo(budget)
        if self.memo is None:
            self._budget = 0
            return
        others = [memo for memo in _memos() if memo is not self.memo]
        _held[:] = map(weakref.ref, [*others, self.memo])

    def __reduce__(self) -> tuple[Any, ...]:
        return Hold, (self._budget,)

    def report(self) -> dict[str, int]:
        if memo := self.memo:
            self._counts = memo.counts()
        return {**self._counts, "budget": self._budget}

    def release(self) -> None:
        self.report()
        self.memo = None


def with_memo(options: Any) -> Any:
    """A `fastio_image_options`, with the memory that is in use, which it keeps valid."""
    if not (memos := _memos()):
        return options
    options.memo, options.memo_size = memos[-1].start, memos[-1].size
    return ffi.gc(options, {None: memos[-1]}.get)


def entries_of(files: Iterable[bytes]) -> bytes:
    """What a memo would keep for those of the files that are whole JPEGs, end to end."""
    entries = []
    for data in files:
        entry = np.empty(len(data), np.uint8)
        source, dest = pointer(data, "uint8_t"), pointer(entry, "uint8_t")
        entries.append(entry[: lib.fastio_jpeg_memo_entry(source, len(data), dest)].tobytes())
    return b"".join(entries)
