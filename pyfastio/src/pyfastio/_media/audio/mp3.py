"""The frames of MP3 files."""

import re
import struct
from array import array
from bisect import bisect_right
from functools import cache
from itertools import pairwise
from typing import BinaryIO

from ..._base.errors import BadValueError
from .layout import Frames, Layout, Piece, cut_short, read_at

# Layer III, by whether the frame is MPEG-1.
_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_SEARCH = 1 << 16
_MOST_MISSING = 16  # The bytes that the last frame of a file with no stated length may lack.
# A decoder that starts at a multiple of this rounds as one that started at the first frame.
_FRAMES_PER_MARK = 8
# A frame depends on the two before it, and those may borrow up to 511 bytes from earlier ones.
_RUN_UP_FRAMES, _RUN_UP_BYTES = 3, 2048


def tag_size(head: bytes) -> int:
    """The size of the ID3v2 tag that starts with these ten bytes, or 0."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    return (20 if head[5] & 0x10 else 10) + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9])


def _rate(second: int, third: int) -> int:
    """The sample rate, by those bytes of a frame, or 0."""
    return (44100, 48000, 32000, 0)[third >> 2 & 3] >> (2, 0, 1, 0)[second >> 3 & 3]


@cache
def _frame_sizes() -> dict[bytes, int]:
    """The size of a frame, by its first three bytes."""
    sizes = {}
    for second in b"\xe2\xe3\xf2\xf3\xfa\xfb":
        for third in range(256):
            mpeg_1, rate = bool(second & 8), _rate(second, third)
            if rate and (kilobits := _KILOBITS[mpeg_1][third >> 4]):
                size = (144_000 if mpeg_1 else 72_000) * kilobits // rate
                sizes[bytes([0xFF, second, third])] = size + (third >> 1 & 1)
    return sizes


def _frame_size(data: bytes, start: int) -> int:
    """The size of the frame at `start`, or 0."""
    return _frame_sizes().get(data[start : start + 3], 0) if start + 4 <= len(data) else 0


def _side_info_size(head: bytes) -> int:
    mpeg_1, mono = head[1] & 8, head[3] >> 6 == 3
    return (17 if mono else 32) if mpeg_1 else (9 if mono else 17)


def _next_frames(data: bytes, start: int) -> int | None:
    """Where three frames follow each other, which hardly happens by chance."""
    for found in _SYNC.finditer(data, start, start + _SEARCH):
        place = found.start()
        if all(place := (size := _frame_size(data, place)) and place + size for _ in range(3)):
            return found.start()
    return None


def first_frame(data: bytes, start: int) -> int | None:
    return start if _frame_size(data, start) else _next_frames(data, start)


def _bounds(data: bytes, start: int) -> list[int]:
    """Where each frame starts, and where the last one should end."""
    bounds, size_of = [start], _frame_sizes().get
    while size := size_of(data[start : start + 3]):
        bounds.append(start := start + size)
    return bounds


def mp3_layout(data: bytes, start: int) -> Layout:
    """The frames, with their true number in front, as libsndfile trusts that or guesses."""
    bounds, first = _bounds(data, start), data[start : start + 64]
    mpeg_1, info = first[1] & 8, 4 + _side_info_size(first)
    name, flags = first[info : info + 4], int.from_bytes(first[info + 4 : info + 8], "big")
    counted = name in (b"Xing", b"Info") and flags & 1
    stated = int.from_bytes(first[info + 8 : info + 12], "big") if counted else 0
    if not stated and len(bounds) > 2 and 0 < bounds[-1] - len(data) <= _MOST_MISSING:
        bounds.pop()  # Other decoders leave that frame out too.
    elif bounds[-1] > len(data) or (not stated and data[bounds[-1] :] in (first[:1], first[:2])):
        raise cut_short("it ends inside a frame")
    end, frames = bounds[-1], len(bounds) - 1
    if _next_frames(data, end + tag_size(data[end : end + 10])) is not None or (
        0 < stated < frames - 2
    ):
        raise BadValueError("the MP3 file is damaged, or several joined together; encode it anew")
    if stated > frames:
        raise cut_short(f"its header promises {stated} frames, and {frames - 1} are there")

    if counted:
        count = data[start : bounds[1]]
        if not stated:  # The encoder could not go back to fill it in.
            count = count[: info + 8] + struct.pack(">I", frames - 1) + count[info + 12 :]
        del bounds[0]
    else:
        header = bytes([0xFF, first[1] | 1, first[2] & 0x0C | 0x90, first[3]])
        count = header.ljust(info, b"\0") + b"Xing" + struct.pack(">II", 1, frames)
        count = count.ljust(_frame_size(header, 0), b"\0")
    marks = array("q", bounds[::_FRAMES_PER_MARK])
    marked = Frames(_rate(first[1], first[2]), 1152 if mpeg_1 else 576, marks)
    return Layout((count, range(bounds[0], end)), frames=marked)


def _silenced(frames: bytes) -> bytes:
    """Frames that make no sound, but pass on their bytes to the later ones that borrow them."""
    silent, lendable = bytearray(frames), 0
    for start, end in pairwise(_bounds(frames, 0)):
        head = frames[start : start + 4]
        side, size = start + (4 if head[1] & 1 else 6), _side_info_size(head)
        bits = 9 if head[1] & 8 else 8
        borrowed = min(lendable, (1 << bits) - 1)
        silent[side : side + size] = (borrowed << 8 * size - bits).to_bytes(size, "big")
        lendable += max(end - side - size, 0)
    return bytes(silent)


def started_near(file: BinaryIO, layout: Layout, seconds: float) -> tuple[tuple[Piece, ...], int]:
    """The pieces of a file that starts a little before this time, and the samples it skips.

    libsndfile's own seek reads every frame on the way, and then garbles the first samples.
    """
    assert layout.frames
    (rate, length, marks), (count, frames) = layout.frames, layout.pieces
    assert isinstance(frames, range)
    frame = max(seconds * rate / length - _RUN_UP_FRAMES, 0)
    heard = marks[int(min(frame / _FRAMES_PER_MARK, len(marks) - 1))]
    if (mark := bisect_right(marks, heard - _RUN_UP_BYTES) - 1) <= 0:
        return layout.pieces, 0
    run_up = _silenced(read_at(file, marks[mark], heard - marks[mark]))
    # The skipped frames go to the end, where they keep the file at the length that it states.
    pieces = count, run_up, range(heard, frames.stop), range(frames.start, marks[mark])
    return pieces, mark * _FRAMES_PER_MARK * length
