"""The checks of a PNG file that Pillow leaves out. Their failures are ValueErrors."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ..._base.limits import check_pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")  # then the body, and a checksum of the name and the body
_HEADER = struct.Struct(">IIBBBBB")
_NEEDED = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
_EXIF_AS_TEXT = b"Raw profile type exif\0"  # ImageMagick's way
# By colour type: the samples of a pixel, and the depths that they may have.
_COLOUR_TYPES = {
    0: (1, (1, 2, 4, 8, 16)),
    2: (3, (8, 16)),
    3: (1, (1, 2, 4, 8)),
    4: (2, (8, 16)),
    6: (4, (8, 16)),
}
# Adam7's passes: the first column and row, and the steps between them.
_PASSES = (
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
)


class Png(NamedTuple):
    # The file keeps only the chunks that the pixels need, since Pillow refuses a large or damaged
    # profile or comment, and sets memory aside for an animation as it opens one.
    file: bytes
    streams: list[memoryview]
    width: int
    height: int
    pixel_bits: int
    interlaced: bool

    @property
    def last_decoded(self) -> tuple[int, int]:
        """The x and y of a pixel in the last row of the compressed data."""
        if self.interlaced and self.height == 1:
            return min(1, self.width - 1), 0
        return 0, self.height - 1 - (self.height % 2 if self.interlaced else 0)


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's name, and all its bytes from the length to the checksum."""
    view, at, name = memoryview(data), len(_SIGNATURE), b""
    while name != b"IEND":
        if len(data) - at < 12 or len(data) - at - 12 < _CHUNK.unpack_from(data, at)[0]:
            raise ValueError("the file is cut short")
        size, name = _CHUNK.unpack_from(data, at)
        if not name.isalpha():
            raise ValueError(f"there is no chunk at byte {at}")
        yield name, view[at : at + size + 12]
        at += size + 12


def parse(data: bytes) -> Png:
    if not _SIGNATURE.startswith(data[:8]):
        raise ValueError("its signature is damaged, as by a transfer in text mode")
    kept: list[memoryview] = []
    bodies: dict[bytes, list[memoryview]] = {}
    for name, chunk in _chunks(data):
        if name in _NEEDED or name == b"eXIf" or chunk[8:30] == _EXIF_AS_TEXT:
            if zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
                kept.append(chunk)
                bodies.setdefault(name, []).append(chunk[8:-4])
            elif name in _NEEDED:
                raise ValueError(f"the checksum of its {name.decode()} chunk does not match")
        elif name == b"CgBI":
            raise ValueError("Apple's variant for iOS apps is not supported")
        elif name[:1].isupper():
            raise ValueError(f"it needs the unknown chunk {name.decode()}")
    if [len(body) for body in bodies.get(b"IHDR", ())] != [_HEADER.size]:
        raise ValueError("its header is damaged")
    width, height, depth, colour, _, _, interlaced = _HEADER.unpack(bodies[b"IHDR"][0])
    samples, depths = _COLOUR_TYPES.get(colour, (0, ()))
    if depth not in depths:
        raise ValueError(f"colour type {colour} with a bit depth of {depth} is invalid")
    if b"IDAT" not in bodies or (colour == 3 and b"PLTE" not in bodies):
        raise ValueError(f"it has no {'palette' if b'IDAT' in bodies else 'pixel data'}")
    check_pixels(height, width)
    file = b"".join([_SIGNATURE, *kept])
    return Png(file, bodies[b"IDAT"], width, height, samples * depth, bool(interlaced))


def check_rows(png: Png) -> None:
    """Raise if the compressed stream ends early. Pillow would leave the missing rows black."""
    missing = 0
    for left, top, across, down in _PASSES if png.interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, png.width, across)):
            missing += len(range(top, png.height, down)) * (1 + (columns * png.pixel_bits + 7) // 8)
    inflater = zlib.decompressobj()
    for stream in png.streams:
        for start in range(0, len(stream), 1 << 13):  # each piece gives at most 9 MB
            missing -= len(inflater.decompress(stream[start : start + (1 << 13)]))
            if missing <= 0:
                return
    raise ValueError("its pixel data ends before the image does")
