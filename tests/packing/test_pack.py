"""pack: lossless unless asked, and whole or absent whatever happens."""

import errno
import io
import os
import subprocess
import sys

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import pyfastio as fio
from packs import comparable, fastio, put, read_all, tree, write
from photos import encode, photo, pillow_rgb
from pyfastio import fields as F
from spec_reader import SpecFile


def test_a_pack_reads_as_its_folder_and_packs_again_to_the_same_bytes(class_folder, tmp_path):
    report = fio.pack(class_folder, tmp_path / "a.fio")
    assert (report.samples, report.skipped) == (24, {})
    assert read_all(tmp_path / "a.fio") == read_all(class_folder)
    fio.pack(tmp_path / "a.fio", tmp_path / "b.fio")
    assert (tmp_path / "a.fio").read_bytes() == (tmp_path / "b.fio").read_bytes()


def test_a_python_dataset_has_its_kinds_inferred(tmp_path):
    samples = [
        {"image": photo(4, 3 + i), "n": i, "w": i / 2, "v": np.ones(i + 1, "int8"), "t": str(i)}
        | {"b": bytes(i), "j": {"k": [i]}}
        for i in range(200)
    ]
    fio.pack(samples, tmp_path / "a.fio")
    assert read_all(tmp_path / "a.fio") == [comparable(sample) for sample in samples]


@pytest.fixture
def dirty(tmp_path):
    jpeg = encode(photo(64, 64))
    files = {
        "a/0.jpg": b"",
        "a/1.jpg": jpeg,
        "a/2.jpg": jpeg[:-200],
        "b/3.jpg": jpeg,
        "b/4.png": b"?",
    }
    return put(tmp_path / "dirty", files)


def test_a_bad_sample_stops_the_packing(dirty, tmp_path):
    with pytest.raises(fio.DataError, match=r"sample 0 \(a/0\.jpg\).*empty"):
        fio.pack(dirty, tmp_path / "out" / "a.fio")
    assert tree(tmp_path / "out") == {}


def test_skipping_reports_what_it_left_out(dirty, tmp_path):
    with pytest.warns(UserWarning, match="leaves out 3"):
        report = fio.pack(dirty, tmp_path / "a.fio", on_error="skip")
    assert (report.samples, list(report.skipped)) == (2, [0, 2, 4])
    assert "a/2.jpg" in report.skipped[2]
    kept = [
        (sample["__name__"], sample["label"]) for sample in SpecFile(tmp_path / "a.fio").samples
    ]
    assert kept == [("a/1.jpg", 0), ("b/3.jpg", 1)]


class Reciprocals:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return {"x": 1 / index}


def test_skipping_covers_a_datasets_first_sample(tmp_path):
    with pytest.warns(UserWarning, match="sample 0 .*ZeroDivisionError"):
        fio.pack(Reciprocals(), tmp_path / "a.fio", on_error="skip")
    assert read_all(tmp_path / "a.fio") == [comparable({"x": 1.0}), comparable({"x": 0.5})]


def test_skipping_everything_is_an_error(tmp_path):
    with pytest.raises(fio.DataError, match="no sample .* could be packed"):
        fio.pack(put(tmp_path / "in", {"a.jpg": b""}), tmp_path / "a.fio", on_error="skip")
    assert os.listdir(tmp_path) == ["in"]


def test_max_side_shrinks_only_what_is_larger(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x112] = 6
    files = {
        "0.jpg": encode(photo(40, 30)),
        "1.png": encode(photo(60, 120), "PNG"),
        "2.jpg": encode(photo(80, 160) // 4 + 90, exif=exif),
        "3.png": encode(photo(1, 500), "PNG"),
    }
    fio.pack(put(tmp_path / "in", files), tmp_path / "a.fio", max_side=40)
    stored = [sample["image"] for sample in SpecFile(tmp_path / "a.fio").samples]
    assert stored[0] == files["0.jpg"]
    for index, name, size, tolerance in [(1, "1.png", (40, 20), 1), (2, "2.jpg", (20, 40), 4)]:
        upright = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(files[name])))
        expected = np.asarray(upright.resize(size, PIL.Image.Resampling.BILINEAR)).astype(int)
        assert stored[index][:3] == files[name][:3]
        assert np.abs(pillow_rgb(stored[index]) - expected).mean() <= tolerance
    with fio.open(tmp_path / "a.fio") as source:
        assert [source[i]["image"].shape[:2] for i in range(4)] == [
            (40, 30),
            (20, 40),
            (40, 20),
            (1, 40),
        ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_side": 8}, "out of step"),
        ({"max_side": 0}, "max_side"),
        ({"on_error": "x"}, "on_error"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, cause):
    source = fio.open([(photo(9, 9), [])], fields={"image": F.Image, "boxes": F.Boxes})
    with pytest.raises(fio.FastioError, match=cause):
        fio.pack(source, tmp_path / "a.fio", **options)
    assert os.listdir(tmp_path) == []


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    path = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)])
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fio.pack([{"x": 2}], path)
    with pytest.raises(fio.DataError):
        fio.pack([{"x": 2}, {"x": "bad"}], path, overwrite=True)
    assert read_all(path) == [{"x": 1}]
    fio.pack([{"x": 2}], path, overwrite=True)
    fio.pack(path, path, overwrite=True)
    assert (read_all(path), os.listdir(tmp_path)) == ([{"x": 2}], ["a.fio"])


