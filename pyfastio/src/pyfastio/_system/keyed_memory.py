"""Shared memory that one user's processes on a machine find by a key."""

import hashlib
import os
from functools import partial
from typing import Any

import numpy as np

from .._base.errors import FastioError
from .._native import NativeError, call, ffi, lib
from .checksum import checksum
from .locks import locked
from .memory import owned_buffer
from .platform import private_folder
from .shared_memory import SharedArray

_PATIENCE_SECONDS = 900  # reserving a terabyte takes minutes


def reserved_for(key: str, size: int) -> SharedArray:
    """The memory that another process has made for this key, or else new memory."""
    path = os.path.join(private_folder(), hashlib.sha256(f"{key}/{size}".encode()).hexdigest()[:32])
    refusal = f"the process that is reserving this memory is stuck; it holds {path}"
    with locked(path, _PATIENCE_SECONDS, refusal) as note:
        shared = object.__new__(SharedArray)
        try:
            shared.__setstate__((note.read().decode(), (size,), np.dtype(np.uint8)))
        except FastioError:  # there is none yet, or its creator has gone
            shared = SharedArray(size, np.uint8)
            note.seek(0)
            note.truncate()
            note.write(shared._name.encode())
        return shared


def growing_for(key: str, size: int) -> Any:
    """A buffer like that, whose pages are taken only as they are touched."""
    handle = ffi.new("fastio_shared **")
    try:
        call(lib.fastio_shared_join, checksum(key.encode()), size, handle)
    except NativeError as error:
        if error.status != lib.FASTIO_ERROR_UNSUPPORTED:
            raise
        return reserved_for(key, size).array.data  # On macOS, reserving touches no page.
    release = partial(lib.fastio_shared_close, handle[0])
    return owned_buffer(lib.fastio_shared_data(handle[0]), size, release)
