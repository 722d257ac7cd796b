"""Packing to a URL. Each file is made in a temporary folder, and uploaded once it is whole."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from ..._base.errors import ExistsError, FastioError, UsageError
from ..._base.urls import title_of
from ..._sources.packed.layout import ENDING_SIZE, SUMMARY
from ..._sources.packed.set_index import UNFINISHED, Shard
from ..._storage.remote.writing import RemoteWriter
from ..._system.atomic_file import writing_to
from .base import Destination

_OWNER = f"{UNFINISHED}/owner"


class AtUrl(Destination):
    """An object store has no lock that dies with its holder, so the latest writer takes over.

    It puts its token in the set, and an earlier writer stops before its next upload.
    """

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        self.title, self.scratch = title_of(url), tempfile.gettempdir()
        self._writer = RemoteWriter(url, options)
        self._token = os.urandom(16).hex().encode()

    @contextmanager
    def _staged(self, name: str, check: Callable[[], None]) -> Iterator[str]:
        with writing_to(tempfile.gettempdir()):
            folder, owner = tempfile.mkdtemp(prefix="fastio-"), os.getpid()
        try:
            yield (path := os.path.join(folder, name or "packed.fio"))
            if os.path.exists(path):
                check()
                self._writer.upload(path, name)
        finally:
            if os.getpid() == owner:  # A forked child must leave its parent's file alone.
                shutil.rmtree(folder, ignore_errors=True)

    def _check_free(self, overwrite: bool) -> None:
        if (kind := self._writer.kind()) == "directory" or self.title.endswith("/"):
            raise UsageError(f"{self.title} is a folder; name a file, such as train.fio")
        if kind and not overwrite:
            raise ExistsError(
                f"{self.title} exists; to replace it, pass overwrite=True (--overwrite)"
            )

    def _check_ours(self) -> None:
        if self._writer.read(_OWNER) != self._token:
            raise FastioError(
                f"another process has begun to pack into {self.title}, or a worker sees other "
                "storage under that URL"
            )

    def single_file(self, overwrite: bool) -> AbstractContextManager[str]:
        self._check_free(overwrite)
        self._writer.try_out()
        return self._staged("", partial(self._check_free, overwrite))

    def file(self, name: str) -> AbstractContextManager[str]:
        return self._staged(name, self._check_ours)

    def names(self) -> list[str] | None:
        return None if self._writer.kind() == "file" else list(self._writer.sizes())

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        return list(map(self._writer.sizes().get, names))

    def shard(self, name: str) -> Shard | None:
        size = self._writer.size(name) or 0
        ending = size > ENDING_SIZE and self._writer.read(name, start=size - ENDING_SIZE, end=size)
        if not ending or len(ending) != ENDING_SIZE:
            return None
        table_offset, samples, _, digest = SUMMARY.unpack_from(ending)
        return Shard(name, size, samples, table_offset, digest)

    def read(self, name: str) -> bytes | None:
        return self._writer.read(name)

    def write(self, name: str, data: bytes) -> None:
        self._writer.write(name, data)

    def remove(self, names: Sequence[str]) -> None:
        with suppress(FastioError):
            # The files may by now be another writer's.
            if names and self._writer.read(_OWNER) in (self._token, None):
                self._writer.remove(names)

    @contextmanager
    def reserved(self) -> Iterator[None]:
        self._writer.write(_OWNER, self._token)
        yield

    def remove_mark(self) -> None:
        with suppress(FastioError):
            self._check_ours()
            self._writer.remove([f"{UNFINISHED}/{name}" for name in self._writer.sizes(UNFINISHED)])
            self._writer.remove_folder(UNFINISHED)

    def hurry(self) -> None:
        self._writer.attempts = 1

    def share(self, data: bytes) -> Callable[[], bytes]:
        return partial(bytes, data)  # It may hold a source's credentials, so it is never stored.
