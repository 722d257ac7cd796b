"""Tables as datasets publish them give the right files, or a message with the call that does."""

import json
import re
import warnings

import numpy as np
import pytest

import pyfastio as fio
from packs import fastio, put, ramp
from photos import encode, pillow_rgb
from pyfastio import fields as F
from pyfastio._sources.manifest import parsing
from tars import jpeg

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
BREEDS = b"id,breed\na1f,pug\nb2e,collie\nc.3,pug\n"
DOGS = {"train/a1f.jpg": jpeg(0), "train/b2e.JPEG": jpeg(1), "train/c.3.jpg": jpeg(2)}
BY_ID = {"id": F.Image, "breed": F.Text}


@pytest.fixture(autouse=True, params=["small", "with a sidecar"])
def size(request, monkeypatch):
    if request.param != "small":
        monkeypatch.setattr(parsing, "_SIDECAR_FROM_BYTES", 0)


def advised(path, cause, **options):
    """The source from the call that the error or the warning of this opening ends with."""
    for _ in range(2):  # The second may come from a sidecar.
        with pytest.raises((fio.DataError, UserWarning), match=cause) as caught:
            fio.Manifest(path, **options)
    return eval(re.search(r"fio\.Manifest\(.*", str(caught.value))[0])


def column(source, name):
    return [sample[name] for sample in source]


def has_photos(source, name, seeds):
    return np.array_equal(column(source, name), [pillow_rgb(jpeg(seed)) for seed in seeds])


def test_declared_ids_find_their_files(tmp_path):
    put(tmp_path, DOGS | {"labels.csv": BREEDS, "train/a1f.json": b"{}"})
    source = fio.Manifest(tmp_path / "labels.csv", root=tmp_path / "train", fields=BY_ID)
    assert has_photos(source, "id", [0, 1, 2])
    fio.pack(source, tmp_path / "a.fio")
    assert has_photos(fio.open(tmp_path / "a.fio"), "id", [0, 1, 2])


def test_a_kaggle_table_says_how_to_read_its_images(tmp_path):
    put(tmp_path, DOGS | {"labels.csv": BREEDS, "test/x9.jpg": jpeg(3)})
    source = advised(tmp_path / "labels.csv", "column 'id' names files without their extension")
    assert has_photos(source, "id", [0, 1, 2])
    assert column(source, "breed") == ["pug", "collie", "pug"]
    options = {"rename": {"image": "id", "label": "breed"}, "classes": "sorted"}
    fields = {"image": F.Image(channels=1), "label": F.Int}
    source = advised(tmp_path / "labels.csv", "without an extension", fields=fields, **options)
    assert (column(source, "label"), source[0]["image"].shape[2]) == ([1, 0, 1], 1)
    assert fio.Manifest(tmp_path / "labels.csv", fields={"id": F.Text})[0] == {"id": "a1f"}


@pytest.mark.parametrize(
    "table",
    [
        "id,label\n0998,1\n0999,0\n1000,1\n1001,1\n1002,0\n",
        "id,label\n998,1\n999,0\n1000,1\n1001,1\n1002,0\n",
        json.dumps([{"id": 998 + n, "label": n % 2} for n in range(5)]),
    ],
    ids=["zeros", "zeros dropped", "JSON"],
)
def test_numbers_as_ids(tmp_path, table):
    files = {f"train/{998 + n:04}.jpg": jpeg(n) for n in range(5)}
    put(tmp_path, files | {name.replace("train", "test"): jpeg(9) for name in files})
    source = advised(put(tmp_path, {"labels.txt": table.encode()}) / "labels.txt", "test has files")
    assert has_photos(source, "id", range(5))


def test_an_id_that_fits_two_files_or_none_is_never_guessed(tmp_path):
    png = encode(ramp((16, 24), "uint8"), "PNG")
    put(tmp_path, DOGS | {"train/m.csv": BREEDS + b"d4,pug\ne5,pug\n", "train/e5.jpg": jpeg(4)})
    put(tmp_path, {"train/b2e.png": png})
    with pytest.warns(UserWarning, match="line 3: 2 row.*'b2e' may be 'b2e.JPEG' or 'b2e.png'"):
        source = fio.Manifest(tmp_path / "train/m.csv", fields=BY_ID)
    with pytest.raises(fio.DataError, match="line 5.*no file in .* is called 'd4'"):
        source[3]
    put(tmp_path, {f"train/{name}.png": png for name in ("a1f", "c.3", "d4", "e5")})
    with pytest.raises(fio.DataError, match="fit several files, such as 'a1f.jpg' and 'a1f.png'"):
        fio.Manifest(tmp_path / "train/m.csv", fields=BY_ID)
    masks = fio.Manifest(tmp_path / "train/m.csv", fields={"id": F.Mask})
    assert np.array_equal(masks[0]["id"], ramp((16, 24), "uint8"))


