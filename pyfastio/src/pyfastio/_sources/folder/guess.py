"""What a folder holds, for `fio.open` to pick its source."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterator

from ..._media.kinds import FILE_EXTENSIONS, extension_of
from ..._system.listing import is_clutter
from ..._system.platform import unlimited

_GLIMPSE = 256
_DEPTH = 8  # which also ends a loop of links


def _extensions(folder: str, most: int | None, depth: int = _DEPTH) -> Iterator[str]:
    """The extensions of the files among `most` entries of each folder, in no particular order."""
    with contextlib.suppress(OSError), os.scandir(unlimited(folder)) as entries:
        for entry in itertools.islice(entries, most):
            if is_clutter(entry.name):
                continue
            if not entry.is_dir():
                yield extension_of(entry.name)
            elif depth > 0:
                yield from _extensions(entry.path, most, depth - (4 if entry.is_symlink() else 1))


def _glimpse(folder: str) -> Iterator[str]:
    return itertools.islice(_extensions(folder, _GLIMPSE // 4), _GLIMPSE)


def commonest_extension(folder: str, among: Collection[str]) -> str | None:
    """The one that most of the first few files have, if any has one of these."""
    counts = Counter(extension for extension in _glimpse(folder) if extension in among)
    return max(sorted(counts), key=counts.__getitem__, default=None)


def holds_mostly(folder: str, extensions: Collection[str]) -> bool:
    """Whether over half of its data files have one of `extensions`. Quick where none has."""
    if not any(extension in extensions for extension in _glimpse(folder)):
        return False
    data = {*FILE_EXTENSIONS, *extensions}
    votes = [found in extensions for found in _extensions(folder, None) if found in data]
    return 2 * sum(votes) > len(votes)
