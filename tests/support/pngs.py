"""PNG and WebP files in forms that Pillow does not write."""

import struct
import zlib

import numpy as np

from image_files import chunk

SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
FORMS = [(colour, depth) for colour, depths in DEPTHS.items() for depth in depths]
ADAM7 = "0088 0488 4084 0244 2042 0122 1021".split()  # Top, left, and the steps down and across.


def exif(orientation, order="<"):
    entry = struct.pack(order + "HHIHH", 0x0112, 3, 1, orientation, 0)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, 1)
    return header + entry + bytes(4)


def _packed_rows(values, depth):
    rows = values.reshape(len(values), -1)
    if depth >= 8:
        return np.ascontiguousarray(rows, f">u{depth // 8}").view(np.uint8)
    bits = rows[:, :, None] >> np.arange(depth)[::-1] & 1
    return np.packbits(bits.reshape(len(rows), -1), axis=1)


def _filtered(rows, pixel, filters):
    padded = np.pad(rows.astype(np.int32), ((1, 0), (pixel, 0)))
    left, up, corner = padded[1:, :-pixel], padded[:-1, pixel:], padded[:-1, :-pixel]
    neighbours = np.stack([left, up, corner])
    paeth = abs(left + up - corner - neighbours).argmin(axis=0).choose(neighbours)
    guesses = filters[:, None].choose([0 * left, left, up, (left + up) // 2, paeth])
    return np.column_stack([filters, rows - guesses]).astype(np.uint8).tobytes()


def any_png(rng, colour, depth, height, width, *, interlaced=False, keyed=False, extra=b""):
    """Random pixels under random filters, in several IDAT chunks. `keyed` adds transparency."""
    few = rng.integers(0, 1 << depth, (5, SAMPLES[colour]))
    noise = rng.integers(0, 1 << depth, (height, width, SAMPLES[colour]))
    values = np.where(rng.random((height, width, 1)) < 0.3, rng.choice(few, (height, width)), noise)
    choices, stream = [range(5), [4], [0, 2], [2, 3, 4]][rng.integers(4)], b""
    for top, left, down, across in (map(int, grid) for grid in (ADAM7 if interlaced else ["0011"])):
        if (part := values[top::down, left::across]).size:
            pixel = max(SAMPLES[colour] * depth // 8, 1)
            stream += _filtered(_packed_rows(part, depth), pixel, rng.choice(choices, len(part)))
    chunks = [
        chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    ]
    if colour == 3:
        colours = int(rng.integers(1, (1 << depth) + 1))
        chunks.append(chunk(b"PLTE", rng.bytes(3 * colours)))
        chunks += [chunk(b"tRNS", rng.bytes(int(rng.integers(colours))) + b"\0")] * keyed
    elif colour in (0, 2):
        chunks += [chunk(b"tRNS", few[0].astype(">u2").tobytes())] * keyed
    stream = zlib.compress(stream, 1)
    step = int(rng.integers(len(stream) // 4, 2 * len(stream)))
    pixels = [chunk(b"IDAT", stream[at : at + step]) for at in range(0, len(stream), step)]
    return b"".join([b"\x89PNG\r\n\x1a\n", *chunks, extra, *pixels, chunk(b"IEND")])


def png_chunks(data):
    """The name and the body of each."""
    at = 8
    while at < len(data):
        size = int.from_bytes(data[at : at + 4])
        yield data[at + 4 : at + 8], data[at + 8 : at + 8 + size]
        at += size + 12


def png_of(chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def webp_chunks(data):
    at = 12
    while at < len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        yield data[at : at + 4], data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def webp_of(chunks):
    def wrapped(name, body):
        return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)

    return wrapped(b"RIFF", b"WEBP" + b"".join(wrapped(*each) for each in chunks))