def test_ids_of_arrays(tmp_path):
    np.save(put(tmp_path, {"m.csv": b"id,target\n00f3,1\n"}) / "00f3.npy", ramp((2, 3), "int16"))
    source = advised(tmp_path / "m.csv", "00f3.npy")
    assert np.array_equal(source[0]["id"], ramp((2, 3), "int16"))


def test_files_that_are_spread_over_folders(tmp_path):
    put(tmp_path, {f"imgs/c{n}/img_{n}.jpg": jpeg(n) for n in range(3)})
    for end in ("", ".jpg"):
        rows = "".join(f"img_{n}{end},c{n}\n" for n in (2, 0, 1))
        put(tmp_path, {"m.csv": f"img,classname\n{rows}".encode()})
        assert has_photos(advised(tmp_path / "m.csv", "imgs"), "img", [2, 0, 1])


def test_places365(tmp_path):
    put(tmp_path, {"data_256/a/abbey/01.jpg": jpeg(0), "data_256/b/barn/in/01.jpg": jpeg(1)})
    put(tmp_path, {"train.txt": b"/a/abbey/01.jpg 0\n/b/barn/in/01.jpg 40\n"})
    source = advised(tmp_path / "train.txt", "not in")
    assert has_photos(source, "image", [0, 1]) and column(source, "label") == [0, 40]


def test_tiny_imagenet(tmp_path):
    put(tmp_path, {f"val/images/val_{n}.JPEG": jpeg(n) for n in range(2)})
    rows = b"val_0.JPEG\tn09\t0\t32\t44\t62\nval_1.JPEG\tn04\t52\t55\t57\t59\n"
    path = put(tmp_path, {"val/val_annotations.txt": rows}) / "val/val_annotations.txt"
    source = advised(path, "not in", classes="sorted")
    assert has_photos(source, "image", [0, 1]) and column(source, "label") == [1, 0]


def test_imagenets_solution_file(tmp_path):
    put(tmp_path, {f"ILSVRC/Data/CLS-LOC/val/val_0{n}.JPEG": jpeg(n) for n in range(3)})
    rows = "val_02,n03995372 85 1 499 272 \nval_00,n01440764 1 2 3 4 n01440764 5 6 7 8 \n"
    rows = f"ImageId,PredictionString\n{rows}val_01,n03995372 1 1 9 9 \n"
    put(tmp_path, {"LOC_val_solution.csv": rows.encode()})
    source = advised(tmp_path / "LOC_val_solution.csv", "without their extension")
    assert has_photos(source, "image", [2, 0, 1]) and column(source, "label") == [1, 0, 1]
    assert source.classes == ["n01440764", "n03995372"]


def test_ids_that_start_with_their_class_folder(tmp_path):
    ids = [f"n{number:08}_1" for number in range(0, 220, 55)]
    for number in range(220):
        (tmp_path / f"train/n{number:08}").mkdir(parents=True)
    put(tmp_path, {f"train/{key[:9]}/{key}.JPEG": jpeg(n) for n, key in enumerate(ids)})
    put(tmp_path, {"m.csv": ("image_id,x\n" + "".join(f"{key},1\n" * 3 for key in ids)).encode()})
    assert has_photos(advised(tmp_path / "m.csv", "train"), "image_id", sorted([0, 1, 2, 3] * 3))


def test_the_lists_of_pascal_voc(tmp_path):
    put(tmp_path, {f"JPEGImages/00000{n}.jpg": jpeg(n) for n in range(3)})
    mask = ramp((16, 24), "uint8")
    put(tmp_path, {f"SegmentationClass/00000{n}.png": encode(mask, "PNG") for n in range(3)})
    lists = {"val.txt": b"000002\n000000\n", "cat_val.txt": b"000002 -1\n000000  1\n"}
    folder = put(tmp_path / "ImageSets/Main", lists)
    assert has_photos(advised(folder / "val.txt", "JPEGImages"), "image", [2, 0])
    masks = advised(folder / "val.txt", "SegmentationClass", fields={"mask": F.Mask})
    assert np.array_equal(masks[0]["mask"], mask)
    source = advised(folder / "cat_val.txt", "JPEGImages")
    assert has_photos(source, "image", [2, 0]) and column(source, "label") == [-1, 1]


