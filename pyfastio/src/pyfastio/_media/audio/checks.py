"""Whether a sound file is whole. libsndfile decodes what there is, and says nothing of the rest."""

import io
import math
import re
import struct
from typing import BinaryIO

from ..._base.errors import BadValueError
from .layout import Layout, check_chunk, check_size, read_at
from .mp3 import first_frame, mp3_layout, tag_size
from .ogg import ogg_layout
from .wav import wav_layout

_SPHERE_HEADER = 1024


def _check_aiff(file: BinaryIO, whole: range) -> None:
    start, stated = whole.start + 12, int.from_bytes(read_at(file, whole.start + 4, 4), "big")
    while start + 8 <= whole.stop:
        name, size = struct.unpack(">4sI", read_at(file, start, 8))
        if name == b"SSND":
            return check_chunk(size, range(start + 8, whole.stop), stated, whole)
        start += 8 + size + size % 2
    check_size(stated + 7, len(whole))  # A file of no samples may lack their chunk.


def _sphere_without_trailer(file: BinaryIO, whole: range) -> range:
    """libsndfile takes all that follows the header for samples."""
    header = read_at(file, whole.start, _SPHERE_HEADER)
    if b"shorten" in header:  # which libsndfile refuses
        return whole
    names = rb"sample_count", rb"sample_n_bytes", rb"channel_count"
    found = [re.search(name + rb" -\w+ (\d{1,18})", header) for name in names]
    size = math.prod(int(number[1]) for number in found if number)
    check_size(size, len(whole) - len(header))
    usual = size and all(found) and header.startswith(b"NIST_1A\n   1024\n")
    return whole[: _SPHERE_HEADER + size] if usual else whole


def _layout(file: BinaryIO, whole: range, for_parts: bool) -> Layout:
    if not whole:
        raise BadValueError("the file is empty")
    while size := tag_size(head := read_at(file, whole.start, 12)):
        check_size(size + 1, len(whole))
        whole = whole[size:]
    if re.match(rb"(RIFF|RIFX|RF64)....WAVE", head, re.DOTALL):
        return wav_layout(file, whole)
    if head.startswith(b"OggS"):
        return ogg_layout(file, whole, for_parts)
    if re.match(rb"FORM....AIF[FC]", head, re.DOTALL):
        _check_aiff(file, whole)
    elif head.startswith(b"NIST_1A"):
        whole = _sphere_without_trailer(file, whole)
    elif not head.startswith(b"fLaC"):
        data = read_at(file, 0, whole.stop)
        if (start := first_frame(data, whole.start)) is None:
            raise BadValueError(
                f"it is not a WAV, FLAC, Ogg, MP3, AIFF or SPHERE file: it starts with {head[:8]!r}"
            )
        return mp3_layout(data, start)
    return Layout((whole,))


def checked_layout(file: BinaryIO, for_parts: bool = False) -> Layout:
    """Only Ogg and MP3 files are read through. A FLAC file is checked as it is decoded."""
    layout = _layout(file, whole := range(file.seek(0, io.SEEK_END)), for_parts)
    return layout._replace(pieces=()) if layout.pieces == (whole,) else layout


def whole_file(data: bytes) -> bytes:
    """The file as libsndfile should see it."""
    return checked_layout(io.BytesIO(data)).joined(data)
