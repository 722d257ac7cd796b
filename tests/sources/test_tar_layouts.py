"""ImageNet's own archives, and shards with dots in their keys."""

import hashlib
import io

import numpy as np
import pytest

import pyfastio as fio
from layouts import follow, labelled, number, numbered, warning_of
from loading import snapshot
from packs import put
from photos import encode
from pyfastio import fields as F
from tars import tar_bytes, write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FISH, FROG = "n01443537", "n01641577"
TRAIN = numbered([f"{synset}/{synset}_{n}.JPEG" for synset in (FROG, FISH) for n in (9, 10)])


def class_tars(files):
    classes = {}
    for name, data in files.items():
        folder, file = name.split("/")
        classes.setdefault(f"{folder}.tar", {})[file] = data
    return {name: tar_bytes(members) for name, members in classes.items()}


def test_imagenets_training_archives_are_the_extracted_folder(tmp_path):
    folder, tars = put(tmp_path / "train", TRAIN), put(tmp_path / "tars", class_tars(TRAIN))
    whole = write_tar(tmp_path / "ILSVRC2012_img_train.tar", class_tars(TRAIN))
    wrapped = {f"winter21/{name}": data for name, data in class_tars(TRAIN).items()}
    zipped = write_tar(tmp_path / "a.tgz", wrapped | {"README": b""}, compression="gz")
    assert labelled(fio.open(folder)) == [(3, FISH), (2, FISH), (1, FROG), (0, FROG)]
    expected = snapshot(fio.Loader(folder, 3, shuffle=True))
    for given in (whole, whole, tars, sorted(tars.iterdir(), reverse=True)):
        assert snapshot(fio.Loader(given, 3, shuffle=True)) == expected
    for name, given in {"a.fio": zipped, "b.fio": folder}.items():
        fio.pack(given, tmp_path / name)
    assert (tmp_path / "a.fio").read_bytes() == (tmp_path / "b.fio").read_bytes()
    assert labelled(fio.open(tars / f"{FROG}.tar")) == [(1, FROG), (0, FROG)]
    assert fio.TarShards(tars / f"{FROG}.tar", classes=[FISH, FROG])[0]["label"] == 1
    assert [number(sample["jpeg"]) for sample in fio.TarShards(tars, layout="keys")] == [2, 3, 0, 1]


def test_a_damaged_inner_tar_is_named(tmp_path):
    tars = class_tars(TRAIN)
    tars[f"{FISH}.tar"] = tars[f"{FISH}.tar"][:1030]
    with pytest.raises(fio.DataError, match=f"its member '{FISH}.tar': it is cut short"):
        fio.open(write_tar(tmp_path / "a.tar", tars))


def test_tars_of_other_classes_are_so_once_that_is_stated(tmp_path):
    tars = class_tars(numbered(["cat/1.jpg", "dog/1.jpg"]))
    assert "classes=['cat', 'dog']" in warning_of(folder := put(tmp_path / "tars", tars))
    with pytest.raises(fio.DataError, match="only other tars.*layout='folders'"):
        fio.open(whole := write_tar(tmp_path / "a.tar", tars))
    stated = fio.TarShards(folder, classes=["cat", "dog"]), fio.TarShards(whole, layout="folders")
    assert [labelled(source) for source in stated] == [[(0, "cat"), (1, "dog")]] * 2
    for stems in (["part-aa", "part-ab"], ["train", "val"], ["000", "001"]):
        shards = put(tmp_path / stems[0], class_tars(numbered([f"{s}/1.jpg" for s in stems])))
        assert list(fio.open(shards).fields) == ["jpg"]


