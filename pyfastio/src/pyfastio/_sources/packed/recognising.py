"""Telling a packed file by its first bytes, since it may have any name."""

import contextlib
import os

from ..._system.platform import unlimited
from .layout import MAGIC


def starts_as_packed(path: str) -> bool:
    if os.path.isfile(unlimited(path)):
        with contextlib.suppress(OSError), open(unlimited(path), "rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    return False
