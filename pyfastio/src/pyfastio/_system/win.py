"""Limits, counters, locks and waits on Windows. unix.py describes the functions."""

import os
import sys
import tempfile

import numpy as np

assert sys.platform == "win32"

import msvcrt  # noqa: E402

OUTAGE_CODES = {
    *(4, 8, 14, 1450, 1455),  # out of handles, memory or other resources
    *(21, 1167),  # the device is not ready, or not connected
    *(53, 55, 59, 64, 67, 121, 1231),  # the network or the share is gone
}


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


def use_huge_pages(memory: np.ndarray) -> None:
    pass  # they take a privilege that users lack


def mapped_files() -> list[tuple[int, int, str]]:
    return []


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
