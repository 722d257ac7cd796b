"""Each module here is a suite: its `rows(data)` gives the rows to measure."""

from typing import Any

from ..data import Data, Input
from ..rows import Contender


def file_readers(folder: Input, **arguments: Any) -> list[Contender]:
    """The peers that read a folder's own files."""
    return [
        Contender("torchvision", "torchvision.images", source=folder, **arguments),
        Contender("DALI", "dali.images", source=folder, **arguments),
    ]


def release(ours: Contender, label: str = "the release") -> Contender:
    return ours.run_by(label, "fastio_release")


def ffcv(data: Data, folder: Input, label: str = "FFCV (re-encoded)", **more: Any) -> Contender:
    return Contender(label, "ffcv.images", source=folder, beton=data.beton(folder), **more)
