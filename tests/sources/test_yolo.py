"""`fio.Yolo`, against `fio.Coco` on the same objects, and on layouts as tools write them."""

import os
import pickle
import sys

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from labelled import JPEG, NAMES, write_yolo
from layouts import follow, warning_of
from loading import snapshot
from packs import put
from photos import photo

pytest.importorskip("yaml")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LINE, BOX = b"1 0.5 0.5 0.5 0.25\n", [20, 15, 60, 25]  # On JPEG, which is 80 by 40.
CLASSES = ["background", "cat", "dog"]


def pair(images, labels, stem="a"):
    return {f"{images}/{stem}.jpg": JPEG, f"{labels}/{stem}.txt": LINE}


def dataset(root, *labels, yaml=""):
    """An image for each label file."""
    for number, text in enumerate(labels):
        put(root, {f"images/{number}.jpg": JPEG, f"labels/{number}.txt": text})
    put(root, {"data.yaml": f"train: images\nnames: [cat, dog]\n{yaml}".encode()})
    return root / "data.yaml"


def names(source):
    return [source._name(index) for index in range(len(source))]


def check_one_dog(source, name):
    (sample,) = source
    assert (sample["boxes"].tolist(), sample["labels"].tolist()) == ([BOX], [2])
    assert (source.classes, names(source)) == (CLASSES, [name])


@pytest.mark.parametrize(
    ("task", "options"),
    [("detect", {}), ("detect", {"min_size": 14}), ("pose", {"keypoints": True}), ("pose", {})],
)
def test_it_gives_what_coco_does(tmp_path, task, options):
    yolo = fio.Yolo(write_yolo(tmp_path, task=task), **options)
    coco = fio.Coco(tmp_path / "images", tmp_path / "coco.json", exif=True, **options)
    assert (yolo.fields, yolo.classes) == (coco.fields, ["background", *NAMES])
    pipeline = [T.Resize((32, 48)), T.RandomHorizontalFlip()]
    batches = (fio.Loader(each, 3, pipeline=pipeline, shuffle=True) for each in (yolo, coco))
    for ours, theirs in [*zip(*batches, strict=True), *zip(yolo, coco, strict=True)]:
        assert np.array_equal(ours.pop("image_id"), theirs["image_id"] + 1000)
        for name, values in ours.items():
            for own, expected in zip(values, theirs[name], strict=True):
                assert own.dtype == expected.dtype
                np.testing.assert_allclose(own, expected, atol=1e-4)