def test_impossible_destinations_are_named(tmp_path):
    put(tmp_path, {"file": b""})
    with pytest.raises(fio.FastioError, match="is a folder"):
        fio.pack([1], tmp_path, overwrite=True)
    with pytest.raises(fio.FastioError, match=r"cannot write .*a\.fio"):
        fio.pack([1], tmp_path / "file" / "a.fio")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        with pytest.raises(fio.FastioError, match="a device or a pipe"):
            fio.pack([1], tmp_path / "pipe", overwrite=True)


def test_a_closed_file_can_be_replaced_and_deleted(tmp_path):
    path = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)] * 9)
    source, loader = fio.open(path), fio.Loader(path, 2)
    batch = next(iter(loader))
    source.close()
    loader.close()
    fio.pack([{"x": 2}], path, overwrite=True)
    assert read_all(path) == [{"x": 2}]
    path.unlink()
    assert (batch["x"].tolist(), os.listdir(tmp_path)) == ([1, 1], [])


@pytest.mark.parametrize(
    "name", ["with  spaces", "déjà vu", "猫の写真", os.path.join(*["long" * 15] * 5)], ids=len
)
def test_awkward_paths(tmp_path, name):
    # The test's own calls need the prefix on Windows; fastio is given the plain path.
    own = tmp_path if sys.platform != "win32" else type(tmp_path)(f"\\\\?\\{tmp_path}")
    jpeg, last = encode(photo(9, 9)), os.path.basename(name)
    put(own / name / "in", {f"{last}/{last}.jpg": jpeg})
    folder, packed = tmp_path / name / "in", tmp_path / name / f"{last}.fio"
    fio.pack(folder, packed)
    assert read_all(packed) == [comparable({"image": pillow_rgb(jpeg), "label": 0})]
    assert fastio("unpack", packed, tmp_path / name / "out").status == 0
    assert tree(own / name / "out") == tree(own / name / "in")


DYING_PACK = """
import os, sys
import pyfastio as fio

def die(*arguments):
    os.kill(os.getpid(), 9)

class Samples:
    def __len__(self):
        return 200
    def __getitem__(self, index):
        if index == 190 and sys.argv[2] == "writing":
            die()
        return {"x": bytes(100_000)}

if sys.argv[2] == "syncing":
    os.fsync = die
fio.pack(Samples(), sys.argv[1], overwrite=True)
"""


@pytest.mark.parametrize("moment", ["writing", "syncing"])
def test_a_killed_pack_leaves_the_older_file_and_nothing_else_that_opens(tmp_path, moment):
    path = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)])
    assert subprocess.run([sys.executable, "-c", DYING_PACK, path, moment]).returncode in (9, -9)
    assert read_all(path) == [{"x": 1}]
    (leftover,) = set(tmp_path.iterdir()) - {path}
    assert leftover.stat().st_size > 1 << 20
    with pytest.raises(fio.DataError, match="unfinished"):
        fio.open(leftover)


def test_a_disk_that_is_found_full_on_syncing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fio.FastioError, match=r"cannot write .*a\.fio: No space left"):
        fio.pack([{"x": 2}], path, overwrite=True)
    assert (read_all(path), os.listdir(tmp_path)) == ([{"x": 1}], ["a.fio"])


LIMITED_PACK = """
import os, resource, sys
import pyfastio as fio

samples, whole = [{"x": bytes(10_000)}] * 300, sys.argv[1] + ".whole"
fio.pack(samples, whole)
size = os.path.getsize(whole)
os.unlink(whole)
for room in (0, 100, 1 << 20, size - 5000, size - 1):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, size))
    try:
        fio.pack(samples, sys.argv[1], overwrite=True)
    except fio.FastioError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_room_that_runs_out_at_any_point(tmp_path):
    path = write(tmp_path / "a.fio", {"x": F.Int}, [(1,)])
    child = subprocess.run(
        [sys.executable, "-B", "-c", LIMITED_PACK, path],
        capture_output=True,
        text=True,
    )
    assert child.stdout.splitlines() == [f"cannot write {path}: File too large"] * 5, child.stderr
    assert (read_all(path), os.listdir(tmp_path)) == ([{"x": 1}], ["a.fio"])
