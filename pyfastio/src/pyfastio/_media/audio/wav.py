"""The chunks of WAV files."""

import re
import struct
from typing import BinaryIO

from ..._base.errors import BadValueError
from .layout import Layout, Samples, check_chunk, cut_short, read_at

# What programs that write a WAV file to a pipe put for its size: ffmpeg, SoX, arecord, GStreamer.
_PLACEHOLDERS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 1 << 32))
_FORMAT = struct.Struct("<HHI4xHH")  # encoding, channels, rate, bytes in a frame, bits in a sample
_INTEGERS, _EXTENSIBLE = 1, 0xFFFE
_EXTENSIBLE_INTEGERS = bytes.fromhex("0100000000001000800000aa00389b71")
_LONGEST_FORMAT = 64


def _is_chunk(file: BinaryIO, place: range, order: str) -> bool:
    head = read_at(file, place.start, 8)
    if not re.fullmatch(rb"[ -~]{4}.{4}", head, re.DOTALL):
        return False
    return bool(struct.unpack_from(order + "I", head, 4)[0] <= len(place) - 8)


def _samples(format: bytes, place: range) -> Samples | None:
    if len(format) < _FORMAT.size:
        return None
    encoding, channels, rate, frame_size, bits = _FORMAT.unpack_from(format)
    if encoding == _EXTENSIBLE and format[24:40] == _EXTENSIBLE_INTEGERS:
        encoding = _INTEGERS
    if encoding == _INTEGERS and bits in (8, 16, 24, 32) and 0 < 8 * frame_size == channels * bits:
        return Samples(rate, channels, bits // 8, place)
    return None


def wav_layout(file: BinaryIO, whole: range) -> Layout:
    head = read_at(file, whole.start, 12)
    order = ">" if head.startswith(b"RIFX") else "<"
    (riff_size,) = struct.unpack_from(order + "I", head, 4)
    start, long_size, format = whole.start + 12, None, b""
    while True:
        if start + 8 > whole.stop:
            raise cut_short("it ends before its samples begin")
        name, size = struct.unpack(order + "4sI", read_at(file, start, 8))
        present = range(start + 8, whole.stop)
        if name == b"data":
            break
        if name == b"fmt " and order == "<" and size <= _LONGEST_FORMAT:
            format = file.read(size)
        elif name == b"ds64" and len(present) >= 16:
            riff_size, long_size = struct.unpack("<QQ", file.read(16))
        start += 8 + size + size % 2

    size = size if long_size is None else long_size
    unfinished = not size and present and not _is_chunk(file, present, order)
    if unfinished and long_size is not None:
        raise BadValueError("the RF64 file was never finished: its header has no size")
    streamed = size > len(present) and any(size in sizes for sizes in _PLACEHOLDERS)
    if unfinished or (streamed and long_size is None):
        sizes = (
            struct.pack(order + "I", min(n, 0xFFFFFFFF)) for n in (len(whole) - 8, len(present))
        )
        between = range(whole.start + 8, present.start - 4)
        pieces = head[:4], next(sizes), between, next(sizes), present
        return Layout(pieces, _samples(format, present))
    check_chunk(size, present, riff_size, whole)
    return Layout((whole,), _samples(format, present[:size]))
