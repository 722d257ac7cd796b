"""Datasets in the folders that their publishers give them."""

import json

import numpy as np
import pytest
from PIL import Image

import pyfastio as fio
from layouts import follow, labelled, number, numbered, warning_of
from loading import snapshot
from packs import fastio, put, ramp, tree, wav
from photos import encode
from pyfastio import fields as F
from sounds import encoded, voice
from tars import write_shards, write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FISH, FROG = "n01443537", "n01641577"


def test_tiny_imagenet(tmp_path):
    names = [f"train/{synset}/images/{synset}_0.JPEG" for synset in (FISH, FROG)]
    names += ["val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"]
    rows = f"val_1.JPEG\t{FISH}\t0\t32\t44\t62\r\nval_0.JPEG\t{FROG}\t1\t2\t3\t4\r\n"
    notes = {"val/val_annotations.txt": rows.encode(), "wnids.txt": f"{FROG}\n{FISH}\n".encode()}
    put(tmp_path, numbered(names) | notes | {f"train/{FISH}/{FISH}_boxes.txt": b""})
    train = follow(warning_of(tmp_path))
    assert labelled(train) == [(0, FISH), (1, FROG)]
    for val in (tmp_path / "val", tmp_path / "val" / "images"):
        assert labelled(fio.open(val)) == [(2, FROG), (3, FISH)]
        assert [s["label"] for s in fio.ImageFolder(val, classes=["x", FROG, FISH])] == [1, 2]
    assert labelled(fio.ImageFolder(tmp_path / "val", classes=["images"]))[1] == (3, "images")
    assert list(follow(warning_of(tmp_path / "test")).fields) == ["image"]
    put(tmp_path, numbered(["val/images/unlisted.JPEG"]))
    assert "classes are ['images']" in warning_of(tmp_path / "val")


def test_validation_that_lacks_a_class_has_the_labels_of_training(tmp_path):
    names = [f"train/{synset}/images/{synset}_0.JPEG" for synset in (FISH, FROG)]
    table = {"val/val_annotations.txt": f"val_0.JPEG\t{FROG}\t1\t2\t3\t4\n".encode()}
    put(tmp_path, numbered([*names, "val/images/val_0.JPEG"]) | table)
    for val in (tmp_path / "val", tmp_path / "val" / "images"):
        assert (fio.open(val).classes, fio.open(val)[0]["label"]) == ([FISH, FROG], 1)


def test_the_empty_folder_that_sorting_tiny_imagenet_leaves_is_no_class(tmp_path):
    table = f"val_0.JPEG\t{FISH}\t0\t0\t9\t9\nval_1.JPEG\t{FROG}\t0\t0\t9\t9\n".encode()
    files = numbered([f"{FISH}/val_0.JPEG", f"{FROG}/val_1.JPEG"]) | {"val_annotations.txt": table}
    (put(tmp_path / "val", files) / "images").mkdir()
    assert [sample["label"] for sample in fio.open(tmp_path / "val")] == [0, 1]
    source = fio.ImageFolder(tmp_path / "val", classes=["images", FISH, FROG])
    assert [sample["label"] for sample in source] == [1, 2]


@pytest.mark.parametrize("rows", ["a.png 2\nb.png 10\n", "a.png,5,5,9,9,cat\nb.png,1,1,4,4,dog\n"])
def test_another_table_of_tiny_imagenets_name_gives_no_labels(tmp_path, rows):
    files = numbered(["images/a.png", "images/b.png"]) | {"val_annotations.txt": rows.encode()}
    assert "fio.Manifest" in warning_of(put(tmp_path / "val", files))
    assert list(fio.open(tmp_path / "val" / "images").fields) == ["image"]


def test_imagenet_from_kaggle(tmp_path):
    top, val = "ILSVRC/Data/CLS-LOC", "ILSVRC2012_val_0000000"
    names = [f"train/{synset}/{synset}_1.JPEG" for synset in (FISH, FROG)]
    names += [f"val/{val}1.JPEG", f"val/{val}2.JPEG", "test/ILSVRC2012_test_00000001.JPEG"]
    put(tmp_path / top, numbered(names))
    assert "devkit" in warning_of(tmp_path / top / "val")
    assert len(fio.open(tmp_path / top / "val", fields={"image": F.Image})) == 2
    header = "ImageId,PredictionString\n"
    tables = {
        "LOC_val_solution.csv": f"{header}{val}2,{FISH} 1 2 3 4 \n{val}1,{FROG} 1 2 3 4 \n",
        "LOC_train_solution.csv": f"{header}{FISH}_1,{FISH} 1 2 3 4\n",
        f"ILSVRC/Annotations/CLS-LOC/val/{val}1.xml": "",
    }
    put(tmp_path, {name: text.encode() for name, text in tables.items()})
    for level in ("", "ILSVRC", "ILSVRC/Data", top):
        assert labelled(follow(warning_of(tmp_path / level))) == [(0, FISH), (1, FROG)]
    assert labelled(fio.open(tmp_path / top / "val")) == [(2, FROG), (3, FISH)]


