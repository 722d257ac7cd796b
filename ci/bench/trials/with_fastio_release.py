"""The last release that decoded only on the host. Its interpreter finds it ahead of today's."""

from pathlib import Path

import pyfastio as fio

from . import RELEASE
from .with_fastio import images

__all__ = ["VERSION", "images"]

VERSION = RELEASE

if Path(fio.__file__).parents[1].name != f"fastio-{RELEASE}":
    raise ImportError(f"{fio.__file__} is not of release {RELEASE}")
