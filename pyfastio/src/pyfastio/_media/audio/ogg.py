"""The pages of Ogg files."""

import struct
import zlib
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ..._base.errors import BadValueError
from .layout import Layout, cut_short, read_at

_HEADER = struct.Struct("<4sxBq4xIIB")  # magic, flags, time, number, checksum, number of segments
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MOST_SEGMENTS = 255
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Page(NamedTuple):
    flags: int
    time: int  # in samples, at its end
    number: int
    segments: int
    place: range


def _pages(data: bytes) -> list[_Page]:
    pages, start = [], 0
    while data.startswith(b"OggS", start):
        if (table := start + _HEADER.size) > len(data):
            raise cut_short("it ends inside a page")
        _, flags, time, number, _, segments = _HEADER.unpack_from(data, start)
        end = table + segments + sum(data[table : table + segments])
        if end > len(data):
            raise cut_short("it ends inside a page")
        pages.append(_Page(flags, time, number, segments, range(start, end)))
        start = end
    return pages


def _ends_with_a_remainder(pages: list[_Page]) -> bool:
    """Encoders close a page at a set size or time, so only the last can be well short of both."""
    steps = [(b.time - a.time, len(b.place)) for a, b in pairwise(pages) if b.time > 0]
    if len(steps) < 2 or pages[-1].time <= 0 or pages[-1].segments == _MOST_SEGMENTS:
        return False
    return all(last < 0.9 * min(earlier) for *earlier, last in zip(*steps, strict=True))


def _is_intact(page: bytes) -> bool:
    # Ogg's checksum is zlib's with its bits in the other order, and no inversion at either end.
    blank = (page[:22] + bytes(4) + page[26:]).translate(_MIRRORED)
    checksum = zlib.crc32(blank, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_MIRRORED) == page[22:26]


def _check(data: bytes, pages: list[_Page], for_parts: bool) -> None:
    """libsndfile passes over a bad page, and takes the length from the good ones."""
    if any(a.flags & _LAST_PAGE and b.flags & _FIRST_PAGE for a, b in pairwise(pages)):
        raise BadValueError("the Ogg file chains several streams; split it, or encode it anew")
    last = pages[-1]
    if not last.flags & _LAST_PAGE and not (
        last.place.stop == len(data) and _ends_with_a_remainder(pages)
    ):
        raise cut_short("its last page is missing, or one before it is damaged")
    for before, page in pairwise(pages):
        # In a whole sound, a lost page shows in the length.
        lost = for_parts and before.time > 0 and page.number != before.number + 1
        if lost or not _is_intact(data[page.place.start : page.place.stop]):
            start = page.place.start
            raise BadValueError(f"the Ogg file is damaged or cut short in its page at byte {start}")


def ogg_layout(file: BinaryIO, whole: range, for_parts: bool) -> Layout:
    data = read_at(file, whole.start, len(whole))
    _check(data, pages := _pages(data), for_parts)
    if not data.startswith(b"\1vorbis", _HEADER.size + pages[0].segments):
        return Layout((whole,))
    # libsndfile counts back from a page's end, but the last one's time leaves out its padding.
    last_page = pages[-1].time - max((page.time for page in pages[:-1]), default=0)
    return Layout((whole,), unseekable_end=max(last_page, 0) + 1)
