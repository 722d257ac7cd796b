"""The command's way from its arguments to each source."""

import gzip

import pytest

import pyfastio as fio
from packs import fastio, put
from photos import encode, photo
from tars import write_tar

PHOTOS = {f"{n}.jpg": encode(photo(16 + n, 24, seed=n)) for n in range(3)}


def packed(tmp_path, *arguments):
    """The samples and classes of what `fastio pack` stores."""
    outcome = fastio("pack", *arguments, tmp_path / "out.fio", "--overwrite")
    assert (outcome.status, outcome.err) == (0, "")
    with fio.open(tmp_path / "out.fio") as source:
        return list(source), source.classes


def test_a_manifest_takes_a_root_new_names_and_classes(tmp_path):
    put(tmp_path / "far", PHOTOS)
    table = put(tmp_path / "lists", {"a.csv": b"file,kind\n2.jpg,dog\n0.jpg,cat\n"}) / "a.csv"
    flags = "--root", tmp_path / "far", "--rename", "image=file", "--rename", "label=kind"
    samples, classes = packed(tmp_path, table, *flags, "--classes", "ant, cat,dog")
    assert [(len(each["image"]), each["label"]) for each in samples] == [(18, 2), (16, 1)]
    assert classes == ["ant", "cat", "dog"]
    assert packed(tmp_path, table, *flags, "--classes", "sorted")[1] == ["cat", "dog"]
    assert "2 samples, all good" in fastio("verify", table, *flags).out


def test_compressed_tars_are_packed_with_their_options(tmp_path):
    files = {f"train/{name}": data for name, data in PHOTOS.items()} | {"val/9.jpg": b""}
    plain = write_tar(tmp_path / "a.tar", files)
    (tmp_path / "b.tar.gz").write_bytes(gzip.compress(plain.read_bytes()))
    samples, _ = packed(tmp_path, tmp_path / "b.tar.gz", "--root", "train", "--rename", "image=jpg")
    assert [len(sample["image"]) for sample in samples] == [16, 17, 18]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--root", "x"], 1, "fio.ImageFolder, which takes no --root"),
        (["--rename", "image"], 2, "must be NEW=OLD"),
        (["--rename", "a=b", "--rename", "a=c"], 1, "two fields called 'a'"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(tmp_path, flags, status, message):
    outcome = fastio("info", put(tmp_path, PHOTOS), *flags)
    assert outcome.status == status and message in outcome.err


def test_a_packed_file_takes_no_options(tmp_path):
    packed(tmp_path, put(tmp_path / "photos", PHOTOS))
    assert (
        "a packed file, which takes no --exif" in fastio("info", tmp_path / "out.fio", "--exif").err
    )
