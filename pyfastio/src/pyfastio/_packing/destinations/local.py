"""Packing to a path."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

from ..._base.errors import DataError, FastioError
from ..._base.paths import absolute
from ..._sources.packed.file import PackedFile
from ..._sources.packed.set import size_of
from ..._sources.packed.set_index import UNFINISHED, Shard
from ..._system.atomic_file import writing_to
from ..._system.locks import locked
from ..._system.platform import sync_file, unlimited
from .base import Destination


def describe_shard(path: str) -> Shard:
    with PackedFile(path) as file:
        name = os.path.basename(path)
        return Shard(name, file._store.size, len(file), file._table_offset, file._digest)


def _read_shared(path: str, digest: str) -> bytes:
    try:
        with open(unlimited(path), "rb") as file:
            data = file.read()
    except OSError as error:
        raise FastioError(
            f"a worker cannot read {path}: {error.strerror}. Every worker must see the "
            "destination under the same path"
        ) from None
    if hashlib.sha256(data).hexdigest() != digest:
        raise FastioError(f"{path} was changed while the pack was under way")
    return data


class OnDisk(Destination):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.title = absolute(path)
        self.scratch = os.path.dirname(os.path.abspath(self.title))
        self._is_new = not os.path.lexists(unlimited(self.title))

    def _path(self, name: str) -> str:
        return os.path.join(self.title, *name.split("/"))

    def single_file(self, overwrite: bool) -> AbstractContextManager[str]:
        return nullcontext(self.title)

    def file(self, name: str) -> AbstractContextManager[str]:
        return nullcontext(self._path(name))

    def names(self) -> list[str] | None:
        if os.path.isdir(folder := unlimited(self.title)):
            return os.listdir(folder)
        return None if os.path.lexists(folder) else []

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        return [size_of(self._path(name)) for name in names]

    def shard(self, name: str) -> Shard | None:
        with suppress(DataError):
            return describe_shard(self._path(name))
        return None

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), open(unlimited(self._path(name)), "rb") as file:
            return file.read()
        return None

    def write(self, name: str, data: bytes) -> None:
        with open(unlimited(self._path(name)), "wb") as file:
            file.write(data)
            file.flush()
            sync_file(file.fileno())

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            with suppress(OSError):  # Windows keeps a file that is being read.
                os.unlink(unlimited(self._path(name)))

    @contextmanager
    def reserved(self) -> Iterator[None]:
        with writing_to(self.title):
            os.makedirs(unlimited(self._path(UNFINISHED)), exist_ok=True)
            refusal = f"another process is packing into {self.title}"
            with locked(self._path(f"{UNFINISHED}/lock"), 0, refusal):
                yield

    def remove_mark(self) -> None:
        shutil.rmtree(unlimited(self._path(UNFINISHED)), ignore_errors=True)
        if self._is_new:
            with suppress(OSError):  # It goes only if nothing was packed.
                os.rmdir(unlimited(self.title))

    def share(self, data: bytes) -> Callable[[], bytes]:
        # It does not go with each task, as a large folder's listing takes many megabytes.
        path = self._path(f"{UNFINISHED}/writer-{os.urandom(8).hex()}")
        with open(unlimited(path), "xb") as file:
            file.write(data)
        return partial(_read_shared, path, hashlib.sha256(data).hexdigest())
