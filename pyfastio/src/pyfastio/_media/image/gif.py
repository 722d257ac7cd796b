"""Preparing a GIF file for Pillow. A file that is cut short raises IndexError or struct.error."""

import struct

from ..._base.limits import check_pixels

_SCREEN = struct.Struct("<6sHHB2s")  # signature, width, height, flags, background and aspect
_FRAME = struct.Struct("<xHHHH")  # left, top, width, height
_EXTENSION, _IMAGE, _TRAILER = b"!,;"
_FRAME_CONTROL = b"!\xf9"
_HAS_PALETTE, _DISPOSAL = 0x80, 0x1C


def first_frame(data: bytes) -> bytes:
    """Rewrite the start of a file so that Pillow opens it with no check or allocation of its own.

    Pillow applies MAX_IMAGE_PIXELS if the first frame overhangs the screen, or says how it is to be
    cleared for the next one. So the screen is enlarged here, and that instruction is dropped.
    """
    signature, width, height, flags, rest = _SCREEN.unpack_from(data)
    at = _SCREEN.size + (3 * 2 ** (flags % 8 + 1) if flags & _HAS_PALETTE else 0)
    kept = [data[_SCREEN.size : at]]
    while data[at] != _IMAGE:
        if data[at] == _TRAILER:
            raise ValueError("it has no pixel data")
        if data[at] != _EXTENSION:  # Pillow passes over stray bytes too.
            at += 1
            continue
        if data.startswith(_FRAME_CONTROL, at):
            if not (size := data[at + 2]):
                raise ValueError("the settings of its first frame are damaged")
            control = bytes([size, data[at + 3] & ~_DISPOSAL]) + data[at + 4 : at + 3 + size]
            kept.append(_FRAME_CONTROL + control + b"\0")
        at += 2
        while data[at]:  # Each block starts with its length, and an empty one is the last.
            at += 1 + data[at]
        at += 1
    left, top, across, down = _FRAME.unpack_from(data, at)
    width, height = max(width, left + across), max(height, top + down)
    check_pixels(height, width)
    screen = _SCREEN.pack(signature, min(width, 0xFFFF), min(height, 0xFFFF), flags, rest)
    return b"".join([screen, *kept, data[at:]])
