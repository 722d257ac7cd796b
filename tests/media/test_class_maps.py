"""Files of class numbers are not read as photos in silence, and pictures raise no false alarm."""

import warnings

import numpy as np
import PIL.Image
import pytest

import pyfastio as fio
from image_files import saved
from packs import put
from photos import encode, photo
from pyfastio import fields as F
from tars import write_tar

PIXELS = photo(48, 64)
PHOTO = PIL.Image.fromarray(PIXELS)
CLASSES = np.kron(np.array([[0, 1, 15], [20, 0, 7]], np.uint8), np.ones((24, 22), np.uint8))[:, :64]
NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def with_palette(numbers, colours):
    picture = PIL.Image.fromarray(numbers)
    picture.putpalette(np.random.default_rng(1).integers(0, 256, 3 * colours).tolist())
    return picture


PLAIN_MAPS = {
    "palette": with_palette(CLASSES, 256),
    "palette, scattered": with_palette(NOISE[:, :, 0] % 21, 256),
    "16-bit": PIL.Image.fromarray(CLASSES.astype(np.uint16)),
}
MAPS_BESIDE_A_PHOTO = {
    **PLAIN_MAPS,
    "short palette": with_palette(CLASSES % 2, 2),
    "instances": PIL.Image.fromarray(CLASSES.astype(np.uint16) * 1000),
    "8-bit": PIL.Image.fromarray(CLASSES),
}
PICTURES = {
    "quantised": PHOTO.quantize(256),
    "few colours": PHOTO.quantize(16),
    "dithered": PHOTO.convert("P"),
    "grey": PHOTO.convert("L"),
    "deep grey": PIL.Image.fromarray(NOISE[:, :, 0] * np.uint16(256) + NOISE[:, :, 1]),
}
LONE_PICTURES = {
    **PICTURES,
    "icon": with_palette(CLASSES % 3, 3),
    "quantised noise": PIL.Image.fromarray(NOISE).quantize(16),
    "scan": PHOTO.convert("1"),
}


def in_manifest(root, picture):
    put(root, {"a.jpg": encode(PIXELS), "a.png": saved(picture, "PNG")})
    (root / "a.csv").write_text("image,target\na.jpg,a.png\n")
    return root / "a.csv"


def in_tar(root, picture):
    members = {"a.jpg": encode(PIXELS), "a.target.png": saved(picture, "PNG")}
    return write_tar(root / "a.tar", members)


def in_dataset(root, picture):
    return [{"image": PHOTO, "target": picture}]


@pytest.fixture(autouse=True)
def no_other_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.mark.parametrize("holder", [in_manifest, in_tar, in_dataset])
@pytest.mark.parametrize("case", MAPS_BESIDE_A_PHOTO)
def test_the_warning_gives_the_declaration_that_keeps_the_classes(tmp_path, holder, case):
    given = holder(tmp_path, picture := MAPS_BESIDE_A_PHOTO[case])
    with pytest.warns(UserWarning, match="target.* seems to hold class numbers") as caught:
        name = next(name for name in fio.open(given).fields if "target" in name)
    (warning,) = caught
    kind = eval(str(warning.message).split("declare it as ")[1].split(", or")[0])
    assert np.array_equal(fio.open(given, fields={name: kind})[0][name], picture)
    assert fio.open(given, fields={name: F.Image})[0][name].shape == (48, 64, 3)


@pytest.mark.parametrize("case", PLAIN_MAPS)
def test_a_folder_of_classes_warns_when_opened_or_packed(tmp_path, case):
    picture = PLAIN_MAPS[case]
    empty = picture.point(lambda value: value * 0)
    files = {"0.png": saved(empty, "PNG"), "1.png": b"damaged", "2.png": saved(picture, "PNG")}
    root = put(tmp_path / "in", files)
    with pytest.warns(UserWarning, match="class numbers"):
        fio.ImageFolder(root)
    (root / "1.png").unlink()
    with pytest.warns(UserWarning, match="class numbers"):
        fio.pack(root, tmp_path / "a.fio")
    assert np.array_equal(fio.open(root, fields={"image": F.Mask})[1]["image"], picture)
    assert fio.open(root, fields={"image": F.Image})[1]["image"].shape == (48, 64, 3)


@pytest.mark.parametrize("case", PICTURES)
def test_a_second_picture_is_no_class_map(tmp_path, case):
    assert fio.open(in_manifest(tmp_path, PICTURES[case])).fields["target"] == F.Image()


@pytest.mark.parametrize("case", LONE_PICTURES)
def test_a_lone_picture_is_no_class_map(tmp_path, case):
    root = put(tmp_path, {"cat/a.png": saved(LONE_PICTURES[case], "PNG")})
    assert fio.open(root)[0]["image"].shape == (48, 64, 3)
