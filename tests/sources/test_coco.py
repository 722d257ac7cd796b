"""fio.Coco, against pycocotools."""

import contextlib
import copy
import os
import shutil
import sys
import warnings

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot, transformed
from photos import pillow_rgb
from pyfastio._sources.coco import document as coco_document
from scenes import save, write_scenes
from sidecars import sealed_sidecar, sidecar_parts

COCO = pytest.importorskip("pycocotools.coco").COCO
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

EVERYTHING = {"masks": True, "keypoints": True, "crowds": "flag"}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    return root / "images", write_scenes(root)


@pytest.fixture
def document(scenes):
    return copy.deepcopy(scenes[1])


@pytest.fixture(autouse=True)
def sidecars_beside_the_data(monkeypatch):
    for variable in ("FASTIO_SIDECAR_DIR", "FASTIO_TAR_INDEX_DIR"):
        monkeypatch.delenv(variable, raising=False)


def save_large(document, path, encoding="utf-8"):
    """Large enough to get a sidecar."""
    return save({"info": " " * (2 << 20), **document, "licenses": " " * (2 << 20)}, path, encoding)


@pytest.fixture(params=["parsed", "from its sidecar"])
def opened(request, scenes, document, tmp_path):
    """Opens `document` as the test has changed it."""

    def open_it(encoding="utf-8", **options):
        if request.param == "parsed":
            return fio.Coco(scenes[0], save(document, tmp_path / "a.json", encoding), **options)
        path = save_large(document, tmp_path / "a.json", encoding)
        with contextlib.suppress(fio.DataError), warnings.catch_warnings(action="ignore"):
            fio.Coco(scenes[0], path, **options)
        return fio.Coco(scenes[0], path, **options)

    return open_it


@pytest.fixture
def parses(monkeypatch):
    """Has an entry for each time that an annotation file was parsed."""
    calls, parse = [], coco_document.parse_json
    monkeypatch.setattr(
        coco_document, "parse_json", lambda *a, **k: calls.append(1) or parse(*a, **k)
    )
    return calls


def samples(source):
    return [source[index] for index in range(len(source))]


def check_against_pycocotools(images, annotations, **options):
    source, reference = fio.Coco(images, annotations, **options), COCO(annotations)
    category_ids = [None, *(each["id"] for each in reference.dataset["categories"])]
    with fio.Loader(source, 7, ragged=["image"]) as loader:
        rows = [
            {name: batch[name][row] for name in batch}
            for batch in loader
            for row in range(len(batch["image"]))
        ]
    assert [row["image_id"] for row in rows] == sorted(reference.imgs)
    for row in rows:
        objects = reference.imgToAnns[row["image_id"]]
        pixels = pillow_rgb(images / reference.imgs[row["image_id"]]["file_name"])
        np.testing.assert_array_equal(row["image"], pixels)
        corners = [[x, y, x + w, y + h] for x, y, w, h in (each["bbox"] for each in objects)]
        np.testing.assert_array_equal(row["boxes"], np.float32(corners).reshape(-1, 4), strict=True)
        assert [category_ids[n] for n in row["labels"]] == [each["category_id"] for each in objects]
        assert row["iscrowd"].tolist() == [each["iscrowd"] for each in objects]
        assert row["masks"].shape == (len(objects), *pixels.shape[:2])
        for place, each in enumerate(objects):
            assert (row["masks"][place] == reference.annToMask(each)).all()
            if "keypoints" in row:
                points = row["keypoints"][place].reshape(-1)
                assert (points == np.float32(each.get("keypoints", 0))).all()
    assert snapshot(source[-1]["masks"]) == snapshot(rows[-1]["masks"])
    return source


def test_every_field_is_what_pycocotools_reads(scenes, document, tmp_path):
    plain = COCO(save(document, tmp_path / "plain.json"))
    for each in document["annotations"][::2]:
        compressed = plain.annToRLE(each)
        each["segmentation"] = {**compressed, "counts": compressed["counts"].decode()}
    for path in (tmp_path / "plain.json", save(document, tmp_path / "compressed.json")):
        source = check_against_pycocotools(scenes[0], path, **EVERYTHING)
    assert source.classes == ["background", "person", "crème brûlée", "kite"]
    assert source.fields["keypoints"].flip_order == (0, 2, 1, 4, 3)


@pytest.mark.parametrize("name", ["instances", "person_keypoints"])
def test_real_annotations_are_what_pycocotools_reads(real_data, name):
    root, people = real_data / "coco", name == "person_keypoints"
    path, options = root / "annotations" / f"{name}_val2017.json", {"keypoints": people}
    source = check_against_pycocotools(root / "val2017", path, **EVERYTHING | options)
    if people:
        swapped = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)
        assert source.fields["keypoints"].flip_order == swapped