@pytest.mark.parametrize("letters", ["a", "ad"])
def test_places365_has_its_own_classes_and_not_their_letters(tmp_path, letters):
    classes = ["a/abbey", "a/arena/hockey", "a/arena/rodeo", "d/desert/sand", "d/desert_road"]
    classes = [name for name in classes if name[0] in letters]
    root = put(tmp_path / "data_256", numbered([f"{name}/00000001.jpg" for name in classes]))
    tar = write_tar(tmp_path / "a.tar", tree(tmp_path))
    fio.pack(root, tmp_path / "a.fio")
    assert fastio("unpack", tmp_path / "a.fio", tmp_path / "out").status == 0
    assert tree(tmp_path / "out") == tree(root)
    for path in (root, tar, tmp_path / "a.fio"):
        with fio.open(path) as source:
            assert (source.classes, labelled(source)) == (classes, list(enumerate(classes)))
    for kind, path in [(fio.ImageFolder, root), (fio.TarShards, tar)]:
        assert [name for _, name in labelled(kind(path, classes=[*letters]))] == [
            c[0] for c in classes
        ]
        assert labelled(kind(path, classes=classes[::-1])) == list(enumerate(classes))
    with pytest.raises(fio.DataError, match="not in `classes`"):
        fio.ImageFolder(root, classes=classes[1:])


def test_places365s_validation_folder_points_to_its_list(tmp_path):
    names = [f"Places365_val_0000000{n}.jpg" for n in (1, 2)]
    put(tmp_path, {"places365_val.txt": f"{names[0]} 165\n{names[1]} 358\n".encode()})
    source = follow(warning_of(put(tmp_path / "val_256", numbered(names))))
    assert [(number(sample["image"]), sample["label"]) for sample in source] == [(0, 165), (1, 358)]
    assert len(fio.open(tmp_path / "val_256", fields={"image": F.Image})) == 2


def test_places365s_top_folder_points_to_its_list(tmp_path):
    put(tmp_path, numbered(["data_256/a/abbey/1.jpg", "data_256/b/bar/1.jpg", "val_256/1.jpg"]))
    lists = {
        "categories_places365.txt": b"/a/abbey 0\n/b/bar 39\n",
        "places365_train_standard.txt": b"/b/bar/1.jpg 39\n/a/abbey/1.jpg 0\n",
    }
    source = follow(warning_of(put(tmp_path, lists)))
    assert [(number(sample["image"]), sample["label"]) for sample in source] == [(1, 39), (0, 0)]


@pytest.mark.parametrize(
    ("train", "test", "cell"),
    [
        ("train", "test", "{}"),
        ("train_images", "test_images", "{}.jpg"),
        ("img", "test1", "img/{}.jpg"),
    ],
)
def test_a_kaggle_root_points_to_its_table(tmp_path, train, test, cell):
    put(tmp_path, numbered([f"{train}/a1f.jpg", f"{train}/b2e.jpg", f"{test}/c3d.jpg"]))
    rows = f"id,breed\n{cell.format('b2e')},pug\n{cell.format('a1f')},collie\n"
    put(tmp_path, {"labels.csv": rows.encode(), "sample_submission.csv": b"id,breed\nc3d,pug\n"})
    source = follow(warning_of(tmp_path))
    (image,) = (name for name, kind in source.fields.items() if kind == F.Image())
    assert [(number(s[image]), s["breed"]) for s in source] == [(1, "pug"), (0, "collie")]


def test_one_folder_of_any_name_is_no_class_if_a_table_labels_its_files(tmp_path):
    put(tmp_path, numbered(["faces/7.jpg", "faces/12.jpg"]) | {"notes.csv": b"who,age\nann,3\n"})
    assert fio.open(tmp_path).classes == ["faces"]
    source = follow(warning_of(put(tmp_path, {"ages.csv": b"id,age\n12,30\n7,41\n"})))
    assert [(number(sample["id"]), sample["age"]) for sample in source] == [(1, 30), (0, 41)]


