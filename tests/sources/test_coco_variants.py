"""COCO files of turned photos, of LVIS, and of boxes that the default leaves out."""

import warnings

import numpy as np
import pytest
from PIL import Image, ImageOps

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import fastio, put
from photos import encode, photo, pillow_rgb
from scenes import save, write_scenes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def turned(orientation, format="JPEG", pixels=None):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(photo(16, 24) if pixels is None else pixels, format, exif=exif)


def coco(root, files, boxes=([1, 2, 3, 4],), **image):
    """The arguments of a `fio.Coco` whose first image has the boxes."""
    images = [{"id": n, "file_name": name, **image} for n, name in enumerate(files)]
    objects = [{"image_id": 0, "category_id": 1, "bbox": box} for box in boxes]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1}]}
    return put(root / "images", files), save(document, root / "a.json")


def test_turned_photos_give_the_batches_of_their_upright_copies(tmp_path):
    pytest.importorskip("pycocotools")
    document = write_scenes(tmp_path)
    for orientation, image in enumerate(document["images"], 1):
        pixels = pillow_rgb(path := tmp_path / "images" / image["file_name"])
        path.write_bytes(
            turned(orientation, "JPEG", pixels.swapaxes(0, 1) if orientation > 4 else pixels)
        )
        with Image.open(path) as stored:
            upright = np.asarray(ImageOps.exif_transpose(stored))
        put(tmp_path / "upright", {path.name: encode(upright, "PNG")})
    file, options = save(document, tmp_path / "a.json"), {"masks": True, "keypoints": True}
    source = fio.Coco(tmp_path / "images", file, exif=True, **options)
    reference = fio.Coco(tmp_path / "upright", file, **options)
    assert snapshot(list(fio.open(source))) == snapshot(list(reference))
    flags = "--annotations", file, "--exif", "--masks", "--keypoints"
    assert fastio("pack", tmp_path / "images", tmp_path / "a.fio", *flags).status == 0
    steps = [T.RandomResizedCrop(20), T.RandomHorizontalFlip()]
    expected = snapshot(fio.Loader(reference, 4, pipeline=steps, threads=0))
    for each in (source, tmp_path / "a.fio"):
        assert snapshot(fio.Loader(each, 4, pipeline=steps, threads=2)) == expected


@pytest.mark.parametrize(
    ("orientation", "format"),
    [*((n, "JPEG") for n in range(2, 9)), (3, "PNG"), (2, "WEBP"), (3, "TIFF")],
)
def test_a_turned_photo_gets_a_warning_unless_exif_is_stated(tmp_path, orientation, format):
    given = coco(tmp_path, {"a": turned(1, format), "b": turned(orientation, format)})
    with pytest.warns(UserWarning, match="such as 'b' have an EXIF orientation.*exif=True"):
        source = fio.Coco(*given)
    assert np.array_equal(*fio.Loader(source, 2).peek()["image"])
    assert snapshot(list(fio.Coco(*given, exif=False))) == snapshot(list(source))


@pytest.mark.parametrize(
    "read",
    [
        lambda source, _: list(source),
        lambda source, _: list(fio.Loader(source, 3)),
        lambda source, _: list(fio.Loader(source, 8, processes=1)),
        lambda source, folder: fio.pack(source, folder / "a.fio"),
        lambda source, folder: fio.pack(source, folder / "set", shard_size=13),
    ],
    ids=["samples", "threads", "processes", "pack", "set"],
)
def test_one_turned_photo_among_many_is_met_when_it_is_read(tmp_path, read):
    files = {f"{n}.jpg": turned(1) for n in range(40)} | {"38.jpg": turned(3), "39.jpg": turned(3)}
    source = fio.Coco(*coco(tmp_path, files))
    with pytest.warns(UserWarning, match="'3[89].jpg' have an EXIF orientation") as caught:
        read(source, tmp_path)
    assert len(caught) == 1


def test_verify_tells_of_one_turned_photo_among_many(tmp_path):
    files = {f"{n}.jpg": turned(3 if n == 39 else 1) for n in range(40)}
    images, annotations = coco(tmp_path, files)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert "'39.jpg' have an EXIF" in fastio("verify", images, "--annotations", annotations).err


@pytest.mark.parametrize(
    ("orientation", "exif", "width", "cure"),
    [(6, False, 16, "exif=True"), (6, True, 24, "exif=False"), (1, True, 16, "no EXIF")],
)
def test_sides_that_are_swapped_get_the_right_cure(tmp_path, orientation, exif, width, cure):
    given = coco(tmp_path, {"a.jpg": turned(orientation)}, width=width, height=40 - width)
    with pytest.raises(fio.DataError, match=f"would not fit.*{cure}"):
        fio.Coco(*given, exif=exif)[0]


def test_lvis_names_its_files_by_their_urls(tmp_path):
    files = {f"{split}2017/1.jpg": encode(photo(8, 8, len(split))) for split in ("train", "val")}
    images = [
        {"id": n, "coco_url": f"http://images.example.invalid/{name}", "neg_category_ids": []}
        for n, name in enumerate(files)
    ]
    objects = [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4]}]
    document = {"images": images, "annotations": objects, "categories": [{"id": 3, "name": "ant"}]}
    source = fio.Coco(put(tmp_path, files), save(document, tmp_path / "lvis.json"))
    assert np.array_equal([each["image"] for each in source], [*map(pillow_rgb, files.values())])
    assert [each["boxes"].tolist() for each in source] == [[], [[1, 2, 4, 6]]]
    with pytest.raises(fio.DataError, match="'train2017/1.jpg', are not in"):
        fio.Coco(tmp_path / "val2017", tmp_path / "lvis.json")


def test_objects_that_the_default_leaves_out_are_counted_from_one_in_a_hundred(tmp_path):
    def boxes(all_boxes, **options):
        return len(
            fio.Coco(*coco(tmp_path, {"a.jpg": turned(1)}, all_boxes), **options)[0]["boxes"]
        )

    box, point = [1, 1, 4, 4], [3, 3, 0, 0]
    assert boxes([box] * 99 + [point]) == 99
    with pytest.warns(UserWarning, match="leaving out 1 of 99 object.*min_size=0 "):
        assert boxes([box] * 98 + [point]) == 98
    assert [boxes([box, point], min_size=size) for size in (0, 0.1)] == [2, 1]
    with pytest.warns(UserWarning, match="leaving out 1 of 2 object.*fractions"):
        assert boxes([[0.1, 0.1, 0.5, 0.5], [0.9, 0.9, 0.05, 0.05]]) == 1