def test_polygons_give_boxes_and_the_masks_of_pycocotools(tmp_path):
    pytest.importorskip("pycocotools")
    from pycocotools.coco import COCO

    source = fio.Yolo(write_yolo(tmp_path, task="segment"), masks=True)
    coco = COCO(tmp_path / "coco.json")
    fio.pack(source, tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed:
        assert snapshot(list(packed)) == snapshot(list(source))
    for sample in source:
        objects = coco.imgToAnns[int(sample["image_id"]) - 1000]
        for box, mask, own in zip(sample["boxes"], sample["masks"], objects, strict=True):
            points = np.reshape(own["segmentation"], (-1, 2))
            np.testing.assert_allclose(box, [*points.min(0), *points.max(0)], atol=1e-4)
            assert (mask != coco.annToMask(own)).sum() <= 2  # A vertex may round the other way.
    with pytest.raises(fio.DataError, match="no polygons"):
        fio.Yolo(dataset(tmp_path / "boxes", LINE), masks=True)
    mixed = fio.Yolo(dataset(tmp_path / "mixed", LINE + b"0 0 0 1 0 1 1"), masks=True)
    with pytest.raises(fio.DataError, match="0.jpg.* no polygon"):
        mixed[0]


@pytest.mark.parametrize("options", [{}, {"processes": 1}], ids=str)
def test_boxes_need_no_image_field_and_opening_reads_no_image(tmp_path, options):
    path = dataset(tmp_path, LINE, b"", LINE)
    put(tmp_path, {"images/0.jpg": b"not yet"})
    source = pickle.loads(pickle.dumps(fio.open(path)))
    assert fio.Loader(source, 3, fields=["labels"]).peek()["labels"][0].tolist() == [2]
    put(tmp_path, {"images/0.jpg": JPEG})
    with fio.Loader(source, 3, fields=["boxes"], **options) as loader:
        assert [each.tolist() for each in next(iter(loader))["boxes"]] == [[BOX], [], [BOX]]


@pytest.mark.parametrize(
    ("yaml", "images", "labels"),
    [
        ("val: images/val", "images/val", "labels/val"),
        ("val: ../valid/images", "valid/images", "valid/labels"),  # Roboflow
        ("val: pets/valid/images", "valid/images", "valid/labels"),
        ("validation: valid", "valid/images", "valid/labels"),
        ("path: ../datasets/pets\nval: [images/val]\ntest:", "images/val", "labels/val"),
        ("path: /content/pets\nval: /content/pets/val", "val", "val"),
        ("val: C:\\pets\\Images\\val", "Images/val", "Labels/val"),
        ("train: &a [images]\nval: *a", "images/deep", "labels/deep"),
        ("val: val.txt", "images/x", "labels/x"),
        ("val: images\ndownload: |\n  open('ran', 'w')\nroboflow: {v: 1}", "images", "labels"),
    ],
)
def test_the_paths_of_a_yaml(tmp_path, monkeypatch, yaml, images, labels):
    monkeypatch.chdir(tmp_path)
    root = put(tmp_path / "pets", pair(images, labels) | {"val.txt": b"./images/x/a.jpg\r\n\r\n"})
    put(root, {"data.yaml": f"{yaml}\nnc: 2\nnames:\n  1: dog\n  0: cat\n".encode()})
    for path in (root / "data.yaml", root):
        check_one_dog(fio.Yolo(path, split="val"), f"{images}/a.jpg")
    assert os.listdir(tmp_path) == ["pets"]


def test_a_yaml_that_lies_elsewhere(tmp_path):
    put(tmp_path / "pets", pair("images", "labels"))
    text = b"train: images\nnames: [cat, dog]\n"
    put(tmp_path, {"cfg/a.yml": b"path: ../pets\n" + text, "cfg/b.yml": b"path: /gone\n" + text})
    check_one_dog(fio.open(tmp_path / "cfg/a.yml"), "images/a.jpg")
    with pytest.raises(fio.DataError, match="b.yml: 'images' is not in .* root="):
        fio.open(tmp_path / "cfg/b.yml")
    check_one_dog(fio.Yolo(tmp_path / "cfg/b.yml", root=tmp_path / "pets"), "images/a.jpg")


@pytest.mark.parametrize("entry", ["other/images/train", "/content/pets-1/images/train"])
def test_a_path_into_another_folder_is_not_followed_in_silence(tmp_path, entry):
    yaml = f"val: {entry}\nnames: [cat, dog]".encode()
    put(tmp_path, pair("images/train", "labels/train") | {"data.yaml": yaml})
    with pytest.warns(UserWarning, match=f"no '{entry}', so .*train is read in its place"):
        check_one_dog(fio.Yolo(tmp_path, split="val"), "images/train/a.jpg")


def test_a_path_from_the_current_folder_comes_before_a_guess(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path, pair("other/images/val", "other/labels/val")))
    yaml = b"val: other/images/val\nnames: [cat, dog]"
    put(tmp_path / "pets", pair("images/val", "labels/val") | {"data.yaml": yaml})
    with pytest.warns(UserWarning, match="other.images.val is read in its place.*root="):
        check_one_dog(fio.Yolo("pets", split="val"), "other/images/val/a.jpg")
    check_one_dog(fio.Yolo("pets", split="val", root="."), "other/images/val/a.jpg")


def test_an_export_beside_another_dataset_is_not_passed_over_in_silence(tmp_path):
    put(tmp_path, pair("train/images", "train/labels"))
    yaml = b"train: ../train/images\nnames: [cat, dog]"
    put(tmp_path / "export", pair("train/images", "train/labels", "b") | {"data.yaml": yaml})
    with pytest.warns(UserWarning, match=r"If it means .*export.train.images, drop its '\.\./'"):
        check_one_dog(fio.Yolo(tmp_path / "export"), "train/images/a.jpg")