def test_a_pascal_voc_root(tmp_path):
    mask = Image.fromarray(ramp((1, 1), "uint8") + 15)
    mask.putpalette(range(255))
    root = put(tmp_path / "VOC2012", numbered(["JPEGImages/7_1.jpg", "JPEGImages/7_2.jpg"]))
    put(root, {"Annotations/7_1.xml": b"", "ImageSets/Main/train.txt": b"7_1\n"})
    assert "no boxes" in warning_of(root)
    assert [number(sample["image"]) for sample in follow(warning_of(root))] == [0, 1]
    for folder in ("SegmentationClass", "SegmentationObject"):
        (root / folder).mkdir()
        mask.save(root / folder / "7_2.png")
    for level in (root, tmp_path):
        message = warning_of(level)
        with pytest.warns(UserWarning, match="7_1.jpg"):  # It has no mask.
            (sample,) = follow(message)
        assert (number(sample["image"]), sample["mask"].tolist()) == (1, np.asarray(mask).tolist())


@pytest.mark.parametrize("shape", ["{kind}/{split}", "{split}/{kind}"])
def test_a_yolo_root_in_a_folder_or_a_tar(tmp_path, shape):
    def names(kind, end):
        return [f"{shape.format(kind=kind, split=split)}/1.{end}" for split in ("val", "train")]

    files = numbered(names("images", "jpg")) | dict.fromkeys(names("labels", "txt"), b"0 1 1 1 1")
    files |= dict.fromkeys(["data.yaml", "README.md", "LICENSE"], b"")
    assert "no boxes" in (message := warning_of(put(tmp_path / "yolo", files)))
    assert [number(sample["image"]) for sample in follow(message)] == [1]
    tar = write_tar(tmp_path / "a.tar", files)
    assert [number(sample["jpg"]) for sample in follow(warning_of(tar), tar=tar)] == [1]


@pytest.mark.parametrize(
    ("train", "file"),
    [
        ("train2017", "annotations/instances_train2017.json"),
        ("train", "train/_annotations.coco.json"),
    ],
)
def test_a_coco_root(tmp_path, train, file):
    objects = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}]
    images = [{"id": 1, "file_name": "1.jpg"}]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1}]}
    put(tmp_path, numbered(["val/1.jpg", f"{train}/1.jpg"]) | {file: json.dumps(document).encode()})
    (sample,) = follow(warning_of(tmp_path))
    assert (number(sample["image"]), sample["boxes"].tolist()) == (1, [[0, 0, 1, 1]])


def test_ljspeech(tmp_path):
    rows = 'LJ001-0002|in being, "modern."|in being, "modern."\nLJ001-0001|In 1462|In fourteen\n'
    sounds = {f"wavs/LJ001-000{n}.wav": wav(ramp((n * 10,), "int16")) for n in (1, 2)}
    source = follow(warning_of(put(tmp_path, sounds | {"metadata.csv": rows.encode()})))
    assert [len(sample["audio"]) for sample in source] == [20, 10]
    assert [sample["text"] for sample in source] == ['in being, "modern."', "In 1462"]


def test_librispeech(tmp_path):
    said = {"19-198-0000": "IT'S A TALE", "19-198-0001": "OF TWO", "26-495-0000": "CITIES"}
    root = put(tmp_path / "LibriSpeech", {"SPEAKERS.TXT": b"; speakers"})
    for place, (key, text) in enumerate(said.items(), 1):
        speaker, chapter, _ = key.split("-")
        folder = root / "train-clean-100" / speaker / chapter
        put(folder, {f"{key}.flac": encoded(voice(100 * place, 0), format="FLAC")})
        with open(folder / f"{speaker}-{chapter}.trans.txt", "a") as file:
            file.write(f"{key} {text}\n")
    assert "transcripts=True" in warning_of(write_tar(tmp_path / "tar" / "a.tar", tree(root)))
    for level in (root, root / "train-clean-100"):
        source = follow(warning_of(level))
        found = [(len(sample["audio"]), sample["label"], sample["text"]) for sample in source]
        assert found == list(zip([100, 200, 300], [0, 0, 1], said.values(), strict=True))
    fio.pack(source, tmp_path / "a.fio")
    assert snapshot(fio.Loader(tmp_path / "a.fio", 3)) == snapshot(fio.Loader(source, 3))
    assert list(fio.AudioFolder(level, transcripts=False).fields) == ["audio", "label"]
    (folder / "26-495.trans.txt").write_text("26-495-0001 ANOTHER\n")
    with pytest.raises(fio.DataError, match="26-495.trans.txt has no line for '26/495/26-495-0000"):
        fio.AudioFolder(level, transcripts=True)
    (folder / "26-495.trans.txt").unlink()
    with pytest.raises(fio.DataError, match="cannot read .*26-495.trans.txt"):
        fio.AudioFolder(level, transcripts=True)


