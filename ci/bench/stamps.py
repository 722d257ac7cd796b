"""Giving an image file bytes that no file has had before, and the same pixels."""

import os
import struct
import zlib

_JFIF = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00"
_DENSITY = len(_JFIF) + 3  # It follows the version and the unit.
_VP8_SIZE = 26


def stamped(contents: bytes) -> bytes:
    """The JPEG, PNG or WebP file with a random note that decoders pass over."""
    note = os.urandom(16).hex().encode()
    if contents.startswith(b"\xff\xd8"):
        return b"\xff\xd8\xff\xfe" + struct.pack(">H", 2 + len(note)) + note + contents[2:]
    if contents.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + note
        framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return contents[:-12] + framed + contents[-12:]
    if contents[8:16] == b"WEBPVP8 ":
        # Only the extended container may hold more than the picture, and it states the size again.
        sides = [(side & 0x3FFF) - 1 for side in struct.unpack_from("<HH", contents, _VP8_SIZE)]
        canvas = b"".join(side.to_bytes(3, "little") for side in sides)
        chunks = _riff(b"VP8X", bytes(4) + canvas) + contents[12:] + _riff(b"NOTE", note)
        return _riff(b"RIFF", b"WEBP" + chunks)
    raise ValueError("the file is not a JPEG, a PNG or a plain lossy WebP image")


def _riff(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body


def stamp_within(container: bytearray) -> int:
    """Gives each JFIF image in it a random pixel density, which moves no byte. Returns how many."""
    count, start = 0, container.find(_JFIF)
    while start >= 0:
        container[start + _DENSITY : start + _DENSITY + 4] = os.urandom(4)
        count, start = count + 1, container.find(_JFIF, start + len(_JFIF))
    return count