def test_a_folder_whose_labels_are_not_found_is_named(tmp_path):
    yaml = b"train: [a/images, b/images]\nnames: [cat, dog]"
    put(tmp_path, pair("a/images", "a/labels") | pair("b/images", "b/txt", "b"))
    put(tmp_path, {"data.yaml": yaml, "b/images/c.jpg": JPEG})
    with pytest.warns(UserWarning, match="no image has a label file in .*b.images"):
        fio.Yolo(tmp_path)
    put(tmp_path, {"b/labels/c.txt": b""})
    assert [len(sample["boxes"]) for sample in fio.Yolo(tmp_path)] == [1, 0, 0]


def test_names_that_are_numbered_from_one_get_a_warning(tmp_path):
    path = dataset(tmp_path, LINE, b"0" + LINE[1:])
    path.write_text("train: images\nnames: {1: cat, 2: dog}")
    with pytest.warns(UserWarning, match=r"1\.txt has class 0, which has no name"):
        fio.Yolo(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("data.yaml", b"a: &a {nc: 2}\n<<: *a\ntrain: images", "`<<` is not expanded"),
        ("data.yaml", b"train: images\n---\nnc: 2", "line 2: .*expected a single document"),
        ("classes.txt", b"\n", "classes.txt: it names no class"),
        ("data.yaml", b"train: [%s]" % (b"images, " * 101), "data.yaml: .* over 100 times"),
    ],
)
def test_a_file_that_is_not_read_in_full_is_refused(tmp_path, name, text, cause):
    with pytest.raises(fio.DataError, match=cause):
        fio.Yolo(put(tmp_path, pair("images", "labels") | {name: text}))


@pytest.mark.parametrize("reader", [fio.Yolo, fio.Voc, lambda url: fio.Coco(".", url)])
def test_a_url_is_refused_without_its_secret(reader):
    with pytest.raises(fio.UsageError, match="does not read http://127.0.0.1/a; download"):
        reader("http://127.0.0.1/a?signature=secret")


def test_a_missing_split_is_not_taken_for_another(tmp_path):
    path = dataset(tmp_path, LINE, yaml="val: ../valid/images")
    with pytest.raises(fio.DataError, match="valid/images' is not in"):
        fio.Yolo(path, split="val")
    with pytest.raises(fio.UsageError, match="no split 'test'.*'train', 'val'"):
        fio.Yolo(path, split="test")


@pytest.mark.parametrize(
    ("images", "labels", "classes", "given", "name"),
    [
        ("images", "labels", "classes.txt", ".", "images/a.jpg"),  # Label Studio
        ("images", "labels", "labels/classes.txt", "images", "a.jpg"),
        (".", ".", "classes.txt", ".", "a.jpg"),  # LabelImg
        ("train", "train", "train/_darknet.labels", ".", "train/a.jpg"),
        ("images/train2017", "labels/train2017", "coco.names", ".", "images/train2017/a.jpg"),
        ("train/images", "train/labels", "classes.txt", "train", "images/a.jpg"),
        ("obj_train_data", "obj_train_data", "obj.names", "train.txt", "obj_train_data/a.jpg"),
    ],
)
def test_layouts_without_a_yaml(tmp_path, images, labels, classes, given, name):
    put(tmp_path, pair(images, labels) | {classes: "cat\r\ndog\r\n\r\n".encode("utf-8-sig")})
    if given == "train.txt":  # CVAT
        put(tmp_path, {given: b"data/obj_train_data/a.jpg"})
        check_one_dog(fio.Yolo(tmp_path), name)
    check_one_dog(fio.Yolo(tmp_path / given), name)


def test_opening_a_folder_or_a_list_advises_this_source(tmp_path):
    files = pair("train/images", "train/labels") | pair("valid/images", "valid/labels")
    root = put(tmp_path / "pets", files | {"classes.txt": b"cat\ndog"})
    for top in (root, tmp_path):
        check_one_dog(follow(warning_of(top).partition("no boxes")[2]), "train/images/a.jpg")
    put(root, {"list.txt": b"valid/images/a.jpg"})
    check_one_dog(follow(warning_of(root / "list.txt")), "valid/images/a.jpg")


