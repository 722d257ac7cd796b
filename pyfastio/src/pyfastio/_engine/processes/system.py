"""This platform's way with processes."""

import sys

if sys.platform == "win32":
    from .win import adopt, describe_exit, exit_with_parent, spawn
else:
    from .unix import adopt, describe_exit, exit_with_parent, spawn

__all__ = ["adopt", "describe_exit", "exit_with_parent", "spawn"]
