"""Masks, boxes and keypoints stay aligned with their image."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot, transformed
from photos import photo
from pyfastio.fields import Boxes, Image, Int, Keypoints, Mask

KINDS = {
    "image": Image(),
    "mask": Mask(dtype="int32"),
    "boxes": Boxes(),
    "labels": Int(per="boxes"),
    "instances": Mask(per="boxes"),
    "centres": Keypoints(shape=(None, 1, 3), per="boxes"),
}
BOXES = np.array([[4, 6, 20, 22], [30, 4, 56, 18], [24, 28, 44, 46]], np.float32)


def scene(count=3):
    """Rectangles, each painted with its label in the mask and 50 times that in the image."""
    boxes, labels = BOXES[:count], np.arange(1, count + 1)
    instances = np.zeros((count, 48, 60), np.uint8)
    for instance, (x1, y1, x2, y2) in zip(instances, boxes.astype(int), strict=True):
        instance[y1:y2, x1:x2] = 1
    mask = (instances * labels[:, None, None]).sum(axis=0)
    centres = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.full((count, 1), 2)])[:, None]
    image = np.dstack([50 * mask] * 3).astype(np.uint8)
    return dict(zip(KINDS, (image, mask, boxes, labels, instances, centres), strict=True))


@pytest.mark.parametrize("threads", [0, 2])
def test_every_field_gets_the_same_random_moves(threads):
    crop = T.RandomResizedCrop((96, 128), interpolation="nearest")
    pipeline = [T.RandomVerticalFlip(), crop, T.RandomHorizontalFlip()]
    batch = transformed([scene(n % 4) for n in range(40)], pipeline, KINDS, threads=threads)
    assert 20 < sum(map(len, batch["boxes"])) < 60  # of 60
    for image, mask, *objects in zip(*batch.values(), strict=True):
        assert np.array_equal(image[..., 0], 50 * mask)
        assert set(objects[1]) == set(np.unique(mask)) - {0}
        for box, label, instance, ((x, y, visible),) in zip(*objects, strict=True):
            assert np.array_equal(instance, mask == label)
            rows, columns = instance.nonzero()
            extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert np.abs(box - extent).max() <= 0.501
            assert not visible or mask[max(int(y), 0), max(int(x), 0)] == label


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("Resize", 31),
        ("Resize", (100, 25)),
        ("CenterCrop", (33, 41)),
        ("CenterCrop", 72),
        ("RandomHorizontalFlip", 1),
        ("RandomVerticalFlip", 1),
    ],
)
def test_coordinates_match_torchvision(name, setting):
    pytest.importorskip("torchvision", "0.23")  # For keypoints.
    v2 = pytest.importorskip("torchvision.transforms.v2", reason="needs torchvision")
    from torchvision import tv_tensors

    sample = scene()
    boxes, points = getattr(v2, name)(setting)(
        tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(48, 60)),
        tv_tensors.KeyPoints(sample["centres"][..., :2], canvas_size=(48, 60)),
    )
    batch = transformed([sample], [getattr(T, name)(setting)], KINDS)
    np.testing.assert_allclose(batch["boxes"][0], boxes, atol=1e-4)
    np.testing.assert_allclose(batch["centres"][0][..., :2], points, atol=1e-4)


def test_boxes_follow_the_pixels_under_odd_padding():
    # Here torchvision's own boxes end up a pixel away from its image.
    batch = transformed([scene(1)], [T.CenterCrop(71)], KINDS)
    rows, columns = batch["mask"][0].nonzero()
    assert batch["boxes"][0].tolist() == [[columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]]


def test_a_crop_clips_boxes_drops_empty_ones_and_hides_points():
    batch = transformed([scene()], [T.Crop(0, 20, 30, 40)], KINDS)
    assert batch["boxes"][0].tolist() == [[10, 4, 36, 18], [4, 28, 24, 30]]
    assert batch["labels"][0].tolist() == [2, 3]
    assert batch["centres"][0].tolist() == [[[23, 11, 2]], [[14, 37, 0]]]


def test_labels_are_dropped_even_if_their_boxes_are_not_delivered():
    options = {"fields": ["image", "labels"], "ragged": ()}
    batch = transformed([scene()], [T.Crop(0, 20, 30, 40)], KINDS, **options)
    assert (list(batch), batch["labels"][0].tolist()) == (["image", "labels"], [2, 3])


@pytest.mark.parametrize("fields", [None, ["image", "hats"]])
def test_boxes_that_follow_boxes_keep_in_step_with_them(fields):
    kinds = {
        "image": Image,
        "bodies": Boxes,
        "heads": Boxes(per="bodies"),
        "hats": Int(per="heads"),
    }
    heads = [[4, 6, 8, 8], [50, 4, 56, 8], [24, 28, 30, 30]]
    sample = scene()["image"], BOXES, heads, [1, 2, 3]
    batch = transformed([sample], [T.Crop(0, 20, 48, 20)], kinds, fields=fields)
    assert batch["hats"][0].tolist() == [2, 3]
    assert fields or batch["heads"][0].tolist() == [[20, 4, 20, 8], [4, 28, 10, 30]]


@pytest.mark.parametrize("op", [T.RandomResizedCrop(20), T.Resize(20), T.CenterCrop(20)])
def test_a_sample_without_objects_may_give_empty_lists(op):
    bare = {**scene(0), "boxes": [], "labels": [], "instances": [], "centres": []}
    expected = transformed([scene(), scene(0)], [op], KINDS)
    assert snapshot(transformed([scene(), bare], [op], KINDS)) == snapshot(expected)


def test_a_mask_is_never_blended():
    batch = transformed([scene()], [T.Resize(31, "bicubic")], KINDS)
    assert np.unique(batch["mask"][0]).tolist() == [0, 1, 2, 3]
    assert len(np.unique(batch["image"][0])) > 4


def test_on_narrows_an_operation():
    pixels = photo(8, 8)
    batch = transformed([{"a": pixels, "b": pixels}], [T.RandomHorizontalFlip(1, on="b")])
    assert snapshot(batch) == snapshot({"a": [pixels], "b": [pixels[:, ::-1]]})


def test_pictures_of_different_sizes_can_be_flipped_and_resized_but_not_cropped():
    samples = [{"a": photo(8, 8), "b": photo(n, n)} for n in (8, 16, 12)]
    batch = transformed(samples, [T.RandomVerticalFlip(1), T.Resize(16), T.Crop(0, 0, 16, 9)])
    assert np.array_equal(batch["b"][1], samples[1]["b"][::-1, :9])
    with pytest.raises(fio.DataError, match=r"sample 2 .*'b' \(12x12\).*'a' \(8x8\)"):
        transformed(samples, [T.CenterCrop(4)])


def test_boxes_need_their_image():
    with pytest.raises(fio.FastioError, match="needs its image's size"):
        transformed([scene()], [T.Resize(8)], KINDS, fields="boxes", ragged=())
