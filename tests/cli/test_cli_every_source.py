"""Each subcommand on each source that is read where it lies. Every one has four samples."""

import numpy as np
import pytest
from PIL import Image

import hugging
import pyfastio as fio
from imitation_hub import ImitationHub
from labelled import write_voc, write_yolo
from packs import fastio, put
from photos import write_streets
from tars import write_shards

pytestmark = pytest.mark.usefixtures("transforms")


@pytest.fixture
def streets(tmp_path):
    write_streets(tmp_path / "streets")
    return tmp_path / "streets"


@pytest.fixture
def parquet(streets):
    import tables  # It skips the test without pyarrow.

    files = [path.read_bytes() for path in sorted(streets.glob("images/*.jpg"))]
    return tables.write(streets.parent / "data" / "train-0.parquet", tables.file_table(files))


def check_commands(folder, arguments, fields, shown=True):
    """Returns the first sample of the pack."""

    def run(command, *more):
        outcome = fastio(command, *arguments, *more)
        assert (outcome.status, outcome.err) == (0, ""), command
        return outcome.out

    description = run("info")
    assert all(f"{name}: " in description for name in fields)
    assert "4 samples, all good" in run("verify")
    assert "a second" in run("bench", "--seconds", 0, "--batch-size", 2, "--threads", 1)
    if shown:
        assert "drew 4 samples" in run("preview", "--augment", "-o", folder / "sheet.png")
    run("pack", folder / "out.fio")
    with fio.open(folder / "out.fio") as packed:
        assert (len(packed), set(packed.fields)) == (4, set(fields))
        return packed[0]


def is_file(pixels, path):
    with Image.open(path) as picture:
        return np.array_equal(pixels, picture)


def test_parquet(tmp_path, streets, parquet):
    first = check_commands(tmp_path, [parquet, "--rename", "image=file"], ["image", "label"])
    assert is_file(first["image"], streets / "images/0.jpg")


def test_the_hub(tmp_path, streets, parquet, monkeypatch):
    hugging.offline("huggingface_hub")
    with ImitationHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
        hub.push("me/streets", {"data/train-0.parquet": parquet.read_bytes(), "README.md": b"x"})
        first = check_commands(tmp_path, ["hf://datasets/me/streets"], ["file", "label"])
    assert is_file(first["file"], streets / "images/0.jpg")


def test_a_buckets_settings_are_fsspecs(tmp_path, s3, monkeypatch):
    # This is where fsspec puts what it finds in FSSPEC_S3.
    monkeypatch.setitem(pytest.importorskip("fsspec.config").conf, "s3", s3.options)
    write_shards(tmp_path / "shards", 2, 2)
    assert "4 samples, all good" in fastio("verify", s3.put(tmp_path / "shards") + "/*.tar").out


def test_tars_at_a_url(tmp_path, web):
    write_shards(tmp_path / "shards", 2, 2)
    pattern = web.put(tmp_path / "shards") + "/train-{000..001}.tar"
    flags = "--rename", "image=jpg", "--rename", "label=cls"
    first = check_commands(tmp_path, [pattern, *flags], ["image", "label", "json"])
    with fio.open(tmp_path / "shards") as local:
        assert np.array_equal(first["image"], local[0]["jpg"])


def test_an_array_at_a_url(tmp_path, web):
    np.save(tmp_path / "a.npy", np.arange(12).reshape(4, 3))
    first = check_commands(tmp_path, [web.put(tmp_path / "a.npy")], ["data"], shown=False)
    assert first["data"].tolist() == [0, 1, 2]


def test_a_manifest_whose_root_is_a_url(tmp_path, streets, web):
    table = put(tmp_path, {"a.csv": b"path,label\n3.jpg,7\n2.jpg,1\n1.jpg,1\n0.jpg,1\n"}) / "a.csv"
    flags = "--root", web.put(streets / "images"), "--rename", "image=path"
    first = check_commands(tmp_path, [web.put(table), *flags], ["image", "label"])
    assert is_file(first["image"], streets / "images/3.jpg") and first["label"] == 7


def test_a_glob(tmp_path, streets):
    first = check_commands(tmp_path, [streets / "images" / "*.jpg"], ["image"])
    assert is_file(first["image"], streets / "images/0.jpg")


def test_paired_files(tmp_path, streets):
    pairs = "--pair", f"mask={streets}/masks/*_mask.png", "--pair", f"text={streets}/images/*.txt"
    arguments = [streets / "images" / "*.jpg", *pairs]
    first = check_commands(tmp_path, arguments, ["image", "mask", "text"])
    assert is_file(first["mask"], streets / "masks/0_mask.png")
    (streets / "masks/2_mask.png").unlink()
    outcome = fastio("verify", *arguments)
    assert outcome.status == 1 and "2.jpg" in outcome.err
    assert "3 samples, all good" in fastio("verify", *arguments, "--unpaired", "skip").out


def test_a_folders_metadata(tmp_path, streets):
    first = check_commands(tmp_path, [streets / "images", "--metadata"], ["image", "text"])
    assert first["text"] == "street 0"


BOXES = ["image", "boxes", "labels", "image_id"]


@pytest.mark.parametrize(("task", "field"), [("segment", "masks"), ("pose", "keypoints")])
def test_yolo(tmp_path, task, field):
    pytest.importorskip("yaml")
    pytest.importorskip("pycocotools")
    path = write_yolo(tmp_path / "yolo", 4, task)
    first = check_commands(tmp_path, [path, "--split", "val", f"--{field}"], [*BOXES, field])
    assert np.array_equal(first[field], fio.Yolo(path, **{field: True})[0][field])


def test_voc(tmp_path):
    root = write_voc(tmp_path, 4)
    flags = "--format", "voc", "--split", "trainval", "--masks"
    first = check_commands(tmp_path, [root, *flags], [*BOXES, "masks", "mask"])
    assert is_file(first["mask"], root / "SegmentationClass/2008_000000.png")
    assert "need --annotations or --format" in fastio("info", root, "--split", "val").err
    assert "fio.Voc, which takes no --keypoints" in fastio("info", root, *flags, "--keypoints").err


def test_verify_lists_every_bad_label_file(tmp_path):
    write_yolo(tmp_path, 4).unlink()
    bad = sorted(tmp_path.glob("labels/*"))[:2]
    for path in bad:
        path.write_text("0 10 10 5 5")
    outcome = fastio("verify", tmp_path, "--format", "yolo")
    assert outcome.status == 1 and "2 bad of 4" in outcome.out
    assert all(f"{path}: line 1" in outcome.out for path in bad)
