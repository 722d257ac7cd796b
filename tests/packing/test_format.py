"""What fastio writes follows docs/format.md, and what it once wrote still opens."""

import copy
import struct

import numpy as np
import pytest

import pyfastio as fio
from packs import (
    EVERY_KIND,
    Table,
    comparable,
    computed_values,
    every_kind_samples,
    fastio,
    forge,
    forged_ending,
    ramp,
    read_all,
    tree,
    write,
)
from photos import CLASSES, encode, photo, pillow_rgb
from places import GOLDEN
from spec_reader import SpecFile

# Written once, from every_kind_samples(jpeg_side=192, rows=11_000). It must never be written again.
GOLDEN_FILE = GOLDEN / "v1.fio"


def test_the_writer_follows_the_specification(tmp_path):
    samples = every_kind_samples(jpeg_side=192, rows=11_000)
    spec = SpecFile(write(tmp_path / "a.fio", EVERY_KIND, samples))
    expected = [{name: comparable(value) for name, value in s.items()} for s in samples]
    assert [comparable(sample) for sample in spec.samples] == expected
    assert [row["image/encoding"] for row in spec.rows] == [1, 2, 0]
    assert [row["image/axis1"] for row in spec.rows] == [192, 5, 2]
    assert [row["mask/encoding"] for row in spec.rows] == [0, 2, 0]
    assert spec.rows[0]["array/blocks.size"] == 8 * 5


def test_pack_follows_the_specification(class_folder, tmp_path):
    fio.pack(class_folder, tmp_path / "a.fio")
    spec = SpecFile(tmp_path / "a.fio")
    assert spec.schema["classes"] == list(CLASSES)
    files = {name: data for name, data in sorted(tree(class_folder).items()) if data}
    assert [(s["__name__"], s["image"]) for s in spec.samples] == list(files.items())
    assert [CLASSES[s["label"]] for s in spec.samples] == [name[:3] for name in files]


def test_a_row_holds_a_jpegs_stored_size_and_orientation(tmp_path):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    images = [(encode(photo(8, 16), format, exif=exif),) for format in ("JPEG", "PNG")]
    rows = SpecFile(write(tmp_path / "a.fio", {"i": fio.fields.Image}, images)).rows
    assert [(r["i/orientation"], r["i/axis0"], r["i/axis1"]) for r in rows] == [
        (6, 8, 16),
        (1, 16, 8),
    ]


def test_the_golden_file_opens_whole():
    spec = SpecFile(GOLDEN_FILE)
    assert spec.rows[0]["image/jpeg_index.size"] and spec.rows[0]["array/blocks.size"]
    images = [
        pillow_rgb(spec.samples[0]["image"]),
        ramp((4, 5, 3), "uint8"),
        ramp((3, 2, 3), "uint8"),
    ]
    values = [computed_values(0, rows=11_000), computed_values(1), computed_values(2)]
    expected = [{**v, "image": image} for v, image in zip(values, images, strict=True)]
    assert read_all(GOLDEN_FILE) == [comparable(sample) for sample in expected]
    with fio.open(GOLDEN_FILE) as source:
        assert source.fields == EVERY_KIND
    assert fastio("verify", GOLDEN_FILE).status == 0


def test_the_golden_files_jpeg_index_still_gives_the_right_crops():
    import fastio_transforms as T

    whole = pillow_rgb(SpecFile(GOLDEN_FILE).samples[0]["image"])
    for top, left in [(0, 0), (70, 90), (150, 140)]:
        pipeline = [T.Crop(top, left, 40, 50)]
        with fio.Loader(GOLDEN_FILE, 1, pipeline=pipeline, fields="image", indices=[0]) as loader:
            assert np.array_equal(
                loader.peek()["image"][0], whole[top : top + 40, left : left + 50]
            )


def test_unknown_columns_side_data_and_keys_are_skipped(tmp_path):
    spec = SpecFile(GOLDEN_FILE)
    side = [["text/new.offset", "<i8"], ["text/new.size", "<i8"], ["text/new.checksum", "<u8"]]
    columns = [["new", "<f8"], *spec.schema["columns"], *side]
    empty = spec.rows[1]["image/jpeg_index.checksum"]
    cells = {"new": 1.5, "text/new.offset": 16, "text/new.size": 0, "text/new.checksum": empty}
    table = Table(columns, [{**row, **cells} for row in spec.rows])
    schema = {**spec.schema, "columns": columns, "new": {}}
    path = forge(tmp_path / "a.fio", spec, schema=schema, table=table)
    assert read_all(path) == read_all(GOLDEN_FILE)
    assert fastio("verify", path).status == 0


def test_side_data_is_optional(tmp_path):
    spec = SpecFile(GOLDEN_FILE)
    columns = [column for column in spec.schema["columns"] if "." not in column[0]]
    schema = {**spec.schema, "columns": columns}
    path = forge(tmp_path / "a.fio", spec, schema=schema, table=Table(columns, spec.rows))
    assert read_all(path) == read_all(GOLDEN_FILE)
    assert "JPEG, libjpeg-turbo: 1 " in fastio("info", path).out


@pytest.mark.parametrize(("version", "features"), [(2, 0), (1, 1 << 31)])
def test_a_later_format_asks_for_an_upgrade(tmp_path, version, features):
    spec = SpecFile(GOLDEN_FILE)
    header = spec.data[:8] + struct.pack("<II", version, features)
    with pytest.raises(fio.DataError, match="upgrade fastio"):
        fio.open(forge(tmp_path / "a.fio", spec, header=header))


def test_samples_past_4_gib(tmp_path):
    path = tmp_path / "sparse.fio"
    with open(path, "wb") as file:
        file.seek(1 << 24)
        file.write(b"x")
    if getattr(path.stat(), "st_blocks", 1 << 15) >= 1 << 15:
        pytest.skip("needs sparse files")
    spec, hole = SpecFile(GOLDEN_FILE), 5 << 30
    rows = copy.deepcopy(spec.rows)
    for row in rows:
        row.update({name: value + hole for name, value in row.items() if name.endswith("offset")})
    table = Table(spec.schema["columns"], rows)
    with open(path, "wb") as file:
        file.write(spec.data[:16])
        file.seek(hole + 16)
        file.write(spec.data[16 : spec.table_offset])
        file.write(forged_ending(spec.data[:16], file.tell(), spec.schema, table))
    assert read_all(path) == read_all(GOLDEN_FILE)
    assert "5.4 GB" in fastio("info", path).out
    path.unlink()
