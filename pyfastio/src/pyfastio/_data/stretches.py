"""Values that are a stretch of time in a long file, of which only that much is read."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np

from .._base.errors import BadValueError, require


class LongFile(Protocol):
    """A file that many samples may share."""

    @property
    def key(self) -> Hashable:
        """Files with equal keys have equal contents."""

    @property
    def path(self) -> str | None:
        """Where a library may open it for itself, if it is a file of its own."""

    @property
    def remote(self) -> bool:
        """Whether reading it waits for a server."""

    def open(self) -> BinaryIO:
        """Opening and reading raise RowError or OSError."""


@contextmanager
def reading(long_file: LongFile) -> Iterator[BinaryIO]:
    """The open file, with any failure as a RowError."""
    try:
        with long_file.open() as file:
            yield file
    except OSError as error:
        raise BadValueError(f"cannot read the file: {error.strerror or error}") from None


def contents_of(long_file: LongFile) -> bytes:
    with reading(long_file) as file:
        return file.read()


class Stretch(NamedTuple):
    """A canonical value. Its times are in seconds, and an infinite duration runs to the end."""

    file: LongFile
    offset: float
    duration: float


def stretches(
    files: Sequence[LongFile], offsets: np.ndarray, durations: np.ndarray
) -> list[Stretch]:
    require((offsets >= 0) & (durations >= 0), "its offset or duration is negative, or no number")
    return list(map(Stretch, files, offsets.tolist(), durations.tolist()))
