"""Large manifests: the memory that they take, and the sidecar, which must change nothing."""

import json
import os
import shutil
import subprocess
import sys
import unicodedata
import warnings

import numpy as np
import pytest

import pyfastio as fio
from loading import run_python, snapshot
from packs import put, ramp, wav
from pyfastio import fields as F
from pyfastio._sources.manifest import parsing
from tars import jpeg

FILES = {"img/a.jpg": jpeg(0), "img/b.jpg": jpeg(1), "img/é.jpg": jpeg(2)}
ROWS = ["img/a.jpg;cat;0,5;x", "img\\b.jpg;Cat;;y", "./img/é.jpg;dog;2;z", "Total;;2,5;"]
TABLE = "\n".join(["path;label;weight;note", *ROWS])
NFD = unicodedata.normalize("NFD", "é")


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch):
    for variable in ("FASTIO_SIDECAR_DIR", "FASTIO_TAR_INDEX_DIR"):
        monkeypatch.delenv(variable, raising=False)


def outcome(path, **options):
    """All that a user can see of a manifest."""
    with warnings.catch_warnings(record=True, action="always") as given:
        try:
            source = fio.Manifest(path, **options)
        except fio.DataError as error:
            return {"error": str(error)}
    assert all(warning.filename == __file__ for warning in given)
    samples = []
    for index in range(len(source)):
        try:
            samples.append(snapshot(source[index]))
        except fio.DataError as error:
            samples.append(str(error))
    with fio.Loader(source, 1, threads=0, indices=[int(isinstance(samples[0], str))]) as loader:
        first, state = snapshot(loader.peek()), loader.state_dict()
    seen = {"fields": source.fields, "classes": source.classes, "samples": samples}
    return seen | {"batch": first, "state": state, "warnings": [str(w.message) for w in given]}


class Folder:
    """A small manifest, opened both without a sidecar and as if it were large."""

    def __init__(self, root, monkeypatch):
        self.root, self.path, self._patch, self.parses = root, root / "m.txt", monkeypatch, 0
        real = parsing._parse

        def counted(*arguments):
            self.parses += 1
            return real(*arguments)

        monkeypatch.setattr(parsing, "_parse", counted)

    def check(self, *, parses, **options):
        expected, self.parses = outcome(self.path, **options), 0
        with self._patch.context() as patch:
            patch.setattr(parsing, "_SIDECAR_FROM_BYTES", 0)
            assert outcome(self.path, **options) == expected
        assert self.parses == parses
        return expected

    def sidecars(self):
        return sorted(self.root.glob(".fastio/*.sidecar"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return Folder(put(tmp_path / "data", FILES | {"m.txt": TABLE.encode("cp1252")}), monkeypatch)


def test_a_fresh_a_stale_and_a_damaged_sidecar_change_nothing(folder):
    first = folder.check(parses=1)
    assert len(first["warnings"]) == 4
    folder.check(parses=0)
    folder.path.write_bytes(TABLE.replace("dog", "cow").encode("cp1252"))
    assert folder.check(parses=1)["state"] != first["state"]
    (sidecar,) = folder.sidecars()
    intact = sidecar.read_bytes()
    for damaged in (
        b"",
        intact[:-1],
        intact.replace(b"cow", b"owl"),
        intact.replace(b"Text", b"Json"),
    ):
        sidecar.write_bytes(damaged)
        folder.check(parses=1)
    folder.check(parses=0)


def test_json_has_a_sidecar_too(folder):
    rows = [
        {"path": name, "label": 1, "more": [n], "text": "\0\udce9"[:n]}
        for n, name in enumerate(FILES)
    ]
    rows += [{"path": "a\0.jpg", "label": None, "rare": 1}, {"path": 5, "label": 2, "text": "x"}]
    folder.path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    for options in ({}, {"classes": "sorted"}):
        samples = folder.check(parses=1, **options)["samples"]
        assert samples[3].endswith("is not a path") and samples[4].endswith("names no file")
        folder.check(parses=0, **options)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            {"fields": {"path": F.Image, "note": F.Text}},
            {"fields": {"note": F.Text, "path": F.Image}},
        ),
        ({"fields": {"path": F.Image}}, {"fields": {"path": F.Bytes}}),
        ({"fields": {"path": F.Image}}, {"fields": {"path": F.Image(channels=1)}}),
        ({}, {"rename": {"label": "note"}}),
        ({}, {"classes": "sorted"}),
        ({"classes": ["cat", "Cat", "dog"]}, {"classes": ["dog", "Cat", "cat"]}),
        ({}, {"exif": False}),
        ({}, {"header": False}),
        ({}, {"delimiter": "\t"}),
        ({}, {"decimal": "."}),
        ({}, {"encoding": "cp1250"}),
    ],
    ids=range(11),
)
def test_each_option_keeps_its_effect(folder, one, other):
    folder.path.write_bytes(TABLE.replace("0,5", "1,500").encode("cp1252"))
    one, other = {"decimal": ","} | one, {"decimal": ","} | other
    assert folder.check(parses=1, **one) != folder.check(parses=1, **other)
    folder.check(parses=0, **one)
    folder.check(parses=0, **other)


def test_it_follows_the_root(folder, tmp_path):
    first = folder.check(parses=1)
    other = put(tmp_path / "other", FILES | {"img/a.jpg": jpeg(3)})
    assert folder.check(parses=0, root=other)["batch"] != first["batch"]
    assert "pass root=" in folder.check(parses=1, root=tmp_path)["error"]


