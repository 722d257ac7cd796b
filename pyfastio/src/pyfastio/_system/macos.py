"""What macOS does in its own way. linux.py describes the functions."""

import errno
import os
import sys

assert sys.platform != "win32"  # The tests run this file on Linux too.

import fcntl  # noqa: E402


def usable_cpus() -> int:
    return os.cpu_count() or 1


def cache_folder() -> str:
    return "~/Library/Caches/fastio"


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)
    try:  # fsync leaves the data in the drive's own cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined, unused-ignore]
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # as on SMB
            raise