def test_yolo_lists(tmp_path):
    put(tmp_path, {f"images/train/{n}.jpg": jpeg(n) for n in range(2)})
    put(tmp_path, {"train.txt": b"./images/train/1.jpg\n./images/train/0.jpg\n"})
    assert has_photos(fio.open(tmp_path / "train.txt"), "image", [1, 0])
    put(tmp_path, {"labels/train/0.txt": b"3 0.5 0.5 0.2 0.1\n"})
    assert has_photos(advised(tmp_path / "train.txt", "YOLO labels.*not read"), "image", [1, 0])


@pytest.mark.parametrize("start", ["data/", "/content/set/", "C:\\set\\"])
def test_paths_from_another_machine(tmp_path, start):
    put(tmp_path, {"obj/a.jpg": jpeg(0), "m.txt": f"{start}obj/a.jpg\n".encode()})
    with pytest.warns(UserWarning, match="start with .*root="):
        assert has_photos(fio.open(tmp_path / "m.txt"), "image", [0])
    assert has_photos(fio.Manifest(tmp_path / "m.txt", root=tmp_path / "obj"), "image", [0])


def test_one_split_never_stands_in_for_another(tmp_path):
    put(tmp_path, {"val/cat/1.jpg": jpeg(0), "m.txt": b"train/cat/1.jpg 0\n"})
    elsewhere = put(tmp_path / "a/b/train", {"cat/1.jpg": jpeg(1)})
    assert has_photos(fio.Manifest(tmp_path / "m.txt", root=elsewhere), "image", [1])
    with pytest.raises(fio.DataError, match="not in .*val, so pass root="):
        fio.Manifest(tmp_path / "m.txt", root=tmp_path / "val")


def test_an_example_submission_lists_the_test_set(tmp_path):
    files = {"train/1.jpg": jpeg(0), "test/1.jpg": jpeg(1), "a/1.jpg": jpeg(2)}
    put(tmp_path, files | {"sampleSubmission.csv": b"id,label\n1,cat\n"})
    assert has_photos(advised(tmp_path / "sampleSubmission.csv", "names files"), "id", [1])


def test_one_file_is_not_reported_in_two_folders(tmp_path):
    put(tmp_path, {"data/a/abbey/1.jpg": jpeg(0), "m.txt": b"/a/abbey/1.jpg 0\n"})
    assert has_photos(advised(tmp_path / "m.txt", r"1\.jpg; to read them"), "image", [0])


def test_tables_that_name_no_files_raise_no_alarm(tmp_path):
    put(tmp_path, {"plots/0.jpg": jpeg(0), "plots/1.jpg": jpeg(1)})
    rows = "".join(f"{n},this is a text,{n % 2}\n" for n in range(9))
    path = put(tmp_path, {"m.csv": f"id,text,label\n{rows}".encode()}) / "m.csv"
    assert len(fio.open(path)) == 9
    assert "all good" in fastio("verify", path).out


@pytest.mark.parametrize(
    ("files", "status", "said"),
    [
        (DOGS | {"m.csv": BREEDS}, 1, "column 'id' names were never opened"),
        ({"m.csv": BREEDS}, 0, "no file was opened; if column 'id'"),
        ({"m.csv": b"image,n\nhttps://a.test/1.jpg,1\n"}, 0, "no file was opened"),
        ({"m.csv": b"image_id,caption\na1f,a pug on a mat\n"}, 0, "if column 'image_id'"),
        ({"m.csv": b'{"images": ["a.jpg", "b.jpg"]}'}, 0, "if column 'images'"),
        ({"m.csv": b"scan,n\na.dcm,1\n", "a.dcm": b""}, 1, "column 'scan' names were never"),
        (DOGS | {"m.csv": b"a,b\ntrain/a1f.jpg,gone.jpg\n"}, 1, "column 'b' names were never"),
    ],
    ids=range(7),
)
def test_verify_says_when_it_opened_no_image(tmp_path, files, status, said):
    with warnings.catch_warnings(action="ignore"):
        result = fastio("verify", put(tmp_path, files) / "m.csv")
    assert (result.status, said in result.out, "all good" in result.out) == (status, True, False)
