"""Giving an image file bytes that no file has had before, and the same pixels."""

import os
import struct
import zlib

_JFIF = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00"
_DENSITY = len(_JFIF) + 3  # It follows the version and the unit.


def stamped(contents: bytes) -> bytes:
    """The JPEG, PNG or WebP file with a random note that decoders pass over."""
    note = os.urandom(16).hex().encode()
    if contents.startswith(b"\xff\xd8"):
        return b"\xff\xd8\xff\xfe" + struct.pack(">H", 2 + len(note)) + note + contents[2:]
    if contents.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + note
        framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return contents[:-12] + framed + contents[-12:]
    if contents[8:12] == b"WEBP":
        body = contents[8:] + b"NOTE" + struct.pack("<I", len(note)) + note
        return b"RIFF" + struct.pack("<I", len(body)) + body
    raise ValueError("the file is not a JPEG, PNG or WebP image")


def stamp_within(container: bytearray) -> int:
    """Gives each JFIF image in it a random pixel density, which moves no byte. Returns how many."""
    count, start = 0, container.find(_JFIF)
    while start >= 0:
        container[start + _DENSITY : start + _DENSITY + 4] = os.urandom(4)
        count, start = count + 1, container.find(_JFIF, start + len(_JFIF))
    return count
