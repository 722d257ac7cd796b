"""Pairing the files of two folders or patterns by their stems."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import DataError, escaped
from ..._base.urls import is_url, title_of
from ..._system.listing import composed

_MOST_NAMED = 5  # Files in one message.


def stem_of(name: str) -> str:
    """A relative path without its last extension, and with its accents composed."""
    stem, dot, extension = composed(name).rpartition(".")
    return stem if dot and "/" not in extension else stem + dot + extension


def path_in(root: str, name: str) -> str:
    """A file as messages name it."""
    if is_url(root):
        return f"{title_of(root).rstrip('/')}/{name}"
    return os.path.normpath(os.path.join(root, name))


class Keyed(NamedTuple):
    """Files, each with the key that it shares with its partner."""

    root: str
    names: Sequence[str]  # They are relative, with forward slashes.
    keys: Sequence[str]

    def paths(self, places: Iterable[int]) -> Iterator[str]:
        return (path_in(self.root, self.names[place]) for place in places)

    def places(self) -> dict[str, int]:
        """The place of each key. Two files with one key are an error."""
        places = dict(zip(self.keys, range(len(self.keys)), strict=True))
        if len(places) < len(self.keys):
            twin, key = next((n, key) for n, key in enumerate(self.keys) if places[key] != n)
            first, second = self.paths([twin, places[key]])
            raise DataError(
                escaped(
                    f"{first} and {second} have the same stem, {key!r}, so neither can be paired; "
                    "remove or rename one of them"
                )
            )
        return places


class Pairing(NamedTuple):
    partners: np.ndarray  # For each leading file, its partner's place among the others, or -1.
    spare: np.ndarray  # The places of the others that are no file's partner.

    @property
    def lonely(self) -> np.ndarray:
        """The places of the leading files that have no partner."""
        return np.flatnonzero(self.partners < 0)


def pair(leading: Keyed, others: Keyed) -> Pairing:
    leading.places()
    found = map(others.places().get, leading.keys, repeat(-1))
    partners = np.fromiter(found, np.int64, len(leading.keys))
    spare = np.ones(len(others.keys), bool)
    spare[partners[partners >= 0]] = False
    return Pairing(partners, np.flatnonzero(spare))


def some_of(count: int, names: Iterable[str]) -> str:
    """The first few of `count` names, for a message."""
    shown = list(islice(names, _MOST_NAMED))
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def checked_unpaired(unpaired: str) -> str:
    return arguments.choice("unpaired", unpaired, ("raise", "skip"))


def report_unpaired(title: str, faults: Sequence[str], unpaired: str) -> None:
    """Each of `faults` names files that lack a partner. They are an error, unless skipped."""
    if not faults:
        return
    listed = "; ".join(faults)
    if unpaired == "raise":
        cure = "To leave them out, pass unpaired='skip'"
        raise DataError(escaped(f"cannot open {title}: {listed}. {cure}"))
    warn(f"{title}: {listed}. They are left out")
