"""What Windows does in its own way. unix.py and linux.py describe the functions."""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from .._native import lib

assert sys.platform == "win32"

import msvcrt  # noqa: E402

ALARM_SIGNAL: int | None = None
BINARY_FLAG = os.O_BINARY
OUTAGE_CODES = {
    *(4, 8, 14, 1450, 1455),  # out of handles, memory or other resources
    *(21, 1167),  # the device is not ready, or not connected
    *(53, 55, 59, 64, 67, 121, 1231),  # the network or the share is gone
}
# Separators, drives and streams; endings that Windows drops; its devices.
_SPECIAL_NAME = re.compile(
    r'[\x00-\x1f\\:*?"<>|]|[. ]\Z|\A(CON|PRN|AUX|NUL|CON(IN|OUT)\$|(COM|LPT)[0-9¹²³]) *(\.|\Z)',
    re.IGNORECASE,
)


def error_code(error: OSError) -> int | None:
    return error.winerror


def unlimited(path: str) -> str:
    """Without a prefix, a path has at most 260 characters."""
    if path.startswith(("\\\\?\\", "\\\\.\\")):
        return path
    path = os.path.abspath(path)
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path


def is_ordinary_name(name: str) -> bool:
    return len(name) <= 255 and not _SPECIAL_NAME.search(name)


def is_link(path: str) -> bool:
    """A junction counts too."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return False
    return stat.S_ISLNK(status.st_mode) or status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT


def call_in_forked_children(function: Callable[[], None]) -> None:
    pass  # Nothing forks here.


def shared_memory_creator() -> Any:
    return lib.fastio_shared_create


def usable_cpus() -> int:
    return int(lib.fastio_windows_usable_cpus())


def open_file_limit() -> int:
    return sys.maxsize  # handles, unlike the C runtime's descriptors, are all but unlimited


def blocks_read() -> int:
    return 0  # Windows counts reads from its cache with the others


def cache_folder() -> str:
    return os.path.join(os.environ.get("LOCALAPPDATA") or "~/AppData/Local", "fastio")


def private_folder() -> str:
    folder = os.path.join(tempfile.gettempdir(), "fastio")
    os.makedirs(folder, exist_ok=True)
    return folder


def rename_new(old: str, new: str) -> None:
    os.rename(old, new)  # which never replaces here


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)


def try_lock(descriptor: int) -> bool:
    os.lseek(descriptor, 0, os.SEEK_SET)
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except PermissionError:
        return False
    return True


def unlock(descriptor: int) -> None:
    os.lseek(descriptor, 0, os.SEEK_SET)
    msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