def test_a_column_of_names_becomes_files_when_they_arrive(folder):
    folder.path.write_text("path,copy\nimg/a.jpg,new/a.jpg\n", encoding="utf-8")
    assert folder.check(parses=1)["fields"]["copy"] == F.Text()
    shutil.copytree(folder.root / "img", folder.root / "new")
    assert folder.check(parses=1)["fields"]["copy"] == F.Image()
    shutil.rmtree(folder.root / "new")
    assert folder.check(parses=1)["fields"]["copy"] == F.Text()


def test_a_line_becomes_one_path_when_that_file_arrives(folder):
    folder.path.write_text("3 img/a.jpg\n", encoding="utf-8")
    assert list(folder.check(parses=1)["fields"]) == ["label", "image"]
    put(folder.root, {"3 img/a.jpg": jpeg(0)})
    assert list(folder.check(parses=1)["fields"]) == ["image"]


def test_accents_are_looked_up_at_every_opening(folder):
    first = folder.check(parses=1)
    (folder.root / "img/é.jpg").unlink()
    put(folder.root, {f"img/{NFD}.jpg": FILES["img/é.jpg"]})
    assert folder.check(parses=0)["samples"] == first["samples"]


@pytest.mark.skipif(sys.platform == "win32", reason="no name holds a backslash there")
def test_a_file_with_a_backslash_in_its_name_may_arrive(folder):
    folder.path.write_text("path\nimg/a.jpg\nimg\\a.jpg\nimg\\b.jpg\n", encoding="utf-8")
    a, again, b = folder.check(parses=1)["samples"]
    assert again == a != b
    put(folder.root, {"img\\a.jpg": FILES["img/b.jpg"]})
    assert folder.check(parses=1)["samples"] == [a, b, b]
    put(folder.root, {"img\\b.jpg": FILES["img/a.jpg"]})
    assert folder.check(parses=0)["samples"] == [a, b, a]


def test_a_first_sample_settles_its_field_at_every_opening(folder):
    folder.path.write_text("audio,x\ns.wav,x.npy\n", encoding="utf-8")
    for parses, rate, dtype in [(1, 8000, "int16"), (0, 16000, "float32")]:
        np.save(
            put(folder.root, {"s.wav": wav(ramp((40,), "int16"), rate)}) / "x.npy",
            ramp((2,), dtype),
        )
        fields = folder.check(parses=parses)["fields"]
        assert (fields["audio"].sample_rate, fields["x"].dtype) == (rate, dtype)


def test_a_lower_limit_on_nesting_holds_for_a_sidecar(folder, monkeypatch):
    folder.path.write_text('{"a": [[[1]]]}', encoding="utf-8")
    folder.check(parses=1)
    monkeypatch.setenv("FASTIO_MAX_NESTING", "2")
    assert "over the limit" in folder.check(parses=1)["error"]


def write_rows(path, count, row):
    put(path.parent, {"train/n0000/image_000000000.jpg": jpeg(0)})
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(
            row(f"train/n{n % 1000:04}/image_{n:09}.jpg", n) + "\n" for n in range(count)
        )
    return path


OPENING = """
import sys
import pyfastio as fio
from pyfastio._sources.manifest import parsing

real = parsing._parse
parsing._parse = lambda *arguments: print("parsed") or real(*arguments)
print("ready", flush=True)
sys.stdin.read()
source = fio.Manifest(sys.argv[1])
print(len(source), fio.Loader(source, 1, fields=["label"]).state_dict()["dataset"]["rows"])
"""


def test_ranks_that_open_it_at_once_parse_it_once(tmp_path):
    path = write_rows(tmp_path / "m.csv", 130_000, lambda name, n: f"{name},{n % 1000}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", OPENING, path]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    ranks = [subprocess.Popen(command, env=variables, **pipes) for _ in range(3)]
    assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * 3
    for rank in ranks:
        rank.stdin.close()
    lines = []
    for rank in ranks:
        with rank:
            lines += rank.stdout.read().splitlines()
    *results, last = sorted(lines)
    assert last == "parsed" and results == [results[0]] * 3 and results[0].startswith("130000 ")


def test_a_small_manifest_leaves_nothing_beside_it(tmp_path):
    fio.Manifest(write_rows(tmp_path / "m.csv", 1000, lambda name, n: f"{name},{n % 10}"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.csv", "train"]


PEAKS = """
import re, sys
from pathlib import Path
import pyfastio as fio

for path in sys.argv[2:]:
    fio.Manifest(path, classes=sys.argv[1] or None)
    print(int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("row", "classes"),
    [
        (lambda name, n: f"{name},{n % 1000}", ""),
        (lambda name, n: f'{name},kind {n % 1000},"Photo {n}, 😀"', "sorted"),
        (lambda name, n: json.dumps({"path": name, "label": n / 7, "text": f"Photo {n}"}), ""),
    ],
    ids=["numbers", "names and captions", "JSON"],
)
def test_memory_grows_by_under_four_bytes_for_each_of_the_file(tmp_path, row, classes):
    small, large = (write_rows(tmp_path / f"{n}.txt", n, row) for n in (120_000, 360_000))
    # Free-threaded Python's allocator would keep freed pages for a time, and the peak would vary.
    peaks = run_python(PEAKS, classes, small, large, MIMALLOC_PURGE_DELAY="0")
    before, after = map(int, peaks.split())
    assert 0 < after - before < 4 * (large.stat().st_size - small.stat().st_size)
