"""Compressed tars, which can only be read from end to end."""

import bz2
import contextlib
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
from ..._base.paths import absolute
from ..._base.urls import is_url, title_of
from ..._storage.local_volume import LOCAL
from ..._storage.sidecar import DamagedFileError
from ..._storage.volume import Entry, Readable, Request, Volume
from ..._system.platform import unlimited
from .scanning import BLOCK, is_header
from .streaming import Stream

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
}
_OPENERS: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


def _method(start: bytes) -> str | None:
    found = (name for name, signature in _SIGNATURES.items() if re.match(signature, start))
    return None if is_header(start) else next(found, None)


def compression_of(file: Readable) -> str | None:
    file.pread_into(start := bytearray(BLOCK), 0)
    return _method(bytes(start))


def _methods(volume: Volume, tars: Sequence[Entry]) -> dict[Entry, str]:
    """How each tar that is compressed is. At a URL, a name that ends in `.tar` is believed."""
    if volume.remote:
        tars = [tar for tar in tars if not title_of(tar.path).lower().endswith(".tar")]
    tars = [tar for tar in tars if tar.size]
    starts = volume.read([Request(tar, 0, min(BLOCK, tar.size)) for tar in tars])
    methods = zip(tars, map(_method, map(bytes, starts)), strict=True)
    return {tar: method for tar, method in methods if method}


def refusal(title: str, method: str) -> str:
    if method not in _OPENERS:
        return f"{title} is compressed with {method}; decompress it first"
    if is_url(title) and title.lower().endswith(".tar"):
        return (
            f"{title} is compressed with {method}, though its name does not say so; decompress it"
        )
    return (
        f"{title} is compressed with {method}, so its samples cannot be read in any order; pack it "
        "(`fastio pack SRC DEST.fio`), or decompress it"
    )


def _inflate(volume: Volume, tar: Entry, method: str | None, dest: str) -> None:
    title = title_of(tar.path)
    with volume.open(tar) as file, open(dest, "wb") as copy:
        source = _OPENERS[method](Stream(file)) if method else Stream(file)
        while True:
            try:
                data = source.read(1 << 20)
            except EOFError:
                raise DamagedFileError(f"cannot open {title}: it is cut short") from None
            except (OSError, zlib.error, lzma.LZMAError) as error:
                raise DamagedFileError(f"cannot open {title}: it is damaged: {error}") from None
            if not data:
                return
            copy.write(data)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        shutil.rmtree(folder, ignore_errors=True)


class Inflated:
    """Plain copies of compressed tars, in a temporary folder that is removed with this object.

    `files` on `volume` are what is to be read. If `lenient`, `damage` says why some have no copy.
    """

    def __init__(
        self,
        volume: Volume,
        tars: Sequence[Entry],
        parent: str | os.PathLike[str] | None,
        lenient: bool,
    ) -> None:
        self.volume, self.files = volume, list(tars)
        self.damage: dict[int, str] = {}
        self._remove: Callable[[], object] | None = None
        methods = _methods(volume, tars)
        for tar, method in methods.items():
            if method not in _OPENERS or parent is None:
                raise DataError(refusal(title_of(tar.path), method))
        if methods and parent is not None:
            try:
                self._copy(methods, absolute(parent), lenient)
            except BaseException as error:
                self.remove()
                if isinstance(error, OSError):
                    cause = f"cannot decompress into {absolute(parent)}: {error.strerror}"
                    raise FastioError(cause) from None
                raise

    def _copy(self, methods: dict[Entry, str], parent: str, lenient: bool) -> None:
        os.makedirs(unlimited(parent), exist_ok=True)
        folder = tempfile.mkdtemp(".partial", "tars.", unlimited(parent))
        self._remove = weakref.finalize(self, _remove, folder, os.getpid())
        for number, tar in enumerate(self.files):
            # A source has one volume, so plain tars at URLs are copied too.
            if tar in methods or self.volume.remote:
                copy = os.path.join(folder, f"{number}.tar")
                try:
                    self._inflate_twice_if_need_be(tar, methods.get(tar), copy)
                except DamagedFileError as error:
                    if not lenient:
                        raise
                    self.damage[number] = str(error)
                self.files[number] = LOCAL.entry(copy)
        self.volume = LOCAL

    def _inflate_twice_if_need_be(self, tar: Entry, method: str | None, copy: str) -> None:
        if self.volume.remote:  # The network may do damage once.
            with contextlib.suppress(DamagedFileError):
                return _inflate(self.volume, tar, method, copy)
        return _inflate(self.volume, tar, method, copy)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_remove": None}  # A worker's copy does not own the files.

    def remove(self) -> None:
        if self._remove:
            self._remove()
