"""Every trial of ours, on the release. Its interpreter finds its packages ahead of today's.

The release's private modules have other names, so `with_fastio` imports only public ones.
"""

from pathlib import Path
from typing import Any

import fastio_transforms
import pyfastio

from . import RELEASE, with_fastio

VERSION = RELEASE

for package in (pyfastio, fastio_transforms):
    if Path(str(package.__file__)).parents[1].name != f"fastio-{RELEASE}":
        raise ImportError(f"{package.__file__} is not of release {RELEASE}")


def __getattr__(name: str) -> Any:
    return getattr(with_fastio, name)
