"""`fio.open` and the command, given what a new user gives them."""

import json

import numpy as np
import pytest
from PIL import Image

import pyfastio as fio
from packs import fastio, put
from photos import encode, photo, pillow_rgb
from pyfastio import fields as F
from scenes import save, write_scenes
from tars import jpeg, write_shards, write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_list_of_tars_is_their_samples(tmp_path):
    shards = write_shards(tmp_path, shards=2, each=2)
    assert [sample["cls"] for sample in fio.open(shards[::-1])] == [14, 21, 0, 7]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("a.zip", "Extract the archive"),
        ("a.JPG", "give their folder"),
        ("a.h5", "Python dataset"),
        ("a.xlsx", "as CSV"),
        ("*.csv", "matches no tars"),
        ("test-*", "matches no tars"),
    ],
)
def test_what_no_source_reads_gets_advice(tmp_path, name, advice):
    put(tmp_path, {name.replace("*", "a"): b"something else" * 50})
    with pytest.raises(fio.DataError, match=advice):
        fio.open(tmp_path / name)


def test_a_dict_of_patterns_is_sent_to_files(tmp_path):
    with pytest.raises(ValueError, match=r"give it to fio\.Files"):
        fio.open({"image": "images", "mask": tmp_path / "masks"})
    assert len(fio.open({0: "a", 1: "b"})) == 2


def test_an_empty_path_is_not_the_current_folder(class_folder, monkeypatch):
    monkeypatch.chdir(class_folder)
    with pytest.raises(ValueError, match="path is empty"):
        fio.open("")


def test_a_folder_can_be_declared_grey_or_16_bit(tmp_path):
    pixels = np.arange(0, 60_000, 1000, dtype="uint16").reshape(6, 10, 1)
    put(tmp_path, {"a/0.png": encode(pixels, "PNG")})
    for dtype, expected in {"uint16": pixels, "uint8": pixels >> 8}.items():
        source = fio.open(tmp_path, fields={"image": F.Image(channels=1, dtype=dtype)})
        batch = fio.Loader(source, 1).peek()
        assert (batch["image"].dtype, batch["label"].tolist()) == (dtype, [0])
        assert batch["image"][0].tolist() == source[0]["image"].tolist() == expected.tolist()
    with pytest.raises(ValueError, match="only declare 'image'"):
        fio.open(tmp_path, fields={"label": F.Text})


def test_a_folder_of_splits_is_not_taken_for_classes_in_silence(tmp_path):
    put(tmp_path, {"train/cat/0.jpg": jpeg(0), "val/cat/0.jpg": jpeg(1)})
    with pytest.warns(UserWarning, match=r"its classes are \['train', 'val'\]"):
        fio.open(tmp_path)
    assert len(fio.ImageFolder(tmp_path, classes=["train", "val"])) == 2


def test_exif_false_holds_for_declared_images(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encode(photo(8, 16), exif=exif)
    put(tmp_path, {"0.jpg": data, "m.csv": b"jpg\n0.jpg\n"})
    tar = write_tar(tmp_path / "a.tar", {"0.jpg": data})
    for kind, path in [(fio.TarShards, tar), (fio.Manifest, tmp_path / "m.csv")]:
        assert kind(path, fields={"jpg": F.Image})[0]["jpg"].shape == (16, 8, 3)
        stored = kind(path, fields={"jpg": F.Image}, exif=False)[0]["jpg"]
        assert np.array_equal(stored, pillow_rgb(data))


def test_pack_does_not_replace_a_shard_that_the_shell_made_its_destination(tmp_path):
    first, second = write_shards(tmp_path, shards=2)
    before = second.read_bytes()
    outcome = fastio("pack", first, second, "--overwrite")
    assert (outcome.status, second.read_bytes()) == (1, before)
    assert "the extension .fio" in outcome.err


def test_options_cannot_be_abbreviated(class_folder, tmp_path):
    assert fastio("pack", class_folder, tmp_path / "a.fio", "--over").status == 2


def test_every_command_takes_coco_and_its_masks_unpack_as_arrays(tmp_path, transforms):
    pytest.importorskip("pycocotools")
    annotations = save(write_scenes(tmp_path, 3), tmp_path / "a.json")
    coco = [tmp_path / "images", "--annotations", annotations, "--masks"]
    assert "masks: Mask(per='boxes')" in fastio("info", *coco).out
    assert fastio("bench", *coco, "--seconds", 0.01).status == 0
    assert fastio("unpack", *coco, tmp_path / "out").status == 0
    lines = (tmp_path / "out" / "samples.jsonl").read_bytes().splitlines()
    samples = fio.Coco(tmp_path / "images", annotations, masks=True)
    for line, sample in zip(lines, samples, strict=True):
        masks = np.load(tmp_path / "out" / json.loads(line)["masks"])
        assert np.array_equal(masks, sample["masks"])
