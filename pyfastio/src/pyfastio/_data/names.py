"""The names of samples, as `"__name__"` delivers them."""

from collections.abc import Iterable, Sequence

import numpy as np


def or_ids(names: Sequence[str | None], ids: np.ndarray) -> list[str]:
    """A sample that has no name goes by its id."""
    return [name or str(index) for name, index in zip(names, ids.tolist(), strict=True)]


def dotted_endings(extensions: Iterable[str]) -> tuple[str, ...]:
    """Those that `keys_of` must be told of, such as `.seg.png`. The longest come first."""
    dotted = {f".{extension}" for extension in extensions if "." in extension}
    return tuple(sorted(dotted, key=lambda ending: (-len(ending), ending)))


def keys_of(names: list[str], endings: Sequence[str] | None) -> list[str]:
    """The keys of WebDataset members: each name less one of `endings`, or its last extension.

    If `endings` is None, the names are no members', and stay as they are.
    """
    if endings is None:
        return names

    def key(name: str) -> str:
        for ending in endings:
            if name[-len(ending) :].lower() == ending:
                return name[: -len(ending)]
        stem, dot, extension = name.rpartition(".")
        return stem if dot and "/" not in extension else name

    return list(map(key, names))
