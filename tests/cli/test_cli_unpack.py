"""`fastio unpack`: nothing is lost, and nothing outside the destination is touched."""

import json
import sys

import numpy as np
import pytest

import pyfastio as fio
from packs import (
    EVERY_KIND,
    every_kind_samples,
    fastio,
    forge_names,
    link,
    put,
    tree,
    write,
)
from photos import encode, photo
from pyfastio import fields as F
from spec_reader import SpecFile

FIRST, SECOND = encode(photo(8, 8)) + b"trailing", encode(photo(4, 4), "PNG")


@pytest.fixture
def packed(tmp_path):
    fio.pack(put(tmp_path / "in", {"cat/1.jpg": FIRST, "cat/2.png": SECOND}), tmp_path / "a.fio")
    return tmp_path / "a.fio"


@pytest.mark.parametrize(
    "files",
    [
        {"b/deep/er/é 猫.JPG": FIRST, "a/1.png": SECOND, "empty": None},
        {"1.jpg": FIRST, "2.png": SECOND},
    ],
    ids=["classes", "flat"],
)
def test_a_folder_comes_back_as_it_was(tmp_path, files):
    fio.pack(put(tmp_path / "in", files), tmp_path / "a.fio")
    assert fastio("unpack", tmp_path / "a.fio", tmp_path / "out").status == 0
    assert tree(tmp_path / "out") == tree(tmp_path / "in")


def test_any_other_pack_can_be_rebuilt_from_its_files(tmp_path):
    path, out = write(tmp_path / "a.fio", EVERY_KIND, every_kind_samples()), tmp_path / "out"
    assert fastio("unpack", path, out).status == 0
    assert sorted(tree(out / "image")) == ["0.jpg", "1.png", "2.npy"]
    declared = json.loads((out / "fields.json").read_bytes())["fields"]
    fields = {name: getattr(F, kind.pop("kind"))(**kind) for name, kind in declared.items()}
    samples = [json.loads(line) for line in (out / "samples.jsonl").read_bytes().splitlines()]
    for sample in samples:
        for name in set(sample) - {"label", "weight", "text", "meta"}:
            file = out / sample[name]
            sample[name] = np.load(file) if file.suffix == ".npy" else file.read_bytes()
    assert write(tmp_path / "b.fio", fields, samples).read_bytes() == path.read_bytes()
    assert "exists" in fastio("unpack", path, out).err


def test_a_file_in_the_way_stops_everything_unless_asked(packed, tmp_path):
    out = put(tmp_path / "out", {"cat/2.png": b"mine", "other": b"mine"})
    before, outcome = tree(out), fastio("unpack", packed, out)
    assert outcome.status == 1 and "2.png exists" in outcome.err and tree(out) == before
    assert fastio("unpack", packed, out, "--overwrite").status == 0
    assert tree(out) == {**tree(tmp_path / "in"), "other": b"mine"}


HOSTILE = ["../x", "cat/../../x", "{outside}/x", "cat//x", "cat/", "cat/.", "", "cat/a\0b"]
HOSTILE += ["cat/1.jpg", "cat/1.jpg/x", "cat/" + "x" * 300, "dog/x"]
HOSTILE_ON_WINDOWS = ["cat/..\\..\\x", "cat/C:x", "cat/1.jpg:stream", "cat/NUL", "cat/con.jpg"]
HOSTILE_ON_WINDOWS += ["cat/.. ", "cat/1.jpg.", "cat/1.JPG", "cat/a\nb"]


@pytest.mark.parametrize("name", HOSTILE + HOSTILE_ON_WINDOWS, ids=lambda name: ascii(name[:20]))
def test_hostile_names_stay_inside_and_lose_nothing(packed, tmp_path, name):
    outside = tmp_path / "outside"
    name = name.format(outside=outside)
    forge_names(packed, SpecFile(packed), ["cat/1.jpg", name])
    assert fastio("unpack", packed, outside / "out", "--overwrite").status == 0
    assert [path.name for path in outside.iterdir()] == ["out"]
    files = tree(outside / "out")
    assert FIRST in files.values() and SECOND in files.values()
    if name in HOSTILE_ON_WINDOWS and sys.platform == "linux":
        assert files[name] == SECOND
    elif name not in HOSTILE_ON_WINDOWS or sys.platform == "win32":
        assert json.loads(files["samples.jsonl"].splitlines()[1])["__name__"] == name


def test_hostile_class_and_field_names_stay_inside(packed, tmp_path):
    forge_names(packed, SpecFile(packed), ["cat/1", "cat/2"], classes=["cat", "../x"])
    fields = dict.fromkeys(["../x", "..", "samples.jsonl"], F.Bytes)
    write(tmp_path / "b.fio", fields, [(b"1", b"2", b"3")])
    for source in (packed, tmp_path / "b.fio"):
        assert fastio("unpack", source, tmp_path / "outside" / source.name).status == 0
    assert sorted(path.name for path in (tmp_path / "outside").iterdir()) == ["a.fio", "b.fio"]
    assert {b"1", b"2", b"3"} < set(tree(tmp_path / "outside" / "b.fio").values())


def test_links_in_the_destination_are_not_followed(packed, tmp_path):
    elsewhere = put(tmp_path / "elsewhere", {"precious": b"mine"})
    put(tmp_path, {"one": None, "two/cat": None})
    link(tmp_path / "one" / "cat", elsewhere)
    link(tmp_path / "two" / "cat" / "1.jpg", elsewhere / "precious")
    assert "is a link" in fastio("unpack", packed, tmp_path / "one", "--overwrite").err
    assert fastio("unpack", packed, tmp_path / "two", "--overwrite").status == 0
    assert tree(elsewhere) == {"precious": b"mine"}


def test_the_rest_of_a_damaged_pack_is_rescued(packed, tmp_path):
    packed.write_bytes(packed.read_bytes().replace(b"trailing", b"TRAILING"))
    outcome = fastio("unpack", packed, tmp_path / "out")
    assert outcome.status == 1 and "cat/1.jpg" in outcome.err
    assert tree(tmp_path / "out") == {"cat": None, "cat/2.png": SECOND}
