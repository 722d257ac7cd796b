"""Damage gets the host's verdict, whether the host or the kernels meet it first."""

import random

import numpy as np
import pytest
from decoding import (
    CHECKED,
    PADDING,
    assert_same_bytes,
    assert_same_outcomes,
    epoch,
    on_gpu,
    on_host,
    with_spoiled_rows,
)

import fastio_transforms as T
from damaged_jpegs import BASELINE, DAMAGED, HARMLESS
from faults import scramble
from jpegs import folder_and_pack, write_folder
from photos import encode, photo

pytestmark = [pytest.mark.usefixtures("cuda"), pytest.mark.filterwarnings("error:JPEGs will be")]


def test_known_damage_is_the_same_error(tmp_path):
    bad = [file for file, _ in DAMAGED.values()]
    folder = write_folder(tmp_path, [bad[0], *[BASELINE] * CHECKED, *bad])
    assert len(assert_same_outcomes(folder, [T.Crop(0, 0, 8, 8)])) == 1 + len(bad)


def test_harmless_bytes_change_nothing(tmp_path):
    for source in folder_and_pack(tmp_path, [*[BASELINE] * CHECKED, *HARMLESS.values()]):
        assert assert_same_outcomes(source, []) == []


def pack_with_forged_rows(folder, count, part, spoil):
    """A pack whose checksums hold, though `part` of its last `count` JPEGs has been spoiled."""
    files = [
        encode(photo(56, 90, n), quality=90, subsampling=n % 3, restart_marker_blocks=n % 2 * 4)
        for n in range(CHECKED + count)
    ]
    _, pack = folder_and_pack(folder, [file + PADDING for file in files])
    return with_spoiled_rows(pack, part, lambda data: spoil(data.removesuffix(PADDING)))


@pytest.mark.parametrize("part", ["image/", "image/jpeg_index."])
@pytest.mark.parametrize("steps", [[], [T.RandomResizedCrop(24)]], ids=["whole", "cropped"])
def test_random_damage_under_valid_checksums_has_the_hosts_outcome(tmp_path, part, steps):
    rng, count = random.Random(part + str(len(steps))), 150
    pack = pack_with_forged_rows(tmp_path, count, part, lambda data: scramble(data, rng))
    assert 0 < len(assert_same_outcomes(pack, steps)) < count


def test_random_damage_in_a_folder_has_the_hosts_outcome(tmp_path):
    rng = random.Random(0)
    spoiled = [BASELINE[:3] + scramble(BASELINE[3:], rng) for _ in range(100)]
    folder = write_folder(tmp_path, [BASELINE] * CHECKED + spoiled)
    assert 0 < len(assert_same_outcomes(folder, [T.RandomResizedCrop(24)])) < 100


def spoil_middle(file):
    middle = len(file) * 2 // 3
    return file[:middle] + b"\xff\0" * 8 + file[middle + 16 :]


@pytest.mark.parametrize("options", [{"threads": 2}, {"threads": 0}, {"processes": 1}], ids=str)
def test_damage_that_only_the_kernels_meet_is_replaced_as_on_the_host(tmp_path, options):
    pack = pack_with_forged_rows(tmp_path, 3, "image/", spoil_middle)
    order = [*range(CHECKED), *range(CHECKED), *range(CHECKED + 3), 0]
    options = {"batch_size": 2, "on_error": "replace", "max_errors": 3, "indices": order, **options}
    loaders = [make(pack, [T.Resize((20, 20))], **options) for make in (on_gpu, on_host)]
    assert epoch(loaders[0]) == epoch(loaders[1])
    assert len(loaders[0].errors) == 3
    assert loaders[0].errors == loaders[1].errors


def test_a_block_that_overflows_is_left_to_the_host(tmp_path):
    """Quantisers far above those that the file was made with give sums that libjpeg wraps."""
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    file = encode(noise, quality=100)
    start = file.index(b"\xff\xdb") + 5
    overflowing = file[:start] + b"\xff" * 64 + file[start + 64 :]
    for source in folder_and_pack(tmp_path, [overflowing, *[file] * CHECKED] * 2):
        assert assert_same_bytes(source, batch_size=1) == (2 * CHECKED, 2)
