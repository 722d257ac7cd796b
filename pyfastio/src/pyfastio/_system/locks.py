"""Locks between processes, which the system releases when their holder dies."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import BinaryIO

from .._base.errors import FastioError
from .platform import BINARY_FLAG, try_lock, unlimited, unlock


@contextlib.contextmanager
def locked(path: str, patience: float, refusal: str) -> Iterator[BinaryIO]:
    """The file at `path`, created if need be. Raises `refusal` after `patience` seconds."""
    flags = os.O_RDWR | os.O_CREAT | BINARY_FLAG
    deadline = time.monotonic() + patience
    with open(os.open(unlimited(path), flags, 0o666), "r+b", buffering=0) as file:
        while not try_lock(file.fileno()):
            if time.monotonic() >= deadline:
                raise FastioError(refusal)
            time.sleep(0.02)
        holder = os.getpid()
        try:
            yield file
        finally:
            if os.getpid() == holder:  # A forked child would release its parent's lock.
                unlock(file.fileno())
