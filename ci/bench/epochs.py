"""First and later epochs of files that are not packed, which a suite measures apart."""

import dataclasses
import hashlib
import uuid
from functools import partial
from typing import Any

from . import unseen
from .data import Data, Input
from .rows import Contender, Row
from .shards import Shards

# A first epoch is measured in stretches: two to warm up, then three in each of five rounds. The
# rest is for the loader to work ahead.
STRETCHES, STRETCHES_IN_A_ROUND, ROUNDS = 24, 3, 5
BATCH_SIZE = 64

# For rows in wall time, whose epochs are too long to make of bytes that never repeat.
REMEMBER_NOTHING = {"FASTIO_CHECKPOINT_MEMORY": "0"}.copy


def in_one_epoch(label: str, trial: str, stretch: int, **arguments: Any) -> Contender:
    """One of fastio's trials, whose rounds are successive parts of its first epoch."""
    return Contender(
        label,
        "fastio.first_sight",
        epochs=STRETCHES_IN_A_ROUND,
        recipe=trial,
        stretch=stretch,
        **arguments,
    )


def new_photos(data: Data) -> Input:
    """For a trial that is measured from its start: each process gets a folder of its own."""
    return lambda: unseen.source(data, uuid.uuid4().hex, "folder", data.originals, len(data.files))


class Later:
    """The trial has been through its files before the first round."""

    first = False

    def __init__(self, data: Data, photos: Input | None = None) -> None:
        self._data, self._photos = data, photos or data.originals

    def reader(self, label: str, layout: str = "folder", **arguments: Any) -> Contender:
        """fastio's image trial, on a "folder", a "manifest" or one of the layouts of `Shards`."""
        field = {"field": "jpg"} if layout == "tars" else {}
        return self._reader(label, layout, {"job": "train", **field, **arguments})

    def _reader(self, label: str, layout: str, arguments: dict[str, Any]) -> Contender:
        plain = {"folder": self._photos, "manifest": self._data.manifest}
        source = plain.get(layout) or partial(Shards(self._data).folder, layout)
        return Contender(label, "fastio.images", source=source, **arguments)

    def named(self, row: Row) -> Row:
        return named(row, self.first)


class First(Later):
    """Every file that the trial reads is new to the machine. A `stretch` is counted in batches."""

    first = True

    def __init__(self, data: Data, photos: Input | None = None, stretch: int = 8) -> None:
        super().__init__(data, photos)
        self._stretch = stretch

    def _reader(self, label: str, layout: str, arguments: dict[str, Any]) -> Contender:
        # Trials that differ must not share their files, as one would remember them for the other.
        name = hashlib.sha256(repr((layout, sorted(arguments.items()))).encode()).hexdigest()
        count = STRETCHES * self._stretch * BATCH_SIZE
        source = partial(unseen.source, self._data, name, layout, self._photos, count)
        return in_one_epoch(label, "images", self._stretch, source=source, **arguments)


class Forgetful(Later):
    """Like a first epoch, but endless: the trial remembers nothing, and so scans every file."""

    first = True

    def reader(self, label: str, layout: str = "folder", **arguments: Any) -> Contender:
        return super().reader(label, layout, variables=REMEMBER_NOTHING, **arguments)


def named(row: Row, first: bool) -> Row:
    return first_epoch(row) if first else later_epochs(row)


def later_epochs(row: Row) -> Row:
    return dataclasses.replace(row, title=f"{row.title}; later epochs")


def first_epoch(row: Row) -> Row:
    """The row under the name and title of a first epoch, and in a run of first epochs."""
    return dataclasses.replace(
        row,
        name=f"{row.name}-first",
        title=f"{row.title}; first epoch",
        run=row.run and f"{row.run}, first epoch",
        most_rounds=row.most_rounds or ROUNDS,
    )
