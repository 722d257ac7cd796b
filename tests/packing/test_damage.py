"""A damaged or hostile .fio file gives the right data or a DataError, and `verify` notices."""

import copy
import os
import random

import pytest

import pyfastio as fio
from packs import (
    EVERY_KIND,
    Table,
    comparable,
    every_kind_samples,
    fastio,
    forge,
    read_all,
    rewrite,
    write,
)
from photos import encode, photo
from spec_reader import SpecFile
from systems import SPARSENESS, UNDER_WINE


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return write(tmp_path_factory.mktemp("kinds") / "a.fio", EVERY_KIND, every_kind_samples())


@pytest.fixture(scope="module")
def side_data(tmp_path_factory):
    path = tmp_path_factory.mktemp("side_data") / "a.fio"
    return write(path, EVERY_KIND, every_kind_samples(jpeg_side=192, rows=11_000))


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    root = tmp_path_factory.mktemp("named")
    (root / "in" / "cat").mkdir(parents=True)
    (root / "in" / "cat" / "a.png").write_bytes(encode(photo(2, 2), "PNG"))
    fio.pack(root / "in", root / "a.fio")
    return root / "a.fio"


def flipped(data, offset, bit):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


def readable_samples(path):
    """By id, leaving out those that raise a DataError which names the file and the sample."""
    samples = {}
    try:
        source = fio.open(path)
    except fio.DataError as error:
        assert path.name in str(error)
        return samples
    with source:
        for index in range(len(source)):
            try:
                samples[index] = comparable(source[index])
            except fio.DataError as error:
                assert path.name in str(error) and f"sample {index} " in str(error)
    return samples


def check_damage(path, data, truth):
    rewrite(path, data)
    assert all(sample == truth[index] for index, sample in readable_samples(path).items())
    assert fastio("verify", path).status == 1


def test_a_flip_in_any_byte_of_a_packed_folder(named, tmp_path):
    data, truth = named.read_bytes(), read_all(named)
    for offset in range(0, len(data), 7 if UNDER_WINE else 1):
        check_damage(tmp_path / "b.fio", flipped(data, offset, offset % 8), truth)


def test_flips_in_every_part_and_padding_of_every_kind(side_data, tmp_path):
    spec, truth, rng = SpecFile(side_data), read_all(side_data), random.Random(0)
    offsets = {rng.randrange(spec.table_offset, len(spec.data)) for _ in range(40)}
    for row in spec.rows:
        for prefix in (name[:-4] for name in row if name.endswith("size") and row[name]):
            start, size = row[prefix + "offset"], row[prefix + "size"]
            offsets |= {start, start + size - 1, start + size + -size % 16 - 1}
    for offset in sorted(offsets)[::SPARSENESS]:
        check_damage(tmp_path / "b.fio", flipped(spec.data, offset, rng.randrange(8)), truth)


def test_a_cut_or_lengthened_file_does_not_open(named, tmp_path):
    data, path = named.read_bytes(), tmp_path / "b.fio"
    variants = [data[:size] for size in range(0, len(data), SPARSENESS)]
    variants += [data[:at] + data[at + 1 :] for at in range(0, len(data), 7)]
    for variant in [*variants, data + b"\0", data + data]:
        rewrite(path, variant)
        with pytest.raises(fio.DataError, match=r"b\.fio"):
            fio.open(path)


def test_swapped_rows_are_noticed(kinds, tmp_path):
    spec = SpecFile(kinds)
    start = spec.table_offset
    size = (spec.data.index(b'{"fields"', start) - start) // 3
    first, second = spec.data[start : start + size], spec.data[start + size : start + 2 * size]
    path = tmp_path / "b.fio"
    path.write_bytes(spec.data.replace(first + second, second + first))
    assert list(readable_samples(path)) == [2]


def test_verify_notices_bytes_that_belong_to_no_sample(kinds, tmp_path):
    assert fastio("verify", forge(tmp_path / "b.fio", SpecFile(kinds))).status == 0
    assert fastio("verify", forge(tmp_path / "b.fio", SpecFile(kinds), extra=bytes(16))).status == 1


def survive(path):
    """Nothing but a DataError may come of any way of reading it."""
    readable_samples(path)
    try:
        with fio.open(path) as source:
            ragged = [name for name in ("image", "mask", "array") if name in source.fields]
            with fio.Loader(source, 3, ragged=ragged, threads=0) as loader:
                list(loader)
    except fio.DataError:
        pass
    for command in ("verify", "info"):
        outcome = fastio(command, path)
        assert outcome.status in (0, 1) and "MemoryError" not in outcome.err


EXTREMES = {
    "<i8": [-1, 0, 1 << 40, 2**63 - 1, -(2**63)],
    "<i4": [-1, 0, 1, 1 << 20, 2**31 - 1],
    "|u1": [0, 1, 2, 9, 255],
}


