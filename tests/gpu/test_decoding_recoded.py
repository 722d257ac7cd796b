"""The kernels decode recoded packs, with the host's bytes and its verdicts on damage."""

import random

import numpy as np
import pytest
from decoding import (
    CHECKED,
    FALLBACK,
    assert_decodes_to,
    assert_same_bytes,
    assert_same_outcomes,
    contents,
    epoch,
    format_variants,
    on_gpu,
    on_host,
    planted,
    with_spoiled_rows,
)

import fastio_transforms as T
import pyfastio as fio
from faults import scramble
from jpegs import upright, write_folder
from places import GOLDEN
from recoded_reader import as_jpeg, read_recoded
from recoding import (
    RECODED,
    SAMPLINGS,
    encodings,
    every_pair_of_codes,
    grey_blocks,
    of_every_kind,
    payloads,
    recoded_pack,
    sampled,
)

pytestmark = [pytest.mark.usefixtures("cuda"), pytest.mark.filterwarnings(f"error:{FALLBACK}")]

STEPS = [T.RandomVerticalFlip(), T.RandomResizedCrop(32, scale=(0.01, 1)), T.RandomHorizontalFlip()]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The files, and their recoded pack."""
    files = of_every_kind()
    pack = recoded_pack(tmp_path_factory.mktemp("recoded"), files)
    assert set(encodings(pack)) == {RECODED}
    return files, pack


def test_whole_images_equal_pillow(mixed):
    files, pack = mixed
    assert assert_decodes_to(pack, map(upright, files)) == len(files)


def test_the_golden_file_equals_pillow():
    pack = GOLDEN / "recoded-v1.fio"
    files = [as_jpeg(read_recoded(payload)) for payload in payloads(pack)]
    assert assert_decodes_to(pack, map(upright, files)) == len(files)


def test_every_pair_of_codes_and_wide_quantisers_equal_pillow(tmp_path):
    noise = np.random.default_rng(0).integers(-1, 2, (3, 5, 64))
    files = [as_jpeg(every_pair_of_codes()), as_jpeg(grey_blocks(noise, quantiser=300))]
    assert encodings(pack := recoded_pack(tmp_path, files)) == [RECODED] * 2
    assert assert_decodes_to(pack, map(upright, files)) == 2


def test_a_crop_may_start_and_end_anywhere_in_a_group(tmp_path):
    files = [sampled(83, 83, sampling, quality=95) for sampling in SAMPLINGS]
    pack = recoded_pack(tmp_path, files)
    for start in range(67):
        expected = [upright(file)[start:, 66 - start :][:17, :17] for file in files]
        assert assert_decodes_to(pack, expected, [T.Crop(start, 66 - start, 17, 17)]) == len(files)


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 3}, {"processes": 2}], ids=str)
def test_a_pipeline_gives_the_hosts_bytes(mixed, options):
    files, pack = mixed
    steps = [*STEPS, T.Normalize(0.4, 0.2)]
    assert assert_same_bytes(pack, steps, shuffle=True, **options) == (len(files), 0)


def test_a_large_flat_image_has_room_for_its_offsets(tmp_path):
    """Each of its groups is no larger than its offset."""
    files = [as_jpeg(grey_blocks(np.zeros((128, 128, 64), np.int64)))]
    assert encodings(pack := recoded_pack(tmp_path, files)) == [RECODED]
    assert assert_same_bytes(pack, [T.Resize((24, 24))]) == (1, 0)


def set_of_both(folder, recode_first):
    """Each shard has ten images, and only one of the two is recoded."""
    files = [sampled(80, 90, SAMPLINGS[number % 5], number, quality=95) for number in range(10)]
    photos = write_folder(folder, files)
    for recode in (recode_first, not recode_first):
        fio.pack(photos, folder / "set", shard_size=len(files), append=True, recode=recode)
    return folder / "set"


def test_recoded_and_other_jpegs_share_a_batch(tmp_path):
    assert assert_same_bytes(set_of_both(tmp_path, True), STEPS, shuffle=True) == (20, 0)


@pytest.mark.parametrize(
    ("recode_first", "fault"),
    [
        (False, ("decode_groups.cu", "0x154", "0x150")),
        (True, ("bits.cuh", "magnitude - most :", "magnitude - most + 1 :")),
    ],
    ids=["groups", "segments"],
)
def test_each_decoding_kernel_is_checked_when_it_is_first_used(tmp_path, recode_first, fault):
    source = set_of_both(tmp_path, recode_first)
    with planted(*fault), on_gpu(source, STEPS, batch_size=2, threads=0) as loader:
        with pytest.warns(UserWarning, match="other pixels"):
            batches = [contents(batch) for batch in loader]
    assert loader.stats()["gpu_decoding"]["decoded_on_gpu"] == 10
    assert batches == epoch(on_host(source, STEPS, batch_size=2))


def spoiled_pack(folder, count, spoil):
    numbers = range(CHECKED + count)
    files = [sampled(64, 100, SAMPLINGS[n % 5], n, quality=97, comment=b"") for n in numbers]
    pack = recoded_pack(folder, files)
    assert set(encodings(pack)) == {RECODED}
    return with_spoiled_rows(pack, "image/", spoil)


@pytest.mark.parametrize("steps", [[], [T.RandomResizedCrop(24)]], ids=["whole", "cropped"])
def test_random_damage_under_valid_checksums_has_the_hosts_outcome(tmp_path, steps):
    rng, count = random.Random(len(steps)), 200
    pack = spoiled_pack(tmp_path, count, lambda data: scramble(data, rng))
    assert 0 < len(assert_same_outcomes(pack, steps)) < count


def test_a_block_that_overflows_is_left_to_the_host(tmp_path):
    """No writer makes one, but the host has its pixels for any quantisers."""

    def with_huge_quantisers(payload):
        count = 64 * payload[4] * payload[7]
        return payload[:16] + b"\xff" * count + payload[16 + count :]

    pack = spoiled_pack(tmp_path, 5, with_huge_quantisers)
    assert assert_same_bytes(pack, batch_size=1, threads=0) == (CHECKED, 5)


def with_first_codes(byte):
    """Changes how wide the first group's first values are, but not the size that the host reads."""

    def spoil(payload):
        image = read_recoded(payload)
        at = payload.index(image.after, payload.index(image.before)) + len(image.after) + 4
        return payload[:at] + bytes([byte]) + payload[at + 1 :]

    return spoil


