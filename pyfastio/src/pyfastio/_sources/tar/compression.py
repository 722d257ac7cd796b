"""Compressed tars, which can only be read from end to end."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from ..._base.errors import DataError, FastioError
from ..._base.paths import absolute, unlimited
from ..._system.file import File
from .scanning import BLOCK, is_header

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
}
_OPENERS: dict[str, Callable[[str], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


def compression_of(path: str) -> str | None:
    with File(path) as file:
        start = bytearray(BLOCK)
        file.pread_into(start, 0)
    found = (name for name, signature in _SIGNATURES.items() if re.match(signature, start))
    return None if is_header(bytes(start)) else next(found, None)


def _inflate(path: str, method: str, dest: str) -> None:
    with _OPENERS[method](unlimited(path)) as source, open(dest, "xb") as copy:
        while True:
            try:
                data = source.read(1 << 20)
            except EOFError:
                raise DataError(f"cannot open {path}: it is cut short") from None
            except (OSError, zlib.error, lzma.LZMAError) as error:
                raise DataError(f"cannot open {path}: it is damaged: {error}") from None
            if not data:
                return
            copy.write(data)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        shutil.rmtree(folder, ignore_errors=True)


class Inflated:
    """Plain copies of compressed tars, in a temporary folder that is removed with this object."""

    def __init__(self, tars: Sequence[str], parent: str | os.PathLike[str] | None) -> None:
        self.paths = list(tars)
        self._remove: Callable[[], object] | None = None
        methods = {n: method for n, tar in enumerate(tars) if (method := compression_of(tar))}
        for number, method in methods.items():
            if method not in _OPENERS:
                raise DataError(f"{tars[number]} is compressed with {method}; decompress it first")
            if parent is None:
                raise DataError(
                    f"{tars[number]} is compressed with {method}, so its samples cannot be read in "
                    "any order; pack it (`fastio pack SRC DEST.fio`), or decompress it"
                )
        if methods and parent is not None:
            self._copy(methods, absolute(parent))

    def _copy(self, methods: dict[int, str], parent: str) -> None:
        try:
            try:
                os.makedirs(unlimited(parent), exist_ok=True)
                folder = tempfile.mkdtemp(".partial", "tars.", unlimited(parent))
                self._remove = weakref.finalize(self, _remove, folder, os.getpid())
                for number, method in methods.items():
                    copy = os.path.join(folder, f"{number}.tar")
                    _inflate(self.paths[number], method, copy)
                    self.paths[number] = copy
            except OSError as error:
                raise FastioError(f"cannot decompress into {parent}: {error.strerror}") from None
        except BaseException:
            self.remove()
            raise

    def __getstate__(self) -> dict[str, Any]:
        return {"paths": self.paths, "_remove": None}  # A worker's copy does not own the files.

    def remove(self) -> None:
        if self._remove:
            self._remove()