@pytest.mark.parametrize(
    ("folders", "inside"),
    [
        ("seg_train/seg_train/sea seg_train/seg_train/town seg_pred/x seg_test/x", [0, 1]),
        ("flowers/daisy flowers/rose", [0, 1]),
        ("mnist/0 mnist/1", [0, 1]),
        ("cars_train cars_test", [0]),
        ("t/train/cat t/train/dog t/test/cat", [0, 1]),
        ("training_set test_set previews", [0]),
        ("img_align_celeba", [0]),
        ("audio/fold1 audio/fold2", [0]),
    ],
)
def test_other_folders_that_are_no_classes(tmp_path, folders, inside):
    put(tmp_path, numbered([f"{folder}/1.png" for folder in folders.split()]))
    assert [number(sample["image"]) for sample in follow(warning_of(tmp_path))] == inside


@pytest.mark.parametrize(
    "folders",
    [
        *("car plane train", "train_station train_interior", "mask no_mask", "valid invalid"),
        *(
            "cat_images dog_images",
            "label_0 label_1",
            "test control",
            "cat",
            "cat/images dog/images",
        ),
        *("a/arial b/arial", "a/a1 a/a2 b/b1", "cat/train dog/train", "0 1", "猫 犬"),
    ],
)
def test_true_classes_get_no_warning(tmp_path, folders):
    files = numbered([f"{folder}/1.png" for folder in folders.split()])
    expected = sorted({folder.partition("/")[0] for folder in folders.split()})
    for path in (put(tmp_path / "set", files), write_tar(tmp_path / "a.tar", files)):
        assert fio.open(path).classes == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.npz", r"holds \.npz files, which fastio does not read.*\.npy"),
        ("yes/a.M4A", r"holds \.m4a files.*FLAC"),
        ("a.h5", "Python dataset"),
        ("a.fio", "path of one of them"),
        ("train/a.tar", "fio.TarShards"),
    ],
)
def test_a_folder_of_another_format_is_refused_for_that(tmp_path, name, cause):
    put(tmp_path, {name: b"x", "README.md": b""})
    for opener in (fio.open, fio.AudioFolder):
        with pytest.raises(fio.DataError, match=cause):
            opener(tmp_path)


def test_a_list_of_datasets_is_not_quietly_text(tmp_path):
    packs = [tmp_path / name for name in ("a.fio", "b.fio", "packed")]
    for place, pack in enumerate(packs):
        fio.pack([{"x": 2 * place}, {"x": 2 * place + 1}], pack)
    put(tmp_path, numbered(["a/1.png", "b/1.png"]) | {"a.csv": b"x\n1\n", "train.txt": b"1\n"})
    tables, folders = ([tmp_path / n for n in names] for names in (["a.csv", "train.txt"], "ab"))
    mixed = [*write_shards(tmp_path / "tars", 1, 1), tmp_path / "a"]
    for paths in (packs[:2], packs[2:], tuple(map(str, folders)), tables, mixed):
        assert "this list names datasets" in warning_of(paths)
        assert fio.open(paths, fields={"path": F.Text})[0]["path"] == str(paths[0])
    assert "names datasets" in warning_of(packs, lambda paths: fio.Loader(paths, 1))
    message = warning_of(packs, lambda paths: fio.pack(paths, tmp_path / "paths.fio"))
    with follow(message, list=packs) as joined:
        assert [sample["x"] for sample in joined] == list(range(6))
        with pytest.raises(fio.UsageError, match="list of sources.*fio.Concat"):
            fio.open([joined, joined])


def test_a_list_of_files_or_words_is_text_in_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path, numbered(["cat/1.png"]) | {"1.txt": b"", "1.json": b""}))
    for items in (
        ["cat/1.png"],
        ["1.txt", "1.json"],
        ["cat", "dog"],
        ["see b.tar", "", "\0" * 999],
    ):
        assert [sample["field0"] for sample in fio.open(items)] == items


@pytest.mark.parametrize("deep", [False, True])
def test_class_numbers_are_not_taken_for_photos_in_silence(tmp_path, deep):
    classes = np.kron(ramp((4, 4), "uint8") % 5, np.ones((8, 8), "uint8"))
    picture = Image.fromarray(classes.astype("uint16") if deep else classes)
    if not deep:
        picture.putpalette(np.random.default_rng(0).integers(0, 255, 768).tolist())
    picture.save(put(tmp_path / "maps", {"1.png": b""}) / "1.png")
    data, photo = (tmp_path / "maps" / "1.png").read_bytes(), encode(ramp((32, 32, 3), "uint8"))
    shard = write_tar(tmp_path / "a.tar", {"1.jpg": photo, "1.gt.png": data})
    for path in (tmp_path / "maps", shard, write_tar(tmp_path / "b.tar", {"cat/1.png": data})):
        assert "class numbers" in warning_of(path)
    assert np.array_equal(fio.open(shard, fields={"gt.png": F.Mask})[0]["gt.png"], classes)
