"""The pipeline of `fastio bench` and `fastio preview --augment`, named by an entry point."""

from pyfastio import Op

from ._geometry.crops import RandomResizedCrop
from ._geometry.flips import RandomHorizontalFlip


def training(on: str | list[str]) -> list[Op]:
    return [RandomResizedCrop(224, on=on), RandomHorizontalFlip(on=on)]
