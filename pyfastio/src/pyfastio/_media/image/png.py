"""The checks of a PNG file that Pillow leaves out. Their failures are ValueErrors."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ..._base.limits import check_pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")  # then the body, and a checksum of the name and the body
_HEADER = struct.Struct(">IIBBBBB")
_END = b"\0\0\0\0IEND\xaeB`\x82"
_NEEDED = {b"IHDR", b"PLTE", b"tRNS"}  # besides the pixel data
_CUT_SHORT = "the file is cut short"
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
    split: bool  # The file claims to be RGBA, whose bands are the bytes of grey and alpha.

    @property
    def raw_size(self) -> int:
        """The bytes of all the rows before compression, each with the number of its filter."""
        size = 0
        for left, top, across, down in _PASSES if self.interlaced else [(0, 0, 1, 1)]:
            if columns := len(range(left, self.width, across)):
                row = 1 + (columns * self.pixel_bits + 7) // 8
                size += len(range(top, self.height, down)) * row
        return size

    @property
    def last_decoded(self) -> tuple[int, int]:
        """The x and y of a pixel in the last row of the compressed data."""
        if self.interlaced and self.height == 1:
            return min(1, self.width - 1), 0
        return 0, self.height - 1 - (self.height % 2 if self.interlaced else 0)


class _Chunk(NamedTuple):
    name: bytes
    whole: memoryview  # from the length to the checksum
    body: memoryview
    cut: bool = False  # by the end of the file

    @classmethod
    def of(cls, name: bytes, body: bytes = b"") -> "_Chunk":
        whole = _CHUNK.pack(len(body), name) + body + zlib.crc32(name + body).to_bytes(4)
        return cls(name, memoryview(whole), memoryview(body))

    @property
    def intact(self) -> bool:
        return not self.cut and zlib.crc32(self.whole[4:-4]) == int.from_bytes(self.whole[-4:])


def _chunks(data: bytes) -> Iterator[_Chunk]:
    """Yield the chunks before IEND. Once pixel data has come, anything may take IEND's place."""
    view, at, pixels_met = memoryview(data), len(_SIGNATURE), False
    while len(data) - at >= _CHUNK.size and (name := data[at + 4 : at + 8]).isalnum():
        if name == b"IEND":
            return
        end = at + 12 + _CHUNK.unpack_from(data, at)[0]
        chunk = _Chunk(name, view[at:end], view[at + 8 : end - 4], cut=end > len(data))
        pixels_met |= name == b"IDAT"
        if name == b"IDAT" and not data[end + 4 : end + 8].isalnum() and not chunk.intact:
            chunk = chunk._replace(body=view[at + 8 :])  # Its length may be what is wrong.
        if chunk.cut and (not pixels_met or name == b"eXIf"):
            raise ValueError(_CUT_SHORT)
        yield chunk
        at = end
    if not pixels_met:
        cut = len(data) - at < _CHUNK.size
        raise ValueError(_CUT_SHORT if cut else f"there is no chunk at byte {at}")


def _needed_chunks(data: bytes) -> Iterator[_Chunk]:
    pixels_met = False
    for chunk in _chunks(data):
        name = chunk.name
        pixels_met |= name == b"IDAT"
        if name == b"IDAT":
            yield chunk
        elif name in _NEEDED or name == b"eXIf" or chunk.body[:22] == _EXIF_AS_TEXT:
            if chunk.intact:
                yield chunk
            elif name in _NEEDED:
                raise ValueError(f"the checksum of its {name.decode()} chunk does not match")
        elif name == b"CgBI":
            raise ValueError("Apple's variant for iOS apps is not supported")
        elif name[:1].isupper() and not pixels_met:
            raise ValueError(f"it needs the unknown chunk {name.decode()}")


def parse(data: bytes, *, deep: bool = False) -> Png:
    """With `deep`, 16-bit grey and alpha are split, since Pillow would drop their low bytes."""
    if not _SIGNATURE.startswith(data[:8]):
        raise ValueError("its signature is damaged, as by a transfer in text mode")
    kept = list(_needed_chunks(data))
    headers = [chunk.body for chunk in kept if chunk.name == b"IHDR"]
    if list(map(len, headers)) != [_HEADER.size]:
        raise ValueError("its header is damaged")
    width, height, depth, colour, _, _, interlaced = _HEADER.unpack(headers[0])
    samples, depths = _COLOUR_TYPES.get(colour, (0, ()))
    if depth not in depths:
        raise ValueError(f"colour type {colour} with a bit depth of {depth} is invalid")
    pixels = [chunk for chunk in kept if chunk.name == b"IDAT"]
    if not pixels or (colour == 3 and all(chunk.name != b"PLTE" for chunk in kept)):
        raise ValueError(f"it has no {'palette' if pixels else 'pixel data'}")
    check_pixels(height, width)
    streams = [chunk.body for chunk in pixels]
    split = deep and (depth, colour) == (16, 4)
    png = Png(b"", streams, width, height, samples * depth, bool(interlaced), split)
    if split:
        as_rgba = _Chunk.of(b"IHDR", b"".join([headers[0][:8], bytes([8, 6]), headers[0][10:]]))
        kept = [as_rgba if chunk.name == b"IHDR" else chunk for chunk in kept]
    if doubtful := [chunk for chunk in pixels if not chunk.intact]:
        _check_stream(png, cut=doubtful[0].cut)
        kept = [chunk for chunk in kept if chunk.name != b"IDAT"]
        kept.append(_Chunk.of(b"IDAT", b"".join(streams)))
    return png._replace(file=b"".join([_SIGNATURE, *(chunk.whole for chunk in kept), _END]))


def _inflate(png: Png, most: int) -> tuple[int, bool]:
    """The size of the pixel data, counted up to `most`, and whether its own checksum was met."""
    inflater, size = zlib.decompressobj(), 0
    for stream in png.streams:
        for start in range(0, len(stream), 1 << 13):  # each piece gives at most 9 MB
            size += len(inflater.decompress(stream[start : start + (1 << 13)]))
            if size >= most or inflater.eof:
                return size, inflater.eof
    return size, False


def _check_stream(png: Png, *, cut: bool) -> None:
    """Where a chunk's checksum does not vouch for the pixels, that of the compressed stream must.

    A `cut` file may have lost both, and is then taken if it gives just the bytes of its rows.
    """
    try:
        size, verified = _inflate(png, png.raw_size + 1)
    except zlib.error:
        size, verified = 0, False
    if not verified and not (cut and size == png.raw_size):
        raise ValueError(_CUT_SHORT if cut else "the checksum of its IDAT chunk does not match")


def check_rows(png: Png) -> None:
    """Raise if the compressed stream ends early. Pillow would leave the missing rows black."""
    if _inflate(png, png.raw_size)[0] < png.raw_size:
        raise ValueError("its pixel data ends before the image does")
