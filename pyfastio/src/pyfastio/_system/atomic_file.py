"""A file that appears under its name only once it is whole."""

import contextlib
import io
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from .._base.errors import ExistsError, FastioError, UsageError
from .checksum import checksum
from .platform import rename_new, sync_file, unlimited

_BLOCK_SIZE = 1 << 20
# Reading all of a large file back could take as long as writing it.
_READ_BACK = 64 << 20


class _Block(NamedTuple):
    offset: int
    size: int
    checksum: int


def _is_read_back(offset: int, length: int) -> bool:
    """Whether a file of this length has this block checked. If not, nor does a longer one."""
    stride = 1 << (length // _READ_BACK).bit_length()
    return offset // _BLOCK_SIZE % stride == 0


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
    """It buffers for itself, as a forked child would flush its copy of a file's own buffer."""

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
            self._file = open(self._temporary, "xb", buffering=0)
        self._owner = os.getpid()
        self.discard = weakref.finalize(self, _discard, self._file, self._temporary, self._owner)
        self._buffer = io.BytesIO(bytes(_BLOCK_SIZE))  # It is filled up to its position.
        self._offset = 0  # where the buffer goes
        self._length = 0
        self._checksums: list[_Block] = []

    @property
    def inherited(self) -> bool:
        return os.getpid() != self._owner

    def check_owner(self) -> None:
        if self.inherited:
            raise UsageError(
                f"{self.dest} can be written only by process {self._owner}, which began it; send "
                "the samples to that process, or give each process a file of its own"
            )

    def _check_free(self) -> None:
        if os.path.isdir(self._path):
            raise UsageError(f"{self.dest} is a folder; name a file, such as train.fio")
        if os.path.exists(self._path) and not os.path.isfile(self._path):
            raise UsageError(f"{self.dest} is a device or a pipe; name a file, such as train.fio")
        if not self._overwrite and os.path.lexists(self._path):
            raise ExistsError(
                f"{self.dest} exists; to replace it, pass overwrite=True (--overwrite)"
            )

    def write(self, data: Any) -> None:
        """`data` is a buffer with one byte to an element. No place may be written twice."""
        if self._buffer.tell() + len(data) > _BLOCK_SIZE:
            self._flush()
        if len(data) < _BLOCK_SIZE:
            self._buffer.write(data)
        else:
            self._put(memoryview(data))

    def seek(self, offset: int) -> None:
        self._flush()
        self._offset = self._file.seek(offset)

    def _flush(self) -> None:
        self._put(self._buffer.getbuffer()[: self._buffer.tell()])
        self._buffer.seek(0)

    def _put(self, data: memoryview) -> None:
        self.check_owner()
        while data:
            size = self._file.write(data[:_BLOCK_SIZE])
            if _is_read_back(self._offset, self._length):
                self._checksums.append(_Block(self._offset, size, checksum(data[:size])))
            self._offset += size
            self._length = max(self._length, self._offset)
            data = data[size:]

    def _sync(self) -> None:
        self._flush()
        sync_file(self._file.fileno())

    def _reads_back(self) -> bool:
        """Whether the file has the right length, and the right bytes in evenly spread blocks."""
        with open(self._temporary, "rb") as file:
            for block in (b for b in self._checksums if _is_read_back(b.offset, self._length)):
                file.seek(block.offset)
                if checksum(file.read(block.size)) != block.checksum:
                    return False
            return file.seek(0, os.SEEK_END) == self._length

    def damaged(self) -> FastioError:
        return FastioError(
            f"{self.dest} was not written: its unfinished file does not hold what was put there, "
            "so another program changed it or the storage is at fault"
        )

    def publish(self, ending: bytes) -> None:
        # The ending follows the long sync, so that a leftover from a kill during it cannot open.
        self._sync()
        if not self._reads_back():
            raise self.damaged()
        self.write(ending)
        self._sync()
        self._file.close()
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
