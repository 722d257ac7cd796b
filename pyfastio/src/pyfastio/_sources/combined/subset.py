"""Some of a source's samples."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from .base import Combined, routes_of
from .ids import checked_ids
from .members import open_members
from .routes import firsts_within


class Subset(Combined):
    """Chosen samples of a source, numbered from 0 in the order given.

    It has the source's fields, classes and names. Closing it closes the source only if it opened
    that itself.

    Args:
        source: A `fio.Source`, or anything that `fio.open` takes: a path, a URL or a Python
            dataset.
        ids: Sample ids, which may repeat, as a list, a range, an array or a tensor. Or a boolean
            mask with an entry for each sample. A range takes no memory.

    Example:
        source = fio.open("train.fio")
        first_class = fio.Subset(source, source.column("label") == 0)
        every_second = fio.Subset("train.fio", range(0, len(source), 2))
    """

    def __init__(self, source: Any, ids: Any) -> None:
        with ExitStack() as on_failure:
            (whole,), _, self._opened = open_members([source], "Subset", on_failure)
            self._whole, self._ids = whole, checked_ids(ids, len(whole), whole._title)
            self._arrange(routes_of(whole, self._ids), dict(whole.fields), whole._label_field)
            on_failure.pop_all()
        self.classes, self._member_count = whole.classes, whole._member_count
        self._other_classes = whole._other_classes

    @property
    def _title(self) -> str:
        return f"the Subset of {self._whole._title}"

    def _places_of(self, ids: np.ndarray) -> np.ndarray | None:
        chosen = self._ids
        own = chosen.start + ids * chosen.step if isinstance(chosen, range) else chosen[ids]
        return self._whole._places_of(own)

    def _sample_bytes(self) -> int:
        return self._whole._sample_bytes()

    def _block_borders(self) -> np.ndarray | None:
        return self._borders

    @cached_property
    def _borders(self) -> np.ndarray | None:
        """A block ends wherever the next sample lies in another of the source's groups."""
        if (borders := self._whole._block_borders()) is None:
            return None
        if not isinstance(ids := self._ids, range):
            return np.flatnonzero(np.diff(borders.searchsorted(ids, "right"), prepend=-1))
        least, most = sorted([ids[0], ids[-1]])
        borders = borders[borders.searchsorted(least) : borders.searchsorted(most, "right")]
        if ids.step > 0:
            firsts = firsts_within(borders, ids)
        else:
            firsts = len(ids) - firsts_within(borders, ids[::-1])
        return np.union1d(0, firsts[firsts < len(ids)])
