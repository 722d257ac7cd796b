"""The pipeline of `fastio bench` and `fastio preview --augment`, named by an entry point."""

from pyfastio._pipeline.chunk_op import ChunkOp

from ._geometry.crops import RandomResizedCrop
from ._geometry.flips import RandomHorizontalFlip


def training(on: str | list[str]) -> list[ChunkOp]:
    return [RandomResizedCrop(224, on=on), RandomHorizontalFlip(on=on)]
