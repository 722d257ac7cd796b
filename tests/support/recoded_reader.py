"""A reader of recoded JPEGs that follows docs/recoded.md and shares no code with fastio."""

import struct
from typing import NamedTuple

import numpy as np

PAIR_ORDER = "0 1 4 5 8 9 12 13 2 16 6 3 17 10 20 7 14 24 11 21 25 28 15 18 29 19 22 23 30 26 27 31"
LISTED_SLOTS = [2 * int(pair) + member for pair in PAIR_ORDER.split() for member in (0, 1)]
PLACES = [8 * (0, 2, 1, 3, 6, 4, 7, 5)[slot % 8] + slot // 8 for slot in range(64)]
WIDTHS = 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12
NEGATED = 2, 4, 6, 8
ZIGZAG = sorted(range(64), key=lambda i: (i // 8 + i % 8, i if (i // 8 + i % 8) % 2 else -i))
DC_SYMBOLS = list(range(12))
AC_SYMBOLS = [0, 0xF0, *(16 * run + size for run in range(16) for size in range(1, 11))]


class Coefficients(NamedTuple):
    height: int
    width: int
    sampling: tuple  # of luma, across and down
    quantisers: np.ndarray  # (components, 64), row by row
    planes: list  # of (rows, columns, 64)
    before: bytes = b""
    after: bytes = b"\xff\xd9"


class Bits:
    def __init__(self, data):
        self.number, self.used = int.from_bytes(data, "little"), 0

    def take(self, width, signed=False):
        value = self.number >> self.used & (1 << width) - 1
        self.used += width
        return value - (1 << width) if signed and width and value >> width - 1 else value


def read_group(data, at):
    """Its blocks as (2, 4, 64), and where the next group starts."""
    bits = Bits(data[at : at + 1024])
    dc, full, brief, size = bits.take(12, True), bits.take(5), bits.take(5), bits.take(10)
    listed = [bits.take(width) for width in [4] * 4 * full + [2] * 4 * brief]
    codes = dict(zip(LISTED_SLOTS, listed + [0] * (64 - len(listed)), strict=True))
    blocks = np.zeros((2, 4, 64), np.int64)
    for pair in range(32):
        for row in (0, 1):
            for slot in (2 * pair, 2 * pair + 1):
                values = np.array([bits.take(WIDTHS[codes[slot]], True) for _ in range(4)])
                blocks[row, :, PLACES[slot]] = -values if codes[slot] in NEGATED else values
    blocks[:, :, 0] += dc
    assert bits.used == 8 * size
    return blocks, at + size


def read_recoded(data):
    height, width, count, across, down, size, before, after = struct.unpack_from("<2H4B2I", data)
    quantisers = np.zeros((count, 64), np.int64)
    quantisers[:, PLACES] = np.frombuffer(data, f"<u{size}", 64 * count, 16).reshape(count, 64)
    scales = [(8, 8), (8 * down, 8 * across), (8 * down, 8 * across)][:count]
    shapes = [(-(-height // tall), -(-width // wide)) for tall, wide in scales]
    offsets = np.frombuffer(data, "<u4", sum(-(-n // 2) for n, _ in shapes), 16 + 64 * count * size)
    metadata = 16 + 64 * count * size + offsets.nbytes
    start = at = metadata + before + after
    planes, row_starts = [], iter(offsets.tolist())
    for rows, columns in shapes:
        plane = np.zeros((rows + 1, columns + 3, 64), np.int64)
        for y in range(0, rows, 2):
            assert at == start + next(row_starts)
            for x in range(0, columns, 4):
                plane[y : y + 2, x : x + 4], at = read_group(data, at)
        planes.append(plane[:rows, :columns])
    assert data[at:] == bytes(64)
    around = data[metadata : metadata + before], data[metadata + before : start]
    return Coefficients(height, width, (across, down), quantisers, planes, *around)


def _segment(marker, *body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + bytes(body)


def _coded(symbols, run, value):
    """Every Huffman code is its symbol's place in the table, in 8 bits."""
    size = abs(value).bit_length()
    extra = f"{value if value > 0 else value + (1 << size) - 1:0{size}b}" if size else ""
    return f"{symbols.index(16 * run + size):08b}{extra}"


def _scan(plane):
    bits, dc = [], 0
    for first, *others in plane.reshape(-1, 64)[:, ZIGZAG].tolist():
        bits.append(_coded(DC_SYMBOLS, 0, first - dc))
        dc, run = first, 0
        for value in others:
            if value:
                bits += [_coded(AC_SYMBOLS, 15, 0)] * (run // 16)
                bits.append(_coded(AC_SYMBOLS, run % 16, value))
            run = 0 if value else run + 1
        bits += [_coded(AC_SYMBOLS, 0, 0)] * (run > 0)
    text = "".join(bits)
    text += "1" * (-len(text) % 8)
    return int(text, 2).to_bytes(len(text) // 8).replace(b"\xff", b"\xff\0")


def as_jpeg(image):
    """A sequential JPEG with one scan for each component."""
    file, frame = b"\xff\xd8" + image.before, struct.pack(">BHHB", 8, *image[:2], len(image.planes))
    for number, table in enumerate(image.quantisers):
        file += _segment(0xDB, 0x10 + number, *table[ZIGZAG].astype(">u2").tobytes())
        across, down = (1, 1) if number else image.sampling
        frame += bytes([number + 1, 16 * across + down, number])
    file += _segment(0xC1, *frame)
    for kind, symbols in (0, DC_SYMBOLS), (0x10, AC_SYMBOLS):
        file += _segment(0xC4, kind, *[0] * 7, len(symbols), *[0] * 8, *symbols)
    for number, plane in enumerate(image.planes):
        file += _segment(0xDA, 1, number + 1, 0, 0, 63, 0) + _scan(plane)
    return file + image.after
