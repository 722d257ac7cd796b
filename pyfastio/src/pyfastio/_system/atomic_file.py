"""A file that appears under its name only once it is whole."""

import contextlib
import os
import weakref
from collections.abc import Callable, Iterator
from typing import BinaryIO

from .._base.errors import ExistsError, FastioError, UsageError
from .._base.paths import unlimited
from .platform import rename_new, sync_file


def _discard(file: BinaryIO, path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's file alone
        with contextlib.suppress(OSError):
            file.close()
        with contextlib.suppress(OSError):
            os.unlink(path)


@contextlib.contextmanager
def writing_to(dest: str) -> Iterator[None]:
    """Give system errors the name of the destination."""
    try:
        yield
    except FastioError:
        raise
    except OSError as error:
        raise FastioError(f"cannot write {dest}: {error.strerror or error}") from error


def move_into_place(old: str, new: str, overwrite: bool, check_free: Callable[[], None]) -> None:
    """`check_free` words the error for a name that is taken."""
    try:
        (os.replace if overwrite else rename_new)(old, new)
    except FileExistsError:
        check_free()
        raise


class AtomicFile:
    def __init__(self, dest: str, overwrite: bool) -> None:
        self.dest = dest
        self._path = unlimited(dest)
        self._overwrite = overwrite
        self._check_free()
        self.folder, name = os.path.split(self._path)
        self._temporary = os.path.join(self.folder, f"{name[:50]}.{os.urandom(4).hex()}.partial")
        with writing_to(self.dest):
            with contextlib.suppress(FileExistsError):  # if as a file, open() says so better
                os.makedirs(self.folder, exist_ok=True)
            self.file = open(self._temporary, "xb", buffering=1 << 20)
        self.discard = weakref.finalize(self, _discard, self.file, self._temporary, os.getpid())

    def _check_free(self) -> None:
        if os.path.isdir(self._path):
            raise UsageError(f"{self.dest} is a folder; name a file, such as train.fio")
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise UsageError(f"{self.dest} is a device or a pipe; name a file, such as train.fio")
        if not self._overwrite and os.path.lexists(self._path):
            raise ExistsError(
                f"{self.dest} exists; to replace it, pass overwrite=True (--overwrite)"
            )

    def _sync(self) -> None:
        self.file.flush()
        sync_file(self.file.fileno())

    def publish(self, ending: bytes) -> None:
        # The ending follows the long sync, so that a leftover from a kill during it cannot open.
        self._sync()
        self.file.write(ending)
        self._sync()
        self.file.close()
        self._check_free()
        move_into_place(self._temporary, self._path, self._overwrite, self._check_free)
        self.discard.detach()
        # Makes the rename durable, where folders can be opened and synced.
        with contextlib.suppress(OSError):
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                sync_file(folder)
            finally:
                os.close(folder)
