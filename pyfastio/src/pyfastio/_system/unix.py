"""What Linux and macOS do alike."""

import contextlib
import errno
import os
import signal
import stat
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from .._native import lib

assert sys.platform != "win32"

import fcntl  # noqa: E402
import resource  # noqa: E402

ALARM_SIGNAL: int | None = signal.SIGALRM
BINARY_FLAG = 0  # What `os.open` needs if it is to leave line ends alone.
# Failures of the machine or of its way to the storage. Not EIO, which one bad sector gives.
OUTAGE_CODES = {
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENODEV, errno.ESTALE),
    *(errno.ENOTCONN, errno.ETIMEDOUT, errno.ECONNABORTED, errno.ECONNRESET),
    *(errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH),
}


def error_code(error: OSError) -> int | None:
    """The system's own number for a failure, as in OUTAGE_CODES."""
    return error.errno


def unlimited(path: str) -> str:
    """The path, spelt so that it may be as long as the system allows."""
    return path


def is_ordinary_name(name: str) -> bool:
    """Whether a name without a slash or a null character can be that of a file."""
    return len(os.fsencode(name)) <= 255


def is_link(path: str) -> bool:
    try:
        return stat.S_ISLNK(os.lstat(path).st_mode)
    except FileNotFoundError:
        return False


def call_in_forked_children(function: Callable[[], None]) -> None:
    os.register_at_fork(after_in_child=function)


def shared_memory_creator() -> Any:
    """FASTIO_SHARED_MEMORY=posix is for sandboxes that hide processes from one another."""
    posix = os.environ.get("FASTIO_SHARED_MEMORY") == "posix"
    return lib.fastio_shared_create_posix if posix else lib.fastio_shared_create


def open_file_limit() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


def blocks_read() -> int:
    """Grows when this process reads something that the page cache does not hold."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def private_folder() -> str:
    """A folder on this machine that only this user can write to."""
    # Clusters often point TMPDIR at a folder that other machines share.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
    folder = os.path.join(parent, f"fastio-{os.getuid()}")
    os.makedirs(folder, 0o700, exist_ok=True)
    about = os.lstat(folder)
    if about.st_uid != os.getuid() or about.st_mode & 0o022:
        raise PermissionError(errno.EACCES, "other users can write to it", folder)
    return folder


def rename_new(old: str, new: str) -> None:
    """Rename, or raise FileExistsError if the name is taken, however recently."""
    try:
        os.link(old, new)
    except FileExistsError:
        if not os.path.samestat(os.lstat(old), os.lstat(new)):  # NFS may have sent it twice
            raise
    except OSError:  # FAT and some network file systems have no links, so a moment stays open
        if os.path.lexists(new):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), new) from None
        os.rename(old, new)
        return
    with contextlib.suppress(OSError):
        os.unlink(old)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some cluster file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


def unlock(descriptor: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
