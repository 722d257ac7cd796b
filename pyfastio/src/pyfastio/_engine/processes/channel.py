"""Messages over a pipe, and what they hold."""

import os
import struct
from typing import BinaryIO, NamedTuple

from ..._order.schedule import BatchSpec

_LENGTH = struct.Struct("<Q")


class Request(NamedTuple):
    spec: BatchSpec
    recipe: bytes | None  # pickled; None while it stays the same
    released: list[int]  # blocks that the parent has finished with
    limits: dict[str, int]


class Failure(NamedTuple):
    kind: type[BaseException]
    argument: str | int | None  # The message, or the code of a SystemExit.
    traceback: str


def open_pipe(descriptor: int, mode: str) -> BinaryIO:
    # Unbuffered, so that a forked child has no half-written message to flush.
    pipe: BinaryIO = os.fdopen(descriptor, mode, buffering=0)  # type: ignore[assignment]
    return pipe


def send(pipe: BinaryIO, message: bytes) -> None:
    rest = memoryview(_LENGTH.pack(len(message)) + message)
    while rest:
        rest = rest[pipe.write(rest[: 1 << 20]) :]


def _read(pipe: BinaryIO, size: int) -> bytes:
    pieces = []
    while size:
        if not (piece := pipe.read(min(size, 1 << 16))):
            raise EOFError
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def receive(pipe: BinaryIO) -> bytes:
    return _read(pipe, *_LENGTH.unpack(_read(pipe, _LENGTH.size)))