def test_names_stay_as_they_are_written(tmp_path):
    path = dataset(tmp_path, LINE, yaml="names: {0: no, 1: 007, 3: crème}")
    assert fio.Yolo(path).classes == ["background", "no", "007", "", "crème"]
    raw = fio.Yolo(path, raw_labels=True)
    assert (raw.classes[0], raw[0]["labels"].tolist()) == ("no", [1])
    again = fio.Yolo(path, classes=["background", "007", "no"])
    assert again.classes[again[0]["labels"][0]] == "007"
    with pytest.raises(fio.DataError, match="0.txt has a '007', which is not in"):
        fio.Yolo(path, classes=["no"])
    path.write_text("train: images\nnc: 2")
    assert fio.Yolo(path).classes == ["background", "0", "1"]
    path.unlink()
    assert fio.Yolo(tmp_path).classes is None
    check_one_dog(fio.Yolo(tmp_path, classes=["cat", "dog"]), "images/0.jpg")


def test_backgrounds_are_ordinary_and_stray_labels_are_named(tmp_path):
    path = dataset(tmp_path, b"", LINE, b"\r\n")
    put(tmp_path, {"images/3.jpg": JPEG})
    assert [sample["boxes"].shape for sample in fio.Yolo(path)] == [(0, 4), (1, 4), (0, 4), (0, 4)]
    check_one_dog(fio.Yolo(path, skip_empty=True), "images/1.jpg")
    put(tmp_path, {"labels/9.txt": LINE})
    with pytest.warns(UserWarning, match="no image: .*9.txt"):
        fio.Yolo(path)
    with pytest.warns(UserWarning, match="no image has a label file"):
        assert fio.Yolo(put(tmp_path / "bare", {"a.jpg": JPEG}))[0]["labels"].tolist() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    path = dataset(tmp_path, "1.0\t5e-1 .5  0.5 0.25 \r\n".encode(encoding))
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    check_one_dog(fio.Yolo(path), "images/0.jpg")


def test_lines_that_are_a_little_off(tmp_path):
    source = fio.Yolo(dataset(tmp_path, b"0 1.0 0.0 0.25 0.5"))
    assert source[0]["boxes"].tolist() == [[70, -10, 90, 10]]
    with pytest.warns(UserWarning, match="0.txt end in .* confidence"):
        check_one_dog(fio.Yolo(dataset(tmp_path, LINE.strip() + b" 0.93")), "images/0.jpg")
    path = dataset(tmp_path, b"0 0.5 0.5 0 0.1\n" + LINE)
    with pytest.warns(UserWarning, match="leaving out 1 of 2"):
        check_one_dog(fio.Yolo(path), "images/0.jpg")
    assert len(fio.Yolo(path, min_size=0)[0]["boxes"]) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 40 20 16 8", "coordinate 40, but they must be fractions"),
        ("2 0.5 0.5 0.1 0.1", "class is 2, but must be one of the dataset's 2 class"),
        ("-1 0.5 0.5 0.1 0.1", "class is -1"),
        ("cat 0.5 0.5 0.1 0.1", "expected numbers"),
        ("0 0,5 0,5 0,1 0,1", "expected numbers"),
        ("0 nan 0.5 0.1 0.1", "expected numbers"),
        ("0 0.5 0.5", "has 3 numbers"),
        ("0 0.5 0.5 -0.1 0.1", "negative width"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0.4 0.4 1", "2 keypoint.*kpt_shape"),
    ],
)
def test_a_bad_line_spoils_only_its_sample(tmp_path, line, cause):
    fault = f"0.txt: line 2: .*{cause}"
    with pytest.raises(fio.DataError, match=fault):
        fio.Yolo(dataset(tmp_path, LINE + line.encode()))
    with pytest.warns(UserWarning, match=fault):
        source = fio.Yolo(dataset(tmp_path, LINE + line.encode(), LINE), skip_empty=True)
    with pytest.raises(fio.DataError, match=fault):
        source[0]
    assert source[1]["boxes"].tolist() == [BOX]