def test_imagenets_validation_tar_points_to_its_labels(tmp_path, monkeypatch):
    savemat = pytest.importorskip("scipy.io").savemat
    torchvision = pytest.importorskip("torchvision")
    images = numbered([f"ILSVRC2012_val_0000000{n}.JPEG" for n in (1, 2)])
    val = write_tar(tmp_path / "ILSVRC2012_img_val.tar", images)
    columns = [(name, object) for name in ("id", "synset", "words", "gloss", "children")]
    synsets = np.array([[(1, FROG, "frog", "-", 0)], [(2, FISH, "fish", "-", 0)]], columns)
    savemat(meta := io.BytesIO(), {"synsets": synsets})
    files = {"meta.mat": meta.getvalue(), "ILSVRC2012_validation_ground_truth.txt": b"1\n2\n"}
    files = {f"ILSVRC2012_devkit_t12/data/{name}": data for name, data in files.items()}
    devkit = write_tar(tmp_path / "ILSVRC2012_devkit_t12.tar.gz", files, compression="gz")
    for key, path in {"val": val, "devkit": devkit}.items():
        entry = path.name, hashlib.md5(path.read_bytes()).hexdigest()
        monkeypatch.setitem(torchvision.datasets.imagenet.ARCHIVE_META, key, entry)
    source = follow(warning_of(val), torchvision=torchvision, folder=tmp_path)
    assert [(number(sample["image"]), sample["label"]) for sample in source] == [(1, 0), (0, 1)]
    assert labelled(fio.open(tmp_path / "val")) == [(1, FISH), (0, FROG)]
    assert len(fio.open(val, fields={"jpeg": F.Image})) == 2


def shard(path, keys, extensions):
    """Every member holds the number of its sample."""

    def data(place, extension):
        if extension.endswith(("jpg", "png")):
            return encode(np.full((1, 1, 1 if "seg" in extension else 3), place, np.uint8), "PNG")
        return b"%d" % place

    members = {f"{k}.{e}": data(n, e) for n, k in enumerate(keys) for e in extensions.split()}
    return write_tar(path, members)


def numbers(source):
    return [{name: int(np.ravel(value)[0]) for name, value in each.items()} for each in source]


@pytest.mark.parametrize(
    "keys",
    [
        "cat.0 cat.1 cat.2",
        "cat.0 cat.1 dog.0 dog.1 emu.0 emu.1",
        "shard/cat.0 shard/cat.1",
        "im0_jpg.rf.0abc im1_jpg.rf.F00D im1_jpg.rf.beef",
        "a b.v2 c d e",
        "img.a img.b img.c",
        "img_1 img_1.5 img_2 img_2.25",
        "1623456789.125 1623456789.75 1623456790.5",
        "J.Smith A.Jones Dr.Who",
    ],
)
@pytest.mark.parametrize("extensions", ["jpg cls", "jpg txt", "jpg json seg.png"])
def test_keys_may_have_dots(tmp_path, keys, extensions):
    path = shard(tmp_path / "a.tar", keys.split(), extensions)
    expected = [dict.fromkeys(extensions.split(), n) for n in range(len(keys.split()))]
    assert numbers(fio.open(path)) == numbers(fio.open(path)) == expected
    source = fio.TarShards(path, rename={"image": "jpg"})
    assert fio.Loader(source, len(source)).peek()["image"][:, 0, 0, 0].tolist() == [
        *range(len(source))
    ]


@pytest.mark.parametrize(
    ("keys", "extensions"),
    [
        ("x y z", "jpg seg.png"),
        ("x y", "left.jpg right.jpg"),
        ("x", "0.jpg 1.jpg 2.jpg cls"),
        ("x y z", "0.jpg 1.jpg json"),
        ("00 01 02", "cam0.jpg cam0.json cam1.jpg cam1.json"),
        ("00 01", "v2.jpg v2.cls"),
        ("cat dog", "cam1.jpg cam2.jpg"),
        ("x y", "0.jpg 1.jpg"),
        ("000 001 002", "0.jpg 0.txt 1.jpg 1.txt"),
        ("000 001", "0.jpg 1.jpg 2.jpg 3.jpg json"),
        ("000 001", " ".join(f"cam{n}.jpg cam{n}.json" for n in range(10))),
        ("cat.0 cat.1 cat.2", "left.jpg right.jpg"),
    ],
)
def test_extensions_may_have_dots(tmp_path, keys, extensions):
    source = fio.open(shard(tmp_path / "a.tar", keys.split(), extensions))
    assert numbers(source) == [
        dict.fromkeys(extensions.split(), n) for n in range(len(keys.split()))
    ]


