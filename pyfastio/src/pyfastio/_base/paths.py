"""Spellings of paths."""

import os


def absolute(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> str:
    """A user's path, with `~` expanded, that a later change of directory leaves alone."""
    return os.path.abspath(os.path.expanduser(os.fsdecode(path)))
