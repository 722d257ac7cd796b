"""A TIFF's directories of tags, which tell which library can read it. Damage is a ValueError."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

SIGNATURES = (b"II*\0", b"II+\0", b"MM\0*", b"MM\0+")
CUT_SHORT = "the file is cut short"

_SUBFILE, _WIDTH, _HEIGHT, _BITS, _COLOURS, _DESCRIPTION = 254, 256, 257, 258, 262, 270
_COMPRESSION, _ORIENTATION, _SAMPLES, _PLANES, _EXTRAS, _FORMAT = 259, 274, 277, 284, 338, 339
_DESCRIBING = {_SUBFILE, _WIDTH, _HEIGHT, _BITS, _COLOURS, _ORIENTATION, _SAMPLES, _PLANES}
_DESCRIBING |= {_COMPRESSION, _EXTRAS, _FORMAT}
# With those, all the tags on which pixels depend: strips, tiles, codecs' settings and palettes.
_CODING = {266, 273, 278, 279, 292, 293, 317, 320, *range(322, 326), 347, *range(512, 533)}
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8}
_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 16: "Q"}
_OVERVIEW_OR_MASK = 0b101
_GREY, _RGB = (0, 1), 2
_ALPHA = (1, 2)


class Page(NamedTuple):
    number: int
    height: int
    width: int
    samples: int  # in a pixel
    bits: int  # of a sample
    unsigned: bool
    planar: bool
    grey: bool  # or bands that are no colours
    rgb: bool
    compressed: bool
    extra: int | None  # what the first sample after the colours is, if the file says
    orientation: int
    auxiliary: bool  # an overview or a mask of another page
    from_array: bool  # written by tifffile, which takes all but an array's last two axes for pages
    lost_entries: list[int]  # where the tags lie whose values are beyond the file's end
    end: int  # of the directory

    @property
    def has_alpha(self) -> bool:
        """Whether it has one sample besides its colours, which is transparency."""
        return self.extra in _ALPHA and self.samples == (4 if self.rgb else 2)


def _page(number: int, data: bytes, at: int, order: str, word: str) -> Page:
    """`word` is the format of an offset, which is wider in a BigTIFF."""
    count = struct.Struct(order + ("Q" if word == "Q" else "H"))
    entry, room = struct.Struct(order + "HH" + word * 2), struct.calcsize(order + word)
    start = at + count.size
    end = start + (count.unpack_from(data, at)[0] * entry.size if start <= len(data) else 0)
    if end > len(data):
        raise ValueError(CUT_SHORT)
    tags, lost, from_array = {}, [], False
    for at in range(start, end, entry.size):
        tag, kind, values, offset = entry.unpack_from(data, at)
        size = values * _SIZES.get(kind, 0)
        place = offset if size > room else at + entry.size - room
        if place + size > len(data):
            if tag in _DESCRIBING or tag in _CODING:
                raise ValueError(CUT_SHORT)
            lost.append(at)
        elif tag in _DESCRIBING and kind in _INTEGERS and values:
            (tags[tag],) = struct.unpack_from(order + _INTEGERS[kind], data, place)
        elif tag == _DESCRIPTION:
            from_array |= data.startswith(b'{"shape"', place)
    colours = tags.get(_COLOURS, 0)
    return Page(
        number=number,
        height=tags.get(_HEIGHT, 0),
        width=tags.get(_WIDTH, 0),
        samples=tags.get(_SAMPLES, 1),
        bits=tags.get(_BITS, 1),
        unsigned=tags.get(_FORMAT, 1) == 1,
        planar=tags.get(_PLANES) == 2,
        grey=colours in _GREY,
        rgb=colours == _RGB,
        compressed=tags.get(_COMPRESSION, 1) != 1,
        extra=tags.get(_EXTRAS),
        orientation=tags.get(_ORIENTATION, 1),
        auxiliary=bool(tags.get(_SUBFILE, 0) & _OVERVIEW_OR_MASK),
        from_array=from_array,
        lost_entries=lost,
        end=end + room,
    )


def _all_pages(data: bytes) -> Iterator[Page]:
    order = "<" if data.startswith(b"II") else ">"
    word, room = ("Q", 8) if b"+" in data[:4] else ("I", 4)
    link, seen, unread = room, set[int](), len(data)
    # A file that ends before a link has no further page.
    while link + room <= len(data) and (at := struct.unpack_from(order + word, data, link)[0]):
        if at in seen:
            return
        yield (page := _page(len(seen), data, at, order, word))
        seen.add(at)
        link, unread = page.end - room, unread - (page.end - room - at)
        if unread < 0:
            raise ValueError("its directories overlap")
    if not seen:
        raise ValueError(CUT_SHORT if len(data) < 2 * room else "it has no image")


def first_page(data: bytes) -> Page:
    return next(_all_pages(data))


def full_pages(data: bytes) -> Iterator[Page]:
    """The first page, and those of its shape that follow. Overviews and thumbnails are left out."""
    pages = _all_pages(data)
    yield (first := next(pages))
    for page in pages:
        shape = page.height, page.width, page.samples, page.bits
        if shape == (first.height, first.width, first.samples, first.bits) and not page.auxiliary:
            yield page


def mended(data: bytes, page: Page) -> bytes:
    """The file without the damage to its first directory that costs no pixel.

    Pillow would warn at a lost comment, and go on without all the tags that follow it.
    """
    if not page.lost_entries and page.end <= len(data):
        return data
    file = bytearray(data.ljust(page.end, b"\0"))
    for at in page.lost_entries:
        file[at + 2 : at + 4] = bytes(2)  # Readers pass over a type that they do not know.
    return bytes(file)
