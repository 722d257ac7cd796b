"""Recoded JPEGs: their pixels, their bytes, and what is left as it is."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from damaged_jpegs import segment
from jpegs import exif, images, upright, write_folder
from loading import run_python, snapshot
from packs import Table, fastio, forge, read_all
from photos import encode, photo, spoiled_jpeg
from pyfastio._native import simd_levels
from recoded_reader import as_jpeg, read_recoded
from recoding import (
    RECODED,
    encodings,
    every_pair_of_codes,
    grey_blocks,
    of_every_kind,
    payloads,
    recoded_pack,
    sampled,
)
from spec_reader import SpecFile, xxh3

GOLDEN = Path(__file__).parents[1] / "golden"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The files, their folder and their recoded pack."""
    files = of_every_kind()
    root = tmp_path_factory.mktemp("recoded")
    pack = recoded_pack(root, files)
    assert set(encodings(pack)) == {RECODED}
    return files, root / "photos", pack


def assert_pillows(pack, files):
    for image, file in zip(images(pack), files, strict=True):
        np.testing.assert_array_equal(image, upright(file))


def test_pixels_are_pillows(mixed):
    files, _, pack = mixed
    assert_pillows(pack, files)
    assert read_all(pack) == read_all(mixed[1])


@pytest.mark.parametrize("seed", range(6))
def test_crops_equal_those_of_the_files(mixed, seed):
    _, folder, pack = mixed
    steps = [T.RandomResizedCrop(24, scale=(0.01, 1)), T.RandomHorizontalFlip()]
    ours, theirs = (list(images(source, steps, seed=seed)) for source in (pack, folder))
    assert snapshot(ours) == snapshot(theirs)


@pytest.mark.parametrize("side", [8, 16, 32])
def test_approximate_pixels_are_those_of_an_indexed_file(tmp_path, side):
    files = [sampled(270, 300, kind, quality=90) for kind in ("4:4:4", "4:2:2", "4:2:0", "grey")]
    pack = recoded_pack(tmp_path, files)
    steps = [T.RandomResizedCrop(side, scale=(0.4, 1))]
    ours, theirs = (list(images(s, steps, approximate=True)) for s in (pack, tmp_path / "photos"))
    assert snapshot(ours) == snapshot(theirs) != snapshot(list(images(pack, steps)))


def test_a_reader_written_from_the_page_reads_them(mixed):
    files, _, pack = mixed
    for payload, file in list(zip(payloads(pack), files, strict=True))[::4]:
        np.testing.assert_array_equal(upright(as_jpeg(read_recoded(payload))), upright(file))


def test_the_golden_file_reads_and_is_written_again(tmp_path):
    golden = GOLDEN / "recoded-v1.fio"
    files = [as_jpeg(read_recoded(payload)) for payload in payloads(golden)]
    assert_pillows(golden, files)
    assert payloads(recoded_pack(tmp_path, files)) == payloads(golden)


def test_every_pair_of_codes_at_every_simd_level(tmp_path):
    image = every_pair_of_codes()
    pack = recoded_pack(tmp_path, [file := as_jpeg(image)])
    np.testing.assert_array_equal(read_recoded(payloads(pack)[0]).planes, image.planes)
    assert_pillows(pack, [file])
    code = "import sys, zlib, pyfastio; print(zlib.crc32(pyfastio.open(sys.argv[1])[0]['image']))"
    assert len({run_python(code, pack, FASTIO_SIMD=name) for name in simd_levels()}) == 1


def test_quantisers_are_those_of_each_components_first_scan(tmp_path):
    file = sampled(40, 50, "4:2:0", progressive=True)
    last_scan = file.rindex(b"\xff\xda")
    redefined = file[:last_scan] + segment(0xDB, bytes([0, *[9] * 64])) + file[last_scan:]
    plane = np.random.default_rng(0).integers(-1, 2, (3, 5, 64))
    files = [redefined, as_jpeg(grey_blocks(plane, quantiser=300))]
    assert encodings(pack := recoded_pack(tmp_path, files)) == [RECODED] * 2
    assert_pillows(pack, files)


def uncovered():
    progressive = sampled(40, 50, "4:2:0", progressive=True)
    Image.new("CMYK", (20, 20)).save(cmyk := io.BytesIO(), "JPEG")
    Image.fromarray(photo(20, 30)).save(
        several := io.BytesIO(), "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]
    )
    one_value = np.zeros((2, 2, 64), np.int64)
    one_value[1, 1, 8] = 1000
    return {
        "smoothed": progressive[: progressive.rindex(b"\xff\xda")] + b"\xff\xd9",
        "overflowing": as_jpeg(grey_blocks(one_value, quantiser=3)),
        "wrapping": as_jpeg(grey_blocks(one_value, quantiser=66)),
        "too bright": as_jpeg(grey_blocks(np.roll(one_value, -8) * 2)),
        "narrow": sampled(30, 4, "4:2:0"),
        "CMYK": cmyk.getvalue(),
        "4:1:1": (GOLDEN / "sampled-4x1.jpg").read_bytes(),
        "several pictures": several.getvalue(),
        "no end marker": sampled(40, 50, "4:2:0")[:-2],
        "flat": encode(np.zeros((900, 900, 3), np.uint8), progressive=True),
        "thumbnail": encode(photo(8, 8), optimize=True),
        "PNG": encode(photo(9, 9), "PNG"),
    }