def test_poses_are_never_polygons(tmp_path):
    lines = b"1 0.5 0.5 0.5 0.25 0.5 0.5 0 0 0.25 0.5\n" * 16
    with pytest.raises(fio.DataError, match="0.txt: .*kpt_shape"):
        fio.Yolo(dataset(tmp_path, lines))
    with pytest.raises(fio.DataError, match="0.txt: .*kpt_shape"):
        fio.Yolo(dataset(tmp_path, b"1 0.5 0.5 0.5 0.25 0.5 0.5 1 0 0 0"))
    whole = fio.Yolo(dataset(tmp_path, b"0 0 0 1 0 1 1 0 1 0 0"))  # These could be visibilities.
    assert whole[0]["boxes"].tolist() == [[0, 0, 80, 40]]
    with pytest.raises(fio.DataError, match="no `kpt_shape`"):
        fio.Yolo(dataset(tmp_path, LINE), keypoints=True)
    sample = fio.Yolo(dataset(tmp_path, lines, yaml="kpt_shape: [3, 2]"), keypoints=True)[0]
    assert sample["boxes"][0].tolist() == BOX
    assert sample["keypoints"][0].tolist() == [[40, 20, 2], [0, 0, 0], [20, 20, 2]]
    with pytest.raises(fio.DataError, match="11 numbers, but `kpt_shape` needs 17"):
        fio.Yolo(dataset(tmp_path, lines, yaml="kpt_shape: [4, 3]"))


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_photos_are_upright_as_for_yolos_trainers(tmp_path, extension):
    put(tmp_path, {"a.txt": LINE})
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(photo(80, 40)).save(tmp_path / f"a.{extension}", exif=exif)
    upright, stored = fio.Yolo(tmp_path)[0], fio.Yolo(tmp_path, exif=False)[0]
    assert (upright["image"].shape, upright["boxes"].tolist()) == ((40, 80, 3), [BOX])
    assert (stored["image"].shape, stored["boxes"].tolist()) == ((80, 40, 3), [[10, 30, 30, 50]])


@pytest.mark.parametrize(
    ("yaml", "cause"),
    [
        ("x: !!python/object/apply:os.mkdir [ran]", "line 3: tags such as"),
        ("a: &a [x, x]\nb: [*a, *a]", "line 4: an alias"),
        ("a: &a [x]\n" + "val: *a\n" * 17, "line 20: an alias"),
        ("x: " + "[" * 5000, "line 3: .*(limit of 200|maximum nesting)"),  # Or libyaml's own.
        ("nc: 3", "line 3: `nc` is 3, but `names` has 2"),
        ("names: {99999999999: a}", "line 3: expected a whole number"),
        ("kpt_shape: [17]", "line 3: `kpt_shape` must"),
        ("\tval: x", "line 3: it is not valid YAML"),
    ],
    ids=range(8),
)
def test_a_bad_yaml(tmp_path, yaml, cause):
    with pytest.raises(fio.DataError, match=f"data.yaml: {cause}"):
        fio.open(dataset(tmp_path, LINE, yaml=yaml))


def test_large_files_meet_a_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTIO_MAX_HEADER_BYTES", "100")
    with pytest.raises(fio.DataError, match="0.txt: .*header_bytes"):
        fio.Yolo(dataset(tmp_path, LINE * 9))
    with pytest.raises(fio.DataError, match="data.yaml: .*header_bytes"):
        fio.Yolo(dataset(tmp_path, LINE, yaml="#" * 100))


def test_without_pyyaml(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(fio.UsageError, match="extra 'yolo'"):
        fio.Yolo(dataset(tmp_path, LINE))


def test_the_sidecar_follows_every_label_file(tmp_path, monkeypatch):
    monkeypatch.setattr("pyfastio._sources.boxes.table._MANY_FILES", 2)
    path = dataset(tmp_path, LINE, LINE, LINE)
    expected = snapshot(list(fio.Yolo(path)))
    state = fio.Loader(path, 1).state_dict()
    with monkeypatch.context() as patch:
        patch.delattr("pyfastio._sources.yolo.labels.LabelParser.add")
        assert snapshot(list(fio.Yolo(path))) == expected
    put(tmp_path, {"labels/2.txt": b"0" + LINE[1:]})
    os.utime(tmp_path / "labels/2.txt", (1, 1))
    assert fio.Yolo(path)[2]["labels"].tolist() == [1]
    with pytest.raises(fio.UsageError):
        fio.Loader(path, 1).load_state_dict(state)
