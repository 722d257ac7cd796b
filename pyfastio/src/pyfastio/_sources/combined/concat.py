"""Several sources as one."""

from .joined import Joined


class Concat(Joined):
    """The samples of several sources, one source after another."""