@pytest.mark.parametrize(
    ("starts", "extensions"),
    [("v1 v2 v3", "jpg txt"), ("000 001 002", "jpg cls")],
)
def test_numbers_that_may_be_views_or_samples_get_a_warning(tmp_path, starts, extensions):
    keys = [f"{start}.{n}" for start in starts.split() for n in (0, 1)]
    tar = shard(tmp_path / "a.tar", keys, extensions)
    assert "first dot" in (message := warning_of(tar))
    expected = [dict.fromkeys(extensions.split(), n) for n in range(6)]
    assert numbers(follow(message, tar=tar)) == expected
    assert [sample["1.jpg"] for sample in numbers(fio.TarShards(tar, layout="keys"))] == [1, 3, 5]


def test_class_folders_whose_files_look_like_views_get_a_warning(tmp_path):
    files = numbered([f"{name}/v{m}.{n}.jpg" for name in "ab" for m in (1, 2) for n in (0, 1)])
    tar = write_tar(tmp_path / "a.tar", files)
    assert labelled(follow(warning_of(tar), tar=tar)) == list(enumerate("aaaabbbb"))


def test_numbered_images_can_be_had_without_their_notes(tmp_path):
    path = shard(tmp_path / "a.tar", ["cat.0", "cat.1", "cat.2"], "jpg json")
    for options in ({"fields": {"image": F.Image}}, {"layout": "folders"}):
        assert numbers(fio.TarShards(path, **options)) == [{"image": n} for n in range(3)]


def test_the_extensions_that_are_named_say_where_keys_end(tmp_path):
    path = shard(tmp_path / "a.tar", ["cat.0", "cat.1"], "jpg cls")
    assert numbers(fio.open(path, fields={"0.cls": F.Int, "1.cls": F.Int})) == [
        {"0.cls": 0, "1.cls": 1}
    ]
    path = shard(tmp_path / "b.tar", [f"v{n}.{m}" for n in range(3) for m in (0, 1)], "jpg txt")
    assert numbers(fio.open(path, fields={"txt": F.Int})) == [{"txt": n} for n in range(6)]


def test_a_sample_with_dots_that_lacks_a_member_is_named_whole(tmp_path):
    members = numbered([f"cat.{n}.jpg" for n in range(3)]) | {"cat.0.cls": b"0", "cat.2.cls": b"2"}
    assert "field 'cls', such as 'cat.1';" in warning_of(write_tar(tmp_path / "a.tar", members))


@pytest.mark.parametrize(("count", "notes"), [(2, False), (3, False), (3, True)])
def test_class_folders_may_have_dots_in_their_files(tmp_path, count, notes):
    files = numbered([f"{name}/{name}.{n}.jpg" for name in ("cat", "dog") for n in range(count)])
    files |= {name.replace("jpg", "xml"): b"" for name in files if notes}
    source = fio.open(write_tar(tmp_path / "a.tar", files))
    assert labelled(source) == list(enumerate(["cat"] * count + ["dog"] * count))


def test_class_folders_with_a_note_for_each_file_do_not_lose_their_labels_in_silence(tmp_path):
    files = numbered(["cat/1.jpg", "dog/2.jpg"]) | {"cat/1.xml": b"", "dog/2.xml": b""}
    tar = write_tar(tmp_path / "a.tar", files)
    assert labelled(follow(warning_of(tar), tar=tar)) == [(0, "cat"), (1, "dog")]
    assert list(fio.TarShards(tar, layout="keys").fields) == ["jpg", "xml"]
