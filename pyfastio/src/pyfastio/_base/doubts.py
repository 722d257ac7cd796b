"""Warnings that only reading the data brings out, on whichever thread or process reads it."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Mapping
from typing import TypeAlias

from .errors import escaped

# Messages by their subject. Two workers may word the same doubt differently.
Doubts: TypeAlias = Mapping[str, str]

_PACKAGES = "pyfastio.", "fastio_transforms."


def is_ours(module: str) -> bool:
    return module.startswith(_PACKAGES)


def _level_of_user() -> int:
    """The `stacklevel`, for the caller of this, of the nearest frame outside the packages."""
    frames = traceback.walk_stack(sys._getframe(1))
    ours = (is_ours(frame.f_globals.get("__name__", "")) for frame, _ in frames)
    return 1 + len(list(itertools.takewhile(bool, ours)))


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the caller is."""
    warnings.warn(escaped(message), stacklevel=_level_of_user())


def warn_once(doubts: Doubts, told: set[str]) -> None:
    """Warn of the subjects that are not in `told` yet."""
    for subject, message in doubts.items():
        if subject not in told:
            told.add(subject)
            warn(message)
