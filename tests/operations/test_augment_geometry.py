"""Padding, random crops, shifts and affine maps, against torchvision."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import (
    F,
    assert_same_distribution,
    augmented,
    bounds,
    difference,
    photos,
    reference,
    torch,
    tv_tensors,
    v2,
)
from loading import MEAN, STD, transformed
from photos import encode, photo, pillow_rgb

WARPS = [
    ("RandomRotation", {"degrees": (31, 31)}),
    ("RandomRotation", {"degrees": (-70, -70), "center": (5, 9), "fill": (9, 99, 199)}),
    ("RandomRotation", {"degrees": (140, 140), "expand": True, "fill": 7}),
    ("RandomRotation", {"degrees": (90, 90), "expand": True}),
    ("RandomAffine", {"degrees": (20, 20), "scale": (1.3, 1.3), "shear": (8, 8, -14, -14)}),
    ("RandomAffine", {"degrees": 0, "scale": (0.73, 0.73), "shear": (9, 9), "center": (3, 20)}),
]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [3, (2, 5), (1, 0, 7, 4), (-2, 3, 1, -4)])
def test_pad_equals_torchvision(padding, mode):
    fill = (1, 2, 3) if mode == "constant" else 0
    if mode in ("reflect", "symmetric") and np.min(padding) < 0:
        padding = -2
    for ours, image in zip(
        augmented(photos(), [T.Pad(padding, fill, mode)]), photos(), strict=True
    ):
        assert not difference(ours, reference(v2.Pad(padding, fill, mode), image)).any()


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_padding_wider_than_the_picture_equals_numpy(mode):
    images = [photo(1, 1), photo(2, 3)]
    for ours, image in zip(augmented(images, [T.Pad(8, padding_mode=mode)]), images, strict=True):
        assert np.array_equal(ours, np.pad(image, [(8, 8), (8, 8), (0, 0)], mode))


@pytest.mark.parametrize(
    "arguments",
    [
        {"size": (4, 6)},
        {"size": 8, "padding": (1, 2, 3, 0), "fill": 255},
        {"size": (11, 5), "pad_if_needed": True},
        {"size": 9, "padding": 2, "padding_mode": "reflect"},
        {"size": 3, "padding": 6, "padding_mode": "edge"},
    ],
    ids=str,
)
def test_random_crop_gives_torchvisions_windows(arguments):
    image = np.arange(1, 73, dtype=np.uint8).reshape(8, 9, 1)
    ours = augmented([image], [T.RandomCrop(**arguments)], 1000)
    torch.manual_seed(0)
    crop = v2.RandomCrop(**arguments)
    theirs = [reference(crop, image) for _ in range(1000)]
    windows = [{window.tobytes() for window in each} for each in (ours, theirs)]
    assert len(windows[0] ^ windows[1]) <= len(windows[1]) // 10
    assert_same_distribution(ours, theirs)


def test_a_padded_crop_of_a_jpeg_equals_that_of_its_pixels():
    files = [encode(photo(90, 70, seed), subsampling=seed % 3) for seed in range(9)]
    steps = [T.RandomCrop(40, padding=45, fill=9)]
    ours = transformed([{"image": file} for file in files], steps, {"image": F.Image()})["image"]
    assert np.array_equal(list(ours), augmented(list(map(pillow_rgb, files)), steps, threads=0))


def test_random_translate_gives_every_shift():
    image = photo(6, 7)
    padded = reference(v2.Pad(2, (1, 2, 3)), image)
    shifts = [padded[y : y + 6, x : x + 7].tobytes() for y in range(5) for x in range(5)]
    results = augmented([image], [T.RandomTranslate(2, (1, 2, 3))], 1000)
    drawn = [shifts.index(result.tobytes()) for result in results]
    assert set(drawn) == set(range(25))
    assert_same_distribution(drawn, np.arange(1000) % 25)


@pytest.mark.parametrize("mode", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize(("name", "arguments"), WARPS, ids=str)
def test_warps_match_torchvision(name, arguments, mode):
    interpolation = v2.InterpolationMode[mode]
    ours, theirs = (getattr(m, name)(**arguments, interpolation=interpolation) for m in (T, v2))
    for result, image in zip(augmented(photos(), [ours]), photos(), strict=True):
        error = difference(result, reference(theirs, image))
        if mode == "NEAREST":
            assert error.any(axis=2).mean() <= 0.005
        else:
            assert error.max() <= 1


@pytest.mark.parametrize(
    ("name", "arguments"), [WARPS[0], *WARPS[4:], ("Pad", {"padding": (2, 5)})]
)
def test_targets_move_as_in_torchvision(name, arguments):
    pytest.importorskip("torchvision", "0.23")  # For keypoints.
    mask = photo(40, 56)[..., 0] // 64 * 7
    boxes = np.array([[10, 12, 30, 25], [20, 5, 50, 38]], np.float32)
    points = np.array([[20, 15], [30.5, 22]], np.float32)
    kinds = {"mask": F.Mask(), "boxes": F.Boxes(), "points": F.Keypoints()}
    sample = {"mask": mask, "boxes": boxes, "points": points}
    batch = transformed([sample], [getattr(T, name)(**arguments)], kinds)
    mask, boxes, points = getattr(v2, name)(**arguments)(
        tv_tensors.Mask(mask),
        tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(40, 56), clamping_mode="hard"),
        tv_tensors.KeyPoints(points, canvas_size=(40, 56)),
    )
    assert (batch["mask"][0] != mask.numpy()).mean() <= 0.005
    np.testing.assert_allclose(batch["boxes"][0], boxes, atol=1e-3)
    np.testing.assert_allclose(batch["points"][0], points, atol=1e-3)


def scene(count):
    """Squares of side 8, each with its number in the mask, its box, its centre and its label."""
    corners = np.array([[0, 0], [36, 2], [20, 16], [3, 30], [39, 31]][:count]).reshape(-1, 2)
    objects = np.zeros((count, 40, 48), np.uint8)
    for layer, (x, y) in zip(objects, corners, strict=True):
        layer[y : y + 8, x : x + 8] = 1
    labels = np.arange(1, count + 1)
    return {
        "image": np.zeros((40, 48, 3), np.uint8),
        "mask": (objects * labels[:, None, None]).sum(axis=0).astype(np.int16),
        "boxes": np.hstack([corners, corners + 8]).astype(np.float32),
        "labels": labels,
        "objects": objects,
        "points": np.hstack([corners + 4, np.ones((count, 1))])[:, None].astype(np.float32),
    }


@pytest.mark.parametrize(
    "op",
    [
        T.RandomCrop(30, padding=4, fill=99),
        T.RandomTranslate(14),
        T.Pad((-12, 3, 2, -10)),
        T.RandomAffine(40, (0.3, 0.3), (0.9, 1.3), 10, "bilinear"),
        T.RandomRotation(180, center=(10, 10)),
        T.RandAugment(1, 30),
        T.TrivialAugmentWide(),
    ],
    ids=lambda op: type(op).__name__,
)
def test_everything_stays_aligned_and_labels_follow_dropped_boxes(op):
    kinds = {
        "image": F.Image(),
        "mask": F.Mask(dtype="int16"),
        "boxes": F.Boxes(),
        "labels": F.Int(per="boxes"),
        "objects": F.Mask(per="boxes"),
        "points": F.Keypoints(per="boxes"),
    }
    batch = transformed([scene(5)] * 60 + [scene(0)], [op], kinds)
    assert min(map(len, list(batch["labels"])[:60])) < 5
    for image, mask, *objects in zip(*batch.values(), strict=True):
        assert image.shape[:2] == mask.shape
        assert set(np.unique(mask)) <= {0, *objects[1]}
        for box, label, own, ((x, y, visible),) in zip(*objects, strict=True):
            assert np.array_equal(own, mask == label)
            assert visible == (0 <= x < mask.shape[1] and 0 <= y < mask.shape[0])
            assert not visible or own[int(y), int(x)]
            if own.any():
                top, left, height, width = bounds(own)
                margins = (np.array([left, top, left + width, top + height]) - box) * [1, 1, -1, -1]
                assert margins.min() >= -0.501
                assert margins.max() < 3 or box[:2].min() == 0 or any(box[2:] == mask.shape[::-1])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomRotation", {"degrees": (-20, 100)}),
        ("RandomAffine", {"degrees": 15, "scale": (0.5, 2), "shear": (-5, 30, 0, 20)}),
        ("RandomAffine", {"degrees": 0, "translate": (0.1, 0.4), "shear": 10}),
    ],
    ids=str,
)
def test_random_maps_are_distributed_as_torchvisions(name, arguments):
    pytest.importorskip("torchvision", "0.23")  # For keypoints.
    points = np.array([[0, 0], [20, 0], [0, 10], [10, 5]], np.float32)
    samples = [{"mask": np.zeros((10, 20), np.uint8), "points": points}] * 1000
    kinds = {"mask": F.Mask(), "points": F.Keypoints()}
    ours = list(transformed(samples, [getattr(T, name)(**arguments)], kinds)["points"])
    torch.manual_seed(0)
    op, wrapped = getattr(v2, name)(**arguments), tv_tensors.KeyPoints(points, canvas_size=(10, 20))
    theirs = [op(wrapped).numpy() for _ in samples]
    assert_same_distribution(np.round(ours, 3), np.round(theirs, 3))


@pytest.mark.parametrize(
    ("fill", "expected"),
    [
        (9, (9, 0)),
        ({"mask": 255}, (0, 255)),
        ({F.Mask: 255, "others": 3}, (3, 255)),
        (lambda: {tv_tensors.Image: (5, 5, 5), tv_tensors.Mask: 1}, (5, 1)),
    ],
)
def test_a_mask_takes_a_fill_only_when_named(fill, expected):
    fill = fill() if callable(fill) else fill  # Late, as torchvision may be absent.
    sample = {"image": photo(4, 4), "mask": np.full((4, 4), 2, np.uint8)}
    batch = transformed([sample], [T.Pad(1, fill)], {"image": F.Image(), "mask": F.Mask()})
    assert (batch["image"][0][0, 0, 0], batch["mask"][0][0, 0]) == expected


@pytest.mark.parametrize(
    "op",
    [
        T.RandomCrop(20, 5, fill=(1, 2, 3)),
        T.RandomRotation(50, fill=(1, 2, 3)),
        T.RandomAffine(50, interpolation="bilinear", fill=(1, 2, 3)),
        T.GaussianBlur(5),
        T.RandomErasing(1, value=(1, 2, 3)),
        T.Cutout(9, (1, 2, 3)),
    ],
    ids=lambda op: type(op).__name__,
)
def test_layout_and_dtype_make_no_difference(op):
    expected = augmented(photos(), [op])
    for layout in ("CHW", "HWC", "channels_last"):
        for dtype in ("float32", "float16"):
            results = augmented(photos(), [T.Normalize(0, 1, 1, dtype, layout), op])
            for result, image in zip(results, expected, strict=True):
                result = result if layout == "HWC" else result.transpose(1, 2, 0)
                assert difference(result, image.astype(dtype)).max() <= 0.6
    deep = augmented([image.astype(np.uint16) for image in photos()], [op])
    for result, image in zip(deep, expected, strict=True):
        assert difference(result, image.astype(np.uint16)).max() <= 1


@pytest.mark.parametrize("channels", [1, 4])
def test_grey_and_rgba_move_as_each_channel_would(channels):
    steps = [T.RandomCrop(20, 3), T.RandomRotation(40), T.RandomAffine(9, interpolation="bilinear")]
    steps += [T.GaussianBlur(5), T.Cutout(4)]
    images = photos(channels)
    colour = augmented([image[..., [-1, 0, 0]] for image in images], steps)
    for result, expected in zip(augmented(images, steps), colour, strict=True):
        assert np.array_equal(result[..., [-1, 0, 0]], expected)


def test_an_image_too_small_to_crop_is_named():
    with pytest.raises(fio.DataError, match=r"sample 1\b.*30x30 from 33x21.*pad_if_needed"):
        augmented(photos(), [T.RandomCrop(30)])
    with pytest.raises(fio.DataError, match=r"sample 1\b.*leaves no pixels"):
        augmented(photos(), [T.Pad(-11)])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda: [T.Pad((1, 2, 3))], "1, 2 or 4"),
        (lambda: [T.Pad(1, padding_mode="wrap")], "padding_mode"),
        (lambda: [T.Pad(1, (1, 2))], "Pad.*one value, or 3"),
        (lambda: [T.Pad(1, 256)], "Pad.*does not fit 'image'"),
        (lambda: [T.Pad(1, {"maks": 1})], "Pad.*'maks'"),
        (lambda: [T.RandomRotation(-5)], "degrees"),
        (lambda: [T.RandomRotation(5, "lanczos")], "RandomRotation.*'bicubic', not 'lanczos'"),
        (lambda: [T.RandomAffine(0, (0.1, 2))], "translate"),
        (lambda: [T.RandomAffine(0, scale=(0, 1))], "scale"),
        (lambda: [T.RandomAffine(0, shear=90)], "shear"),
        (lambda: [T.GaussianBlur(4)], "odd"),
        (lambda: [T.GaussianBlur(3, 0)], "sigma"),
        (lambda: [T.ColorJitter(hue=0.6)], "hue"),
        (lambda: [T.RandomSolarize(0.5)], "RandomSolarize.*0 to 255"),
        (lambda: [T.RandAugment(magnitude=31)], "magnitude"),
        (lambda: [T.RandomErasing(value="random")], "RandomErasing.*after Normalize"),
        (lambda: [T.Normalize(MEAN, STD), T.ColorJitter(0.1)], "ColorJitter.*before Normalize"),
        (lambda: [T.Convert("float32"), T.RandAugment()], "RandAugment.*before Normalize"),
    ],
)
def test_what_cannot_work_fails_before_any_batch(steps, message):
    with pytest.raises(ValueError, match=message):
        fio.Loader([{"image": photo(8, 8)}], 1, pipeline=steps())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_a_vanishing_scale_reads_nothing_outside_the_image(interpolation):
    op = T.RandomAffine(9, scale=(1e-200, 1e-200), interpolation=interpolation, fill=7)
    assert np.median(augmented([photo(9, 9)], [op])) == 7