@pytest.mark.parametrize("vertex", [655.35, 655.36, -3.5, 20.005, 7, 900_000])
def test_polygons_from_a_sidecar_are_what_pycocotools_reads(
    scenes, document, tmp_path, parses, vertex
):
    document["annotations"][0]["segmentation"][0][2] = vertex
    path = save_large(document, tmp_path / "a.json")
    for _ in range(2):
        check_against_pycocotools(scenes[0], path, **EVERYTHING)
    assert len(parses) == 1


def test_a_vertex_is_not_rounded_to_save_room(opened, document):
    # pycocotools rounds to fifths of a pixel, so these two lie on either side of a pixel's edge.
    for right, columns in [(20.499, 10), (20.501, 11)]:
        document["annotations"][0]["segmentation"] = [[10, 10, right, 10, right, 20, 10, 20]]
        assert opened(masks=True)[-2]["masks"][0].sum() == 10 * columns


def test_only_a_large_file_gets_a_sidecar_which_serves_many_options(
    scenes, document, tmp_path, parses
):
    choices = [{}, {"crowds": "drop"}, {"raw_labels": True}, {"skip_empty": True}]
    choices += [{"min_size": 15}, {"masks": True}, {"keypoints": True}, EVERYTHING]

    def everything(path):
        sources = [fio.Coco(scenes[0], path, **options) for options in choices]
        return [(snapshot(samples(s)), s.fields, s.classes, s._identity()) for s in sources]

    expected = everything(path := save(document, tmp_path / "a.json"))
    assert (len(parses), os.listdir(tmp_path)) == (8, ["a.json"])
    assert everything(save_large(document, path)) == everything(path) == expected
    assert len(parses) == 8 + 4


def test_an_edit_that_keeps_the_size_and_date_is_seen(scenes, document, tmp_path):
    for left in (1, 2):
        document["annotations"][0]["bbox"] = [left, 1, 5, 5]
        os.utime(path := save_large(document, tmp_path / "a.json"), (10**9, 10**9))
        assert fio.Coco(scenes[0], path)[-2]["boxes"][0].tolist() == [left, 1, left + 5, 6]


def test_a_sidecar_does_not_lift_the_limit_on_nesting(opened, monkeypatch):
    opened()
    monkeypatch.setenv("FASTIO_MAX_NESTING", "4")
    with pytest.raises(fio.DataError, match="a.json: the JSON has 5 levels"):
        opened()


def test_a_sidecar_whose_arrays_disagree_is_built_again(scenes, document, tmp_path, parses):
    path = save_large(document, tmp_path / "a.json")
    expected = snapshot(samples(fio.Coco(scenes[0], path)))
    (sidecar,) = (tmp_path / ".fastio").iterdir()
    header, body = sidecar_parts(sidecar.read_bytes())
    header["notes"]["category_ids"].pop()
    sidecar.write_bytes(sealed_sidecar(header, body))
    assert (snapshot(samples(fio.Coco(scenes[0], path))), len(parses)) == (expected, 2)


def test_options(opened, document):
    def total(source):
        return sum(len(sample["boxes"]) for sample in samples(source))

    objects = document["annotations"]
    assert list(opened().fields) == ["image", "boxes", "labels", "image_id"]
    assert (len(opened()), len(opened(skip_empty=True))) == (8, 7)
    assert total(opened(crowds="drop")) == sum(not each["iscrowd"] for each in objects)
    raw = opened(raw_labels=True)
    assert {label for each in samples(raw) for label in each["labels"]} == {7, 2, 40}
    assert raw.classes[40] == "kite"
    objects[0]["bbox"][2], objects[1]["bbox"][3] = 0, 0.1
    with pytest.warns(UserWarning, match=f"leaving out 1 of {len(objects)} object"):
        assert (total(opened()), total(opened(min_size=0))) == (len(objects) - 1, len(objects))


