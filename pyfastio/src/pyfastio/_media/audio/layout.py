"""Where a sound lies in its file, as a check of the file has found."""

from array import array
from typing import BinaryIO, NamedTuple

from ..._base.errors import BadValueError

Piece = bytes | range  # New bytes, or a range of the file's own.


class Samples(NamedTuple):
    """The samples of a WAV file that holds plain integers."""

    rate: int
    channels: int
    width: int  # The bytes in each.
    place: range


class Frames(NamedTuple):
    """The frames of an MP3 file."""

    rate: int
    length: int  # The number of samples in each.
    marks: "array[int]"  # Where some of them start, at even steps from the first.


class Layout(NamedTuple):
    """`pieces` make up the file as libsndfile should see it. The rest helps to find a time."""

    pieces: tuple[Piece, ...]  # There are none if the file is right as it is.
    samples: Samples | None = None
    frames: Frames | None = None
    unseekable_end: int = 0  # The last samples, among which a seek would miss its place.

    def joined(self, data: bytes) -> bytes:
        pieces = self.pieces or (data,)
        return b"".join(p if isinstance(p, bytes) else data[p.start : p.stop] for p in pieces)


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def cut_short(detail: str) -> BadValueError:
    return BadValueError(f"the sound file is cut short: {detail}")


def check_size(stated: int, present: int) -> None:
    if stated > present:
        raise cut_short(f"its header promises {stated} bytes, and {present} are there")


def check_chunk(size: int, present: range, stated: int, whole: range) -> None:
    """Check the `size` of the samples' chunk, in a file that gives its own length as `stated`.

    Some recorders count the header among the samples, and then nothing is missing.
    """
    excess, header = size - len(present), present.start - whole.start
    if stated in (len(whole) - 8, len(whole)):  # A cut would have made this length wrong too.
        counts_the_header = excess <= header + 8
    else:
        counts_the_header = excess in (header - 8, header)
    if not counts_the_header:
        check_size(size, len(present))
