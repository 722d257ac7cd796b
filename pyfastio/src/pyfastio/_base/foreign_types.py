"""Recognising another library's objects without importing it."""

import sys


def is_foreign(value: object, module: str, name: str) -> bool:
    """Whether `value` is an instance of that module's class.

    A module that another thread is still importing may lack the class, and so has no instances.
    """
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
