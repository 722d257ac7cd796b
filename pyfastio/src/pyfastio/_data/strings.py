"""Many byte strings in two arrays, which a sidecar can hold and processes can share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Strings(NamedTuple):
    """String `i` is `data[bounds[i] : bounds[i + 1]]`."""

    data: np.ndarray  # uint8
    bounds: np.ndarray  # int64

    @classmethod
    def of(cls, strings: Iterable[bytes]) -> "Strings":
        listed = list(strings)
        bounds = np.zeros(len(listed) + 1, np.int64)
        np.fromiter(map(len, listed), np.int64, len(listed)).cumsum(out=bounds[1:])
        return cls(np.frombuffer(b"".join(listed), np.uint8), bounds)

    @classmethod
    def joined(cls, pieces: Sequence["Strings"]) -> "Strings":
        if len(pieces) < 2:
            return pieces[0] if pieces else cls.of([])
        sizes = np.concatenate([[0], *(np.diff(piece.bounds) for piece in pieces)])
        return cls(np.concatenate([piece.data for piece in pieces]), sizes.cumsum())

    @property
    def length(self) -> int:
        return len(self.bounds) - 1

    def at(self, index: int) -> bytes:
        return self.data[self.bounds[index] : self.bounds[index + 1]].tobytes()

    def take(self, ids: np.ndarray) -> list[bytes]:
        data, starts, ends = self.data.data, self.bounds[ids], self.bounds[ids + 1]
        pairs = zip(starts.tolist(), ends.tolist(), strict=True)
        return [data[start:end].tobytes() for start, end in pairs]

    def terminated(self) -> bytes:
        """All the strings, each followed by a NUL."""
        return np.insert(self.data, self.bounds[1:], 0).tobytes()