@pytest.mark.parametrize("codes", [0x00, 0xFF], ids=["too narrow", "too wide"])
def test_damage_that_only_the_kernel_meets_is_named_or_replaced(tmp_path, codes):
    pack, steps = spoiled_pack(tmp_path, 3, with_first_codes(codes)), [T.Resize((20, 20))]
    errors = assert_same_outcomes(pack, steps)
    assert len(errors) == 3 and all("wrong size" in error for error in errors)
    order = [*range(CHECKED), *range(CHECKED), *range(CHECKED + 3), 0]
    options = {"batch_size": 2, "on_error": "replace", "max_errors": 3, "indices": order}
    loaders = [make(pack, steps, threads=1, **options) for make in (on_gpu, on_host)]
    assert epoch(loaders[0]) == epoch(loaders[1])
    assert loaders[0].errors == loaders[1].errors != []


@pytest.mark.parametrize(
    ("full", "brief", "size", "codes"),
    [(16, 0, 36, 0xFF), (16, 0, 4, 0), (31, 31, 97, 0), (0, 0, 0, 0)],
    ids=["values", "codes", "too many codes", "header"],
)
def test_a_last_group_that_claims_more_than_it_holds_is_not_overrun(
    tmp_path, full, brief, size, codes
):
    """Each image is one group, so whatever lies beyond it is outside the bytes that are sent."""
    file = as_jpeg(grey_blocks(np.zeros((2, 4, 64), np.int64)))
    header = (full << 12 | brief << 17 | size << 22).to_bytes(4, "little")
    group = header.ljust(size, bytes([codes]))
    pack = recoded_pack(tmp_path, [file] * (CHECKED + 1))
    pack = with_spoiled_rows(pack, "image/", lambda flat: flat[: -4 - 64] + group + bytes(64))
    [error] = assert_same_outcomes(pack, [])
    assert "wrong size" in error


def test_real_photos_give_the_hosts_bytes(real_data, tmp_path):
    fio.pack(real_data / "imagenet", pack := tmp_path / "photos.fio", recode=True)
    steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    by_gpu, by_host = assert_same_bytes(pack, steps, batch_size=32)
    assert by_gpu >= 0.99 * (by_gpu + by_host)


def test_every_variant_of_the_format_equals_pillow(real_data, tmp_path):
    files = format_variants(real_data)
    pack = recoded_pack(tmp_path, [file + bytes(4096) for file in files])
    assert assert_decodes_to(pack, map(upright, files)) >= encodings(pack).count(RECODED) >= 100