@pytest.mark.parametrize("index", range(3))
def test_hostile_rows_under_valid_checksums(kinds, tmp_path, index):
    spec = SpecFile(kinds)
    columns = spec.schema["columns"]
    changes = [
        {name: value} for name, code in columns for value in EXTREMES.get(code, [])[index % 2 :: 2]
    ]
    changes += [{"image/axis0": n, "image/axis1": n} for n in (-4, 1 << 20, 2**31 - 1)]
    changes += [{"mask/axis0": 0, "mask/axis1": 2**63 - 1, "mask/size": 0}]
    empty = spec.rows[0]["blob/checksum"]
    changes += [
        {**changes[-1], "mask/checksum": empty, "mask/axis1": n} for n in (2**63 - 1, 1 << 40)
    ]
    for change in changes[index % SPARSENESS :: SPARSENESS]:
        rows = copy.deepcopy(spec.rows)
        rows[index].update(change)
        survive(forge(tmp_path / "b.fio", spec, table=Table(columns, rows)))


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("image", {"kind": "os.system"}),
        ("image", {"kind": ["Image"]}),
        ("image", {"channels": 0}),
        ("image", {"channels": 2**70}),
        ("image", {"layout": "CHW"}),
        ("image", {"unknown": 1}),
        ("image", {"name": "mask"}),
        ("image", {"name": 5}),
        ("image", {"name": "__name__"}),
        ("image", {"name": "elsewhere"}),
        ("array", {"dtype": "object"}),
        ("array", {"dtype": "f4,f4"}),
        ("array", {"dtype": None}),
        ("array", {"shape": None}),
        ("array", {"shape": [None, -3]}),
        ("array", {"shape": [None, 2**70]}),
        ("array", {"shape": [None, 3] + [1] * 100}),
        ("audio", {"channels": 2**70}),
        ("labels", {"per": "text"}),
        ("labels", {"per": ["boxes"]}),
        ("label", {"kind": "Float"}),
    ],
)
def test_a_hostile_field_is_refused_on_opening(kinds, tmp_path, field, change):
    spec = SpecFile(kinds)
    spec.schema["fields"][list(EVERY_KIND).index(field)].update(change)
    with pytest.raises(fio.DataError, match=r"b\.fio: its schema is invalid"):
        fio.open(forge(tmp_path / "b.fio", spec))


@pytest.mark.parametrize("channels", [2, 5, 2**31])
def test_bands_that_the_images_lack_are_refused_on_reading(kinds, tmp_path, channels):
    spec = SpecFile(kinds)
    spec.schema["fields"][list(EVERY_KIND).index("image")]["channels"] = channels
    with fio.open(forge(tmp_path / "b.fio", spec)) as source:
        for index in range(len(source)):
            with pytest.raises(fio.DataError, match=r"b\.fio"):
                source[index]
            with pytest.raises(fio.DataError, match=r"b\.fio"):
                fio.Loader(source, 1, indices=[index], fields="image", threads=1).peek()


@pytest.mark.parametrize(
    "change",
    [
        b"",
        b"[]",
        b"\xff\xfe\xfd",
        pytest.param(b"[" * 100_000, id="deep"),
        {"fields": []},
        {"fields": [None]},
        {"columns": [["x", "|O"]]},
        {"columns": 1},
        {"classes": "abc"},
        {"classes": [1]},
    ],
)
def test_a_hostile_schema_is_refused_on_opening(kinds, tmp_path, change):
    spec = SpecFile(kinds)
    schema = change if isinstance(change, bytes) else {**spec.schema, **change}
    with pytest.raises(fio.DataError, match=r"b\.fio: its schema is invalid"):
        fio.open(forge(tmp_path / "b.fio", spec, schema=schema))


@pytest.mark.parametrize("count", [0, 4, 2**63, 2**64 - 1])
def test_a_false_sample_count_is_refused_on_opening(kinds, tmp_path, count):
    with pytest.raises(fio.DataError, match=r"b\.fio"):
        fio.open(forge(tmp_path / "b.fio", SpecFile(kinds), count=count))


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("fault", ["truncated", "overwritten"])
def test_a_file_that_changes_mid_epoch(tmp_path, threads, fault):
    def blobs(tag):
        return [(b"%s%d" % (tag, index),) for index in range(1000, 1500)]

    path = write(tmp_path / "a.fio", {"x": fio.fields.Bytes}, blobs(b"old"))
    other = write(tmp_path / "b.fio", {"x": fio.fields.Bytes}, blobs(b"new")).read_bytes()
    with fio.Loader(path, 2, threads=threads) as loader:
        batches = iter(loader)
        seen = next(batches)["x"]
        if fault == "truncated":
            os.truncate(path, 100)
        else:
            with open(path, "r+b") as file:
                file.write(other)
        with pytest.raises(fio.DataError, match=r"sample \d+ of .*a\.fio"):
            for batch in batches:
                seen += batch["x"]
    assert seen == [blob for (blob,) in blobs(b"old")][: len(seen)]
