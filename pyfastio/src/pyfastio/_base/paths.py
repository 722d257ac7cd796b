"""Spellings of paths."""

import os
import sys


def absolute(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> str:
    """A user's path, with `~` expanded, that a later change of directory leaves alone."""
    return os.path.abspath(os.path.expanduser(os.fsdecode(path)))


def unlimited(path: str) -> str:
    """The path, spelt on Windows so that it may exceed 260 characters."""
    if sys.platform != "win32" or path.startswith(("\\\\?\\", "\\\\.\\")):
        return path
    path = os.path.abspath(path)
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path
