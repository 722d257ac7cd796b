"""JPEGs of every kind that is recoded, and a view of what a pack made of them."""

import itertools

import numpy as np

import pyfastio as fio
from damaged_jpegs import resized_header
from jpegs import exif, write_folder
from photos import encode, photo
from places import GOLDEN
from recoded_reader import PLACES, WIDTHS, Coefficients
from spec_reader import SpecFile

RECODED = 3
SAMPLINGS = "4:4:4", "4:2:2", "4:4:0", "4:2:0", "grey"


def sampled(height, width, sampling, seed=0, **options):
    options.setdefault(
        "comment", bytes(4096)
    )  # Without it, a small file may not be worth recoding.
    if sampling == "grey":
        return encode(photo(height, width, seed, channels=1), **options)
    if sampling != "4:4:0":
        return encode(photo(height, width, seed), subsampling=sampling, **options)
    # Pillow cannot write it, but a baseline 4:2:2 file of the transposed size has as many blocks.
    file = sampled(width, height, "4:2:2", seed, **{**options, "progressive": False})
    return resized_header(file, 0xC0, height, width).replace(b"\x03\x01\x21", b"\x03\x01\x12", 1)


def assorted(count, longest=150):
    rng = np.random.default_rng(count)
    return [
        sampled(
            int(rng.integers(1, longest)),
            int(rng.integers(5, longest)),
            SAMPLINGS[number % 5],
            number,
            quality=int(rng.choice([75, 90, 100])),
            progressive=number % 3 == 0,
        )
        for number in range(count)
    ]


def of_every_kind():
    """Each sampling, orientation and coding, and the extremes of size. All are recoded."""
    files = assorted(40)
    files += [sampled(37, 90, "4:2:0", exif=exif(turn)) for turn in range(1, 9)]
    files += [sampled(20, 1100, "4:2:0"), sampled(1, 1, "grey"), sampled(3, 5, "4:2:0")]
    files += [path.read_bytes() + bytes(4096) for path in sorted(GOLDEN.glob("arithmetic*.jpg"))]
    return files


def grey_blocks(plane, quantiser=1):
    rows, columns, _ = plane.shape
    return Coefficients(8 * rows, 8 * columns, (1, 1), np.full((1, 64), quantiser), [plane])


def every_pair_of_codes():
    """An image with a group for each two codes that a pair of slots can have."""
    rng = np.random.default_rng(0)
    groups = np.zeros((256, 8, 64), np.int64)
    for group, codes in zip(groups, itertools.product(range(16), repeat=2), strict=True):
        pair = int(rng.integers(1, 32))
        for slot, code in zip((2 * pair, 2 * pair + 1), codes, strict=True):
            reach = min(1 << WIDTHS[code] >> 1, 1023)
            values = rng.permutation([-reach, *rng.integers(-reach, max(reach, 1), 7)])
            group[:, PLACES[slot]] = -values if code in (2, 4, 6, 8) else values
    groups[::7, :2, 0] = -1024, 1023
    return grey_blocks(groups.reshape(16, 16, 2, 4, 64).swapaxes(1, 2).reshape(32, 64, 64))


def recoded_pack(root, files, **options):
    fio.pack(write_folder(root, files), root / "recoded.fio", recode=True, **options)
    return root / "recoded.fio"


def encodings(pack):
    return [row["image/encoding"] for row in SpecFile(pack).rows]


def payloads(pack):
    return [sample["image"] for sample in SpecFile(pack).samples]
