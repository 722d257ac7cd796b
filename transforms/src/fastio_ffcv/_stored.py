"""The samples that an operation works on, and the stored field that it reads them from."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyfastio._ops import Column, Deferred, Draws, Images


@dataclass
class Rows:
    """The samples that an operation is working on: a chunk, or a whole batch."""

    ids: np.ndarray
    positions: np.ndarray
    stream: tuple[int | str, ...]  # settles this operation's draws
    stored: "StoredField | None" = None
    ready: dict[str, Column] = field(default_factory=dict)  # what the executor has read already
    calls: Iterator[int] = field(default_factory=itertools.count)

    @property
    def draws(self) -> Draws:
        return Draws(self.stream, self.positions)

    def stretched(self, count: int) -> "Rows":
        """These rows for a batch whose length a custom operation changed. `ids` stay the same."""
        if count == len(self.positions):
            return self
        stream = (*self.stream, int(self.positions[0]))
        return replace(self, positions=np.arange(count), stream=stream)


class StoredField(ABC):
    """One field of a file, as the built-in decoders read it."""

    def __init__(self, name: str, cells: np.ndarray) -> None:
        self.name = name
        self.cells = cells

    @abstractmethod
    def images(self, rows: Rows) -> Images: ...

    @abstractmethod
    def arrays(self, rows: Rows, dtype: np.dtype[Any], shape: Sequence[int]) -> Column: ...

    @abstractmethod
    def padded_bytes(self, rows: Rows, length: int) -> np.ndarray | Deferred: ...