def test_packed_or_not_fused_or_not_the_batches_are_the_same(opened, tmp_path, monkeypatch):
    def batches(source, **options):
        steps = [T.RandomIoUCrop(), T.RandomResizedCrop((30, 41))]
        steps += [T.RandomHorizontalFlip(), T.Resize((50, 33))]
        steps += [T.RandomVerticalFlip(), T.CenterCrop(32), T.Crop(-3, 2, 30, 40)]
        with fio.Loader(source, 3, pipeline=steps, shuffle=True, **options) as loader:
            return snapshot(loader)

    source, packed = opened(**EVERYTHING), tmp_path / "scenes.fio"
    expected = batches(source, threads=0)
    assert batches(source, threads=3) == batches(source, processes=1) == expected
    assert batches(source, cache="memory") == expected
    fio.pack(source, packed)
    values = snapshot(samples(source))
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    assert batches(packed, threads=2) == expected
    with fio.open(packed) as file:
        assert (file.fields, file.classes) == (source.fields, source.classes)
        assert snapshot(samples(file)) == values
        assert packed.stat().st_size < sum(each["masks"].size for each in samples(file)) / 2
    with pytest.raises(fio.FastioError, match="needs the extra 'coco'"):
        opened(masks=True)


def test_a_mirror_swaps_left_and_right_but_a_half_turn_does_not(opened):
    source = opened(keypoints=True)
    plain = transformed(source, [])
    mirrored = transformed(source, [T.RandomHorizontalFlip(1)])
    turned = transformed(source, [T.RandomHorizontalFlip(1), T.RandomVerticalFlip(1)])
    for row, points in enumerate(plain["keypoints"]):
        height, width = plain["image"][row].shape[:2]
        expected = points[:, [0, 2, 1, 4, 3]] * [-1, 1, 1] + [width - 1, 0, 0]
        np.testing.assert_allclose(mirrored["keypoints"][row], expected, atol=1e-4)
        expected = points * [-1, -1, 1] + [width - 1, height - 1, 0]
        np.testing.assert_allclose(turned["keypoints"][row], expected, atol=1e-4)


def test_flip_orders_that_cannot_work(opened, document):
    for order, shape in [((1, 2, 0), (3, 2)), ((0, 5), (2, 2)), ((1, 0), (3, 2)), ((1, 0), None)]:
        with pytest.raises(ValueError, match="flip_order"):
            fio.fields.Keypoints(shape=shape, flip_order=order)
    document["categories"][2]["keypoints"] = ["left tip", "right tip"]
    with pytest.raises(fio.DataError, match=r"category 40 pairs .* pass flip_order="):
        opened(keypoints=True)
    assert opened(keypoints=True, flip_order=range(5))[0]["keypoints"].shape[1:] == (5, 3)


