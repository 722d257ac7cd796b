"""Warning of an assignment to an operation that looks like a setting, and does nothing."""

import inspect
from types import FrameType

from .._base.doubts import is_ours, warn


def _has_setting(op: object, name: str) -> bool:
    """A class may hold a setting's default, but its methods are no settings."""
    return name in vars(op) or (hasattr(type(op), name) and not callable(getattr(type(op), name)))


def warn_unless_setting(op: object, name: str, assigner: FrameType) -> None:
    """Our constructors make the settings, and a user's subclass may have attributes of its own."""
    by_user = not is_ours(assigner.f_globals.get("__name__", ""))
    if by_user and is_ours(type(op).__module__) and not _has_setting(op, name):
        arguments = inspect.signature(type(op)).parameters
        settings = ", ".join(each for each in arguments if _has_setting(op, each))
        warn(
            f"assigning to {name!r} does nothing, as {type(op).__name__} has no such setting; "
            f"it has {settings or 'none'}"
        )
