"""The marker between the host's operations and the device's."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from pyfastio import UsageError
from pyfastio._ops import LEAD_UP, Chunk, ChunkOp
from pyfastio.fields import Field


def _refusing_arguments(init: Callable[[Any], None]) -> Callable[[Any], None]:
    """FFCV's ToDevice takes the device, so its users need more than Python's own message."""

    @wraps(init)
    def checked(self: Any, *given: object, **named: object) -> None:
        if given or named:
            cure = "give the device to the loader, as in fio.Loader(..., device='cuda')"
            raise TypeError(f"T.ToDevice() takes no arguments; {cure}")
        init(self)

    return checked


class ToDevice(ChunkOp):
    """Run the operations after this one on the loader's `device`, on whole batches.

    Random draws are the same on either side of it, so moving it changes only the arithmetic. If it
    comes first and the device is a CUDA GPU, JPEGs are decoded there too.

    It takes no arguments, not even `on=`. A pipeline may have one, outside any other operation, and
    only if the loader has a `device`. An operation after it that cannot run on a device is an error
    as the loader is built.

    Example:
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        pipeline = [T.ToDevice(), T.RandomResizedCrop(224), T.Normalize(0.45, 0.225)]
        loader = fio.Loader("train.fio", 256, pipeline=pipeline, device=device)
    """

    _marks_device = True

    @_refusing_arguments
    def __init__(self) -> None:
        super().__init__()

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        return ()

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        raise UsageError("the batch is on the device already; keep only one T.ToDevice()")

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if len(LEAD_UP.get()) > 1:
            raise UsageError("it cannot be inside another operation; put it in the pipeline itself")
        return fields

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: None) -> None:
        """The loader splits the pipeline here, so there is nothing left to do."""