@pytest.mark.parametrize("name", uncovered())
def test_a_pack_of_what_is_not_covered_is_an_ordinary_one(tmp_path, name):
    pack = recoded_pack(tmp_path, [uncovered()[name]])
    fio.pack(tmp_path / "photos", tmp_path / "plain.fio")
    assert pack.read_bytes() == (tmp_path / "plain.fio").read_bytes()


def test_unpacking_keeps_coefficients_and_metadata(mixed, tmp_path):
    plain = sampled(40, 50, "4:2:0", progressive=True, exif=exif(6), icc_profile=b"icc" * 300)
    early = b"".join(segment(0xE0 + n, b"app %d" % n) for n in range(16)) + segment(0xFE, b"early")
    late, last_scan = segment(0xFE, b"late"), plain.rindex(b"\xff\xda")
    rich = plain[:2] + early + plain[2:last_scan] + late + plain[last_scan:] + b"a trailer"
    files = [rich, *mixed[0][:40]]
    pack = recoded_pack(tmp_path, files)
    assert fastio("unpack", pack, tmp_path / "out").status == 0
    restored = [path.read_bytes() for path in sorted((tmp_path / "out").rglob("*.jpg"))]
    assert restored[0].startswith(rich[: rich.index(b"\xff\xdb")])
    assert restored[0].endswith(late + b"\xff\xd9a trailer")
    assert_pillows(pack, restored)
    fio.pack(tmp_path / "out", tmp_path / "again.fio", recode=True)
    assert payloads(tmp_path / "again.fio") == payloads(pack)


@pytest.mark.parametrize("spoil", [spoiled_jpeg, lambda file: file[:-300]])
@pytest.mark.parametrize("progressive", [False, True])
def test_damaged_files_are_refused_as_without_recoding(tmp_path, spoil, progressive):
    good = sampled(90, 90, "4:2:0", progressive=progressive)
    folder, causes = write_folder(tmp_path, [spoil(good)]), []
    for recode in (False, True):
        with pytest.raises(fio.DataError, match=r"0000\.jpg") as caught:
            fio.pack(folder, tmp_path / "out.fio", recode=recode)
        causes.append(str(caught.value))
    assert causes[0] == causes[1]


def forged(path, spec, payload, **cells):
    row = spec.rows[0] | {f"image/{name}": value for name, value in cells.items()}
    row["image/offset"], row["image/size"] = spec.table_offset, len(payload)
    row["image/checksum"] = xxh3(payload)
    extra = payload + bytes(-len(payload) % 16)
    return forge(path, spec, table=Table(spec.schema["columns"], [row]), extra=extra)


def test_forged_payloads_are_refused_by_name(tmp_path):
    spec = SpecFile(recoded_pack(tmp_path, [sampled(16, 32, "grey")]))
    good = spec.samples[0]["image"]
    group = 84 + sum(map(len, read_recoded(good)[-2:]))

    def changed(at, new):
        return good[:at] + new + good[at + len(new) :]

    huge = {"axis0": 9000, "axis1": 9000}
    for payload, cells, cause in [
        (good[:10], {}, "bad header"),
        (changed(4, b"\2"), {}, "bad header"),
        (good, {"axis1": 31}, "not 31x16 as recorded"),
        (good, huge, "not 9000x9000 as recorded"),
        (changed(0, (9000).to_bytes(2, "little") * 2), huge, "ends before"),
        (changed(8, b"\xff" * 4), {}, "ends before"),
        (changed(80, b"\xff" * 4), {}, "wrong size"),
        (changed(group + 3, bytes([good[group + 3] - 1])), {}, "wrong size"),
        (good[:-1], {}, "wrong size"),
    ]:
        path = forged(tmp_path / "forged.fio", spec, payload, **cells)
        with pytest.raises(fio.DataError, match=rf"0000\.jpg.*{cause}"):
            list(images(path))
        with pytest.raises(fio.DataError, match=rf"0000\.jpg.*{cause}"):
            fio.pack(path, tmp_path / "again.fio")


def test_the_limit_on_pixels_holds(mixed, tmp_path):
    fio.limits(pixels=100)
    with pytest.raises(fio.DataError, match="limit"):
        list(images(mixed[2]))
    with pytest.raises(fio.DataError, match="limit"):
        fio.pack(mixed[2], tmp_path / "again.fio")


def test_real_files_keep_their_pixels(real_data, tmp_path):
    paths = sorted((real_data / "imagenet").glob("*/*"))[::10]
    files = [path.read_bytes() for path in paths]
    pack = recoded_pack(tmp_path, files)
    assert encodings(pack).count(RECODED) > 0.9 * len(files)
    assert pack.stat().st_size < 1.3 * sum(map(len, files))
    for image, file in zip(images(pack), files, strict=True):
        np.testing.assert_array_equal(image, upright(file))
