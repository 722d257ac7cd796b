"""Limits, counters, locks and waits on Linux and macOS."""

import contextlib
import errno
import os
import sys
import tempfile

import numpy as np

from .._native import lib, pointer

assert sys.platform != "win32"

import fcntl  # noqa: E402
import resource  # noqa: E402

# Failures of the machine or of its way to the storage. Not EIO, which one bad sector gives.
OUTAGE_CODES = {
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENODEV, errno.ESTALE),
    *(errno.ENOTCONN, errno.ETIMEDOUT, errno.ECONNABORTED, errno.ECONNRESET),
    *(errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH),
}


def open_file_limit() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


def blocks_read() -> int:
    """Grows when this process reads something that the page cache does not hold."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def cache_folder() -> str:
    """Where this user's files go that can be made again. It may start with `~`, and not exist."""
    if sys.platform == "darwin":
        return "~/Library/Caches/fastio"
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fastio")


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


def use_huge_pages(memory: np.ndarray) -> None:
    """Make scattered reads of shared memory cheaper, for as long as the system has such pages."""
    step = 64 << 20  # between steps, Ctrl-C is noticed
    for start in range(0, len(memory) if sys.platform == "linux" else 0, step):
        part = memory[start : start + step]
        if not lib.fastio_linux_use_huge_pages(pointer(part), len(part)):
            break


def mapped_files() -> list[tuple[int, int, str]]:
    """The address, inode and present path of each mapping, in order, if the system lists them."""
    try:
        with open("/proc/self/maps", "rb") as listing:
            rows = [line.rstrip(b"\n").split(maxsplit=5) for line in listing]
    except OSError:
        return []
    return [(int(r[0].split(b"-")[0], 16), int(r[4]), os.fsdecode(b"".join(r[5:]))) for r in rows]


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


def sync_file(descriptor: int) -> None:
    """Wait until what was written would survive a power cut."""
    os.fsync(descriptor)
    # On macOS, fsync leaves the data in the drive's own cache.
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # as on SMB
                raise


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