def test_exif_is_not_applied_and_an_image_of_another_size_is_an_error(scenes, document, tmp_path):
    images = shutil.copytree(scenes[0], tmp_path / "images")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pillow_rgb(images / "7.jpg")).save(images / "7.jpg", exif=exif)
    source = fio.Coco(images, save(document, tmp_path / "a.json"), exif=False)
    fio.pack(source, tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed:
        for image in (source[0]["image"], packed[0]["image"], transformed(source, [])["image"][0]):
            np.testing.assert_array_equal(image, pillow_rgb(images / "7.jpg"))
    entry = document["images"][7]
    entry["height"], entry["width"] = entry["width"], entry["height"]
    source = fio.Coco(images, save(document, tmp_path / "a.json"), exif=False)
    for use in (lambda: transformed(source, []), lambda: fio.pack(source, tmp_path / "b.fio")):
        with pytest.raises(fio.DataError, match=r"sample 0 \(7.jpg\).*would not fit.*EXIF"):
            use()


def respelt(value, spell):
    if isinstance(value, dict):
        return {key: respelt(item, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [respelt(item, spell) for item in value]
    return value if isinstance(value, str) else spell(value)


@pytest.mark.parametrize(("encoding", "spell"), [("utf-8-sig", str), ("utf-16", float)])
def test_files_as_other_tools_write_them(opened, document, encoding, spell):
    expected = snapshot(samples(opened(**EVERYTHING)))
    document.update(respelt(document, spell))
    for image in document["images"]:
        image["file_name"] = "..\\images\\" + image["file_name"]
    assert snapshot(samples(opened(encoding, **EVERYTHING))) == expected


def test_text_ids_subsets_and_test_sets(opened, document, tmp_path):
    expected = snapshot([each["boxes"] for each in samples(opened())])
    for each in document["images"]:
        each["id"] = f"frame {each['id']}"
        del each["width"], each["height"]
    for each in document["annotations"]:
        each["image_id"] = f"frame {each['image_id']}"
    fio.pack(opened(), tmp_path / "a.fio")
    for source in (opened(), tmp_path / "a.fio"):
        batch = fio.Loader(source, 8, fields=["boxes", "image_id"]).peek()
        assert (snapshot(batch["boxes"]), batch["image_id"][0]) == (expected, "frame 27")
    del document["images"][-1]
    with pytest.warns(UserWarning, match=r"leaving out \d+ annotation"):
        assert snapshot([each["boxes"] for each in samples(opened())]) == expected[1:]
    del document["annotations"], document["categories"]
    assert {each["boxes"].shape for each in samples(opened())} == {(0, 4)}


@pytest.mark.parametrize(
    ("table", "key", "value", "message"),
    [
        ("annotations", "bbox", None, "annotation 1003 has no 'bbox'"),
        ("annotations", "bbox", [1, 2, 3], r"annotation 1003 has bbox \[1, 2, 3\]"),
        ("annotations", "bbox", [1, 2, -3, 4], "annotation 1003 has bbox"),
        ("annotations", "bbox", [float("nan"), 2, 3, 4], "annotation 1003 has bbox"),
        ("annotations", "bbox", "1234", "annotation 1003 has bbox"),
        ("annotations", "category_id", 3, "1003 has category_id 3: 'categories' does not"),
        ("annotations", "iscrowd", "maybe", "annotation 1003 has iscrowd"),
        ("annotations", "keypoints", [1, 2, 2], "annotation 1003 has keypoints"),
        ("images", "id", 90, "image 90 has id 90: another image"),
        ("images", "file_name", None, "image 63 has no 'file_name'"),
        ("images", "width", 6.5, "image 63 has width 6.5"),
        ("images", "width", None, "masks need the width and height of '3.jpg'"),
    ],
)
def test_a_bad_entry_is_named_on_opening(opened, document, table, key, value, message):
    document[table][3][key] = value
    with pytest.raises(fio.DataError, match=f"a.json: .*{message}"):
        opened(**EVERYTHING)


@pytest.mark.parametrize(
    "segmentation",
    [
        [],
        [[1, 2, 3, 4, 5, 6, 7]],
        [[1, 2, 3, 4, 5, float("nan")]],
        [[1, 2, 3, 4, 5, 1e12]],
        {"counts": [5, 5]},
        {"counts": "0`"},
        {"counts": "é"},
        {"size": [3, 3], "counts": [9]},
        "mask.png",
    ],
)
def test_a_bad_segmentation_fails_its_sample_alone(opened, document, tmp_path, segmentation):
    document["annotations"][3]["segmentation"] = segmentation
    source = opened(masks=True)
    with pytest.raises(fio.DataError, match=r"\(4.jpg\).*'masks'.*annotation 1003 in .*a.json"):
        transformed(source, [])
    with pytest.warns(UserWarning, match="leaves out 1 bad sample"):
        fio.pack(source, tmp_path / "a.fio", on_error="skip")


def test_the_wrong_file_or_folder(scenes, document, tmp_path):
    images, path = scenes[0], save(document, tmp_path / "a.json")
    (tmp_path / "cut.json").write_bytes(path.read_bytes()[:500])
    bare = {**document, "annotations": [], "categories": []}
    for arguments, message in [
        ((path, images), "is not a folder"),
        ((tmp_path, path), "such as '7.jpg', are not in"),
        ((images, tmp_path / "absent.json"), "absent.json: cannot read it"),
        ((images, tmp_path / "cut.json"), "not valid JSON: .*line 1"),
        ((images, save(document, tmp_path / "b.json", "cp1252")), "save the file as UTF-8"),
        ((images, save(document["annotations"], tmp_path / "c.json")), "lists no images"),
        ((images, save(bare, tmp_path / "d.json")), "has no keypoints"),
    ]:
        with pytest.raises(fio.DataError, match=message):
            fio.Coco(*arguments, keypoints=True)


def test_run_length_masks_as_the_format_specifies_them():
    def masks(*numbers):
        file = b"\x89RLE" + np.array(numbers, "<u4").tobytes()
        kinds = {"boxes": fio.fields.Boxes(), "masks": fio.fields.Mask(per="boxes")}
        return fio.open([{"boxes": np.ones((2, 4)), "masks": file}], fields=kinds)[0]["masks"]

    assert masks(2, 2, 3, 0, 3, 8, 1).tolist() == [[[1, 1, 0], [1, 0, 0]], [[0, 0, 0], [0, 0, 1]]]
    for numbers, message in [
        ((2, 2), "cut short"),
        ((2, 2, 3, 5, 8), "do not add up"),
        ((2, 0, 3), "impossible"),
        ((1, 2, 3, 6), "for the 2 boxes"),
    ]:
        with pytest.raises(fio.DataError, match=message):
            masks(*numbers)
