"""Small PNG and WebP files of many kinds, and random damage that their checksums may not show.

As a script, it writes the first inputs of libfastio's fuzzer into a folder.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import PIL.Image

from image_files import chunk, patched, saved
from pngs import FORMS, any_png, exif, png_chunks, png_of, webp_chunks, webp_of


def blotches(rng, height, width, channels):
    """Smooth enough for a lossy coder to filter, with edges enough for its chroma to matter."""
    coarse = rng.integers(0, 256, (height // 5 + 2, width // 5 + 2, channels), np.uint8)
    picture = PIL.Image.fromarray(coarse).resize((width, height), PIL.Image.Resampling.BICUBIC)
    return PIL.Image.fromarray(
        np.asarray(picture) ^ rng.integers(0, 8, (height, width, 1), np.uint8)
    )


def webps(rng, height, width):
    """Lossy and lossless files, with alpha and without, and with EXIF data and without.

    Some end with a chunk that means nothing.
    """
    files = [
        saved(blotches(rng, height, width, channels), "WEBP", method=1, **coding, **metadata)
        for channels in (3, 4)
        for coding in ({"quality": 30}, {"quality": 90}, {"lossless": True, "quality": 0})
        for metadata in ({}, {"exif": exif(int(rng.integers(1, 9)))})
    ]
    notes = [(b"NOTE", rng.bytes(33))]
    return [webp_of([*webp_chunks(data), *notes * (i % 3 == 2)]) for i, data in enumerate(files)]


def pngs(rng, height, width):
    """Every colour type and depth, interlaced or not, and with transparency or not."""
    files = []
    for colour, depth in FORMS:
        for interlaced, keyed in ((False, False), (False, True), (True, False), (True, True)):
            turn = chunk(b"eXIf", exif(int(rng.integers(1, 9)), "<>"[interlaced]))
            options = {
                "interlaced": interlaced,
                "keyed": keyed,
                "extra": turn * int(rng.integers(2)),
            }
            files.append(any_png(rng, colour, depth, height, width, **options))
    return files


def _spoilt(rng, data):
    at = int(rng.integers(min(len(data), rng.choice([16, 1 << 30])) or 1))
    way = rng.integers(6)
    if way < 2 and data:
        return patched(data, at, bytes([data[at] ^ 1 << rng.integers(8)]))
    if way == 2:
        return patched(data, at, bytes([rng.integers(11)]))
    if way == 3:
        return data[: len(data) - int(rng.integers(1, 20))]
    return data[:at] if way == 4 else data + rng.bytes(int(rng.integers(1, 9)))


def _with_rows(chunks, compress):
    rows = zlib.decompress(b"".join(body for name, body in chunks if name == b"IDAT"))
    *others, end = (each for each in chunks if each[0] != b"IDAT")
    return png_of([*others, (b"IDAT", compress(rows)), end])


def damaged(rng, data):
    """The file with one change: to its bytes, to a chunk's, or to the order of its chunks."""
    is_png = data.startswith(b"\x89PNG")
    chunks = list(png_chunks(data) if is_png else webp_chunks(data))
    which, other, way = *rng.integers(len(chunks), size=2), rng.integers(10)
    if way < 2:
        return _spoilt(rng, data)
    if way == 2:
        chunks.insert(other, chunks[which] if rng.integers(2) else chunks.pop(which))
    elif way == 3:
        names = b"PLTE tRNS eXIf IDAT IEND acTL ABCD abcd ALPH EXIF ANIM ANMF VP8L VP8X".split()
        chunks[which : which + rng.integers(2)] = [
            (names[rng.integers(len(names))], chunks[other][1])
        ]
    elif way == 4:
        del chunks[which]
    elif way == 5 and is_png:
        return _with_rows(chunks, lambda rows: zlib.compress(_spoilt(rng, rows)))
    else:
        chunks[which] = chunks[which][0], _spoilt(rng, chunks[which][1])
    return png_of(chunks) if is_png else webp_of(chunks)


def write_fuzzing_seeds(folder):
    rng = np.random.default_rng(0)
    # Without compression, a changed byte of the file is a changed byte of a row.
    stored = [
        _with_rows(list(png_chunks(data)), lambda rows: zlib.compress(rows, 0))
        for data in pngs(rng, 35, 9)
    ]
    for number, data in enumerate([*stored, *pngs(rng, 5, 6), *webps(rng, 35, 20)]):
        Path(folder, f"seed-{number:03}").write_bytes(rng.bytes(8) + data)


if __name__ == "__main__":
    write_fuzzing_seeds(sys.argv[1])
