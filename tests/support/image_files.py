"""Image files built by hand, so that their headers can say what no encoder would."""

import io
import struct
import zlib

import PIL.features

AVIF = "avif" in PIL.features.modules and PIL.features.check_module("avif")


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def patched(data, at, replacement):
    return data[:at] + replacement + data[at + len(replacement) :]


def chunk(name, body=b""):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, rows, depth=8, colour=0, interlaced=0, extra=b""):
    """`rows` is the pixel data before compression, and `extra` the chunks in front of it."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    data = chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + header + extra + data + chunk(b"IEND")


def tiff(tags, data):
    """One strip of 8-bit grey for a single pixel, unless `tags` says otherwise."""
    tags = {256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 8, 279: len(data), **tags}
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items())]
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory
