"""SSD's pipeline, against what DALI computes and against torchvision."""

import hashlib
import os
import subprocess

import numpy as np
import pytest

import dali_reference as dali
import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from places import GOLDEN
from pyfastio import fields
from scenes import save, write_scenes

RECORDED = dict(np.load(GOLDEN / "dali-ssd.npz"))
ANCHORS = T.ssd300_anchors()
KINDS = {"image": fields.Image(), "boxes": fields.Boxes(), "labels": fields.Int(per="boxes")}
TWISTS = {"hsv": T.Hsv, "color_twist": T.ColorTwist, "brightness_contrast": T.BrightnessContrast}


def scene(boxes, labels=None, height=16, width=32):
    """`boxes` run from 0 to 1. Sides that are powers of two leave them exact."""
    pixels = np.float32(boxes).reshape(-1, 4) * np.float32([width, height] * 2)
    labels = range(1, len(pixels) + 1) if labels is None else labels
    return {"image": np.zeros((height, width, 3), np.uint8), "boxes": pixels, "labels": [*labels]}


def twists(hue, saturation, brightness, contrast):
    last = {"brightness": brightness, "contrast": contrast, "contrast_center": 128}
    return [
        T.Hsv(hue=hue, saturation=saturation, dtype="float32"),
        T.BrightnessContrast(**last, dtype="uint8"),
    ]


@pytest.mark.parametrize("number", range(len(dali.COLOURS)))
def test_colours_are_dalis(number):
    name, dtype, options = dali.COLOURS[number]
    samples = [{"image": dali.in_dtype(RECORDED["pixels"], dtype)}]
    kinds, expected = {"image": fields.Image(dtype=dtype)}, RECORDED[f"colour{number}"]
    result = transformed(samples, [TWISTS[name](**options)], kinds)["image"][0]
    # A value that lies halfway between two levels may round either way.
    level = 1 if expected.dtype == np.uint8 else 1e-4
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result, expected, rtol=0, atol=level)
    assert np.isclose(result, expected, atol=1e-4).mean() > 0.95


def test_colour_amounts_are_drawn_evenly_and_apart_for_each_sample():
    step = T.BrightnessContrast(contrast=(2, 4), brightness_shift=(-1, 0), contrast_center=0)
    samples = [{"image": np.float32([[[0] * 3, [1] * 3]])}]
    kinds = {"image": fields.Image(dtype="float32")}
    loader = fio.Loader(fio.open(samples, fields=kinds), 1000, pipeline=[step], indices=[0] * 1000)
    shift, total = loader.peek()["image"][:, 0, :, 0].T
    for values, low, high in [(shift, -1, 0), (total - shift, 2, 4)]:
        even = np.linspace(low, high, len(values))
        np.testing.assert_allclose(np.sort(values), even, atol=0.06 * (high - low))
    assert abs(np.corrcoef(shift, total - shift)[0, 1]) < 0.1


@pytest.mark.parametrize("number", range(len(dali.ENCODERS)))
def test_the_encoder_is_dalis(number):
    options = dali.ENCODERS[number]
    samples = [scene([]), scene(RECORDED["boxes"][:2], height=64), scene(RECORDED["boxes"])]
    batch = transformed(samples, [T.BoxEncoder(ANCHORS, **options)], KINDS, threads=1)
    np.testing.assert_array_equal(batch["labels"][2], RECORDED[f"labels{number}"])
    matched = batch["labels"] > 0
    np.testing.assert_allclose(
        batch["boxes"][2][matched[2]], RECORDED[f"encoded{number}"], atol=2e-5
    )
    centred = np.hstack([(ANCHORS[:, :2] + ANCHORS[:, 2:]) / 2, ANCHORS[:, 2:] - ANCHORS[:, :2]])
    background = 0 * centred if options.get("offset") else centred
    assert not matched[0].any()
    for row in range(3):
        np.testing.assert_array_equal(batch["boxes"][row][~matched[row]], background[~matched[row]])


def test_the_anchors_are_torchvisions_in_another_order():
    torch = pytest.importorskip("torch")
    from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
    from torchvision.models.detection.image_list import ImageList

    ratios, sides = [[2], [2, 3], [2, 3], [2, 3], [2], [2]], [38, 19, 10, 5, 3, 1]
    scales, steps = [0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05], [8, 16, 32, 64, 100, 300]
    images = ImageList(torch.empty(1, 3, 300, 300), [(300, 300)])
    maps = [torch.empty(1, 1, side, side) for side in sides]
    theirs = DefaultBoxGenerator(ratios, scales=scales, steps=steps)(images, maps)[0].numpy() / 300
    ends = np.cumsum(
        [side**2 * (2 + 2 * len(own)) for side, own in zip(sides, ratios, strict=True)]
    )
    by_map = zip(np.split(theirs, ends[:-1]), sides, strict=True)
    theirs = np.vstack([m.reshape(n * n, -1, 4).swapaxes(0, 1).reshape(-1, 4) for m, n in by_map])
    beyond = np.maximum((theirs[:, :2] + theirs[:, 2:]) / 2 - 1, 0)  # it lets centres leave
    assert (ANCHORS.shape, ANCHORS.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ANCHORS, theirs - np.tile(beyond, 2), atol=1e-6)


def crops(step, boxes, count, height=1000, width=1000):
    """For each draw: the window's left, top, width and height from 0 to 1, and the boxes kept."""
    size = np.array([width, height])
    # Masks of no objects have a size but no pixels; the point tells the window's corner.
    sample = {
        "canvas": np.zeros((0, height, width), np.uint8),
        "none": [],
        "boxes": boxes * np.tile(size, 2),
        "corner": [[0, 0]],
    }
    kinds = {"canvas": fields.Mask(per="none"), "boxes": fields.Boxes(), "none": fields.Boxes()}
    source = fio.open([sample], fields={**kinds, "corner": fields.Keypoints(shape=(1, 2))})
    batch = fio.Loader(source, count, pipeline=[step], indices=[0] * count).peek()
    corners, sides = -batch["corner"].padded()[0][:, 0], batch["canvas"].shapes[:, :0:-1]
    return np.column_stack([corners / size, sides / size, batch["boxes"].shapes[:, 0]])


def assert_same_distribution(values, quantiles, slack):
    """Each quantile is near theirs, or lies between their neighbours `slack` percent away."""
    ours, places = np.quantile(values, dali.QUANTILES, axis=0), np.arange(slack, 101 - slack)
    assert (ours[places] >= quantiles[places - slack] - 0.005).all()
    assert (ours[places] <= quantiles[places + slack] + 0.005).all()


@pytest.mark.parametrize("number", range(len(dali.CROPS)))
def test_crops_are_distributed_as_dalis(number):
    measures = crops(T.RandomBoxCrop(**dali.CROPS[number]), dali.CROP_BOXES, 2000)
    assert_same_distribution(measures, RECORDED[f"crop{number}"], slack=4)
    with pytest.raises(AssertionError):
        assert_same_distribution(measures, RECORDED[f"crop{(number + 1) % 4}"], slack=4)


def test_iou_crops_are_distributed_as_torchvisions():
    pytest.importorskip("torchvision", "0.21")  # For `make_params`.
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    size = np.array([1000, 600] * 2)
    boxes = tv_tensors.BoundingBoxes(dali.CROP_BOXES * size, format="XYXY", canvas_size=(600, 1000))
    whole = {"left": 0, "top": 0, "width": 1000, "height": 600, "is_within_crop_area": [1] * 3}
    theirs, transform = [], v2.RandomIoUCrop(trials=4)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for _ in range(800):
            *window, kept = map((transform.make_params([boxes]) or whole).get, whole)
            theirs.append([*(window / size), int(sum(kept))])
    ours = crops(T.RandomIoUCrop(trials=4), dali.CROP_BOXES, 2000, height=600)
    assert_same_distribution(ours, np.quantile(theirs, dali.QUANTILES, axis=0), slack=7)


def test_a_search_that_cannot_succeed_ends_with_the_whole_picture():
    step = T.RandomBoxCrop(thresholds=[1], allow_no_crop=False)
    assert crops(step, dali.CROP_BOXES, 3).tolist() == [[0, 0, 1, 1, 3]] * 3


@pytest.mark.parametrize("step", [T.RandomBoxCrop(), T.RandomIoUCrop()])
def test_pixels_masks_boxes_and_labels_stay_together(step):
    boxes = np.array([[0, 0, 14, 20], [15, 3, 30, 15], [20, 18, 40, 30]])
    masks = np.zeros((3, 30, 40), np.uint8)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=True):
        mask[y1:y2, x1:x2] = 1
    image, over_the_edge = masks.transpose(1, 2, 0), boxes + [-1e-5, 0, 1e-5, 0]
    full = {"image": image, "boxes": over_the_edge, "labels": [0, 1, 2], "masks": masks}
    empty = {"image": image, "boxes": [], "labels": [], "masks": []}
    dot = {**empty, "image": image[:1, :1]}
    kinds = {**KINDS, "masks": fields.Mask(per="boxes")}
    batch = transformed([empty, dot, *[full] * 60], [step, T.RandomHorizontalFlip()], kinds)
    assert set(batch["boxes"].shapes[2:, 0]) == {1, 2, 3}
    assert batch["boxes"].shapes[:2, 0].tolist() == [0, 0]
    for image, boxes, labels, masks in zip(*batch.values(), strict=True):
        for box, label, mask in zip(boxes, labels, masks, strict=True):
            np.testing.assert_array_equal(mask, image[:, :, label])
            ys, xs = mask.nonzero()
            tight = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            np.testing.assert_allclose(box, tight, atol=1e-4)


def test_the_whole_pipeline_gives_the_same_bytes_everywhere_and_in_every_release(tmp_path):
    coco = fio.Coco(tmp_path / "images", save(write_scenes(tmp_path), tmp_path / "a.json"))
    fio.pack(coco, tmp_path / "a.fio")
    steps = [T.RandomBoxCrop(), T.Resize((30, 30)), *twists((-9, 9), (0.5, 1.5), (0.8, 1.2), 1.1)]
    steps += [T.RandomHorizontalFlip(), T.Normalize(MEAN, STD), T.BoxEncoder(ANCHORS, offset=True)]

    def batches(source, **options):
        with fio.Loader(source, 20, pipeline=steps, indices=[*range(8)] * 3, **options) as loader:
            return snapshot(loader)

    expected = batches(coco, threads=0)
    assert batches(coco, threads=3) == batches(tmp_path / "a.fio", processes=1) == expected
    drawn = [crops(each, dali.CROP_BOXES, 50) for each in (T.RandomBoxCrop(), T.RandomIoUCrop())]
    grey = [{"image": np.full((1, 1, 3), [90, 120, 160], np.uint8)}] * 50
    amounts = {"hue": (-30, 30), "saturation": (0, 2)}
    steps = [T.Hsv(**amounts, value=(0.9, 1)), T.ColorTwist(**amounts, contrast=(0.5, 1))]
    steps += [T.BrightnessContrast(brightness=(0.5, 1), contrast=(1, 2))]
    pinned = [
        *np.rint(1000 * np.array(drawn)).ravel(),
        *transformed(grey, steps, ragged=())["image"].ravel(),
    ]
    assert hashlib.sha256(np.array(pinned, "<i4")).hexdigest()[:16] == "963b58d10febe80b"


def test_what_cannot_work_fails_as_the_loader_is_built():
    encoder, normalize = T.BoxEncoder(ANCHORS), T.Normalize(MEAN, STD)
    sample = {**scene([[0, 0, 1, 1]]), "masks": np.ones((1, 16, 32), np.uint8)}
    source = fio.open([sample], fields={**KINDS, "masks": fields.Mask(per="boxes")})
    for steps, names, message in [
        ([encoder, T.RandomHorizontalFlip()], KINDS, "Flip .step 2.*put BoxEncoder after"),
        ([encoder], None, "BoxEncoder .step 1.*'masks' follows the boxes"),
        ([encoder], ["boxes"], "needs its image's size"),
        ([encoder, encoder], KINDS, "BoxEncoder .step 2.*one Boxes field"),
        ([normalize, T.Hsv()], KINDS, "Hsv .step 2.*before Normalize"),
        ([T.Convert("float16"), T.ColorTwist()], KINDS, "ColorTwist .step 2.*of float16"),
        ([T.RandomBoxCrop(on="image")], KINDS, "RandomBoxCrop .step 1.*needs a Boxes field"),
    ]:
        with pytest.raises(fio.FastioError, match=message):
            fio.Loader(source, 1, pipeline=steps, fields=names)
    for make, message in [
        (lambda: T.BoxEncoder(ANCHORS * 300), "not pixels"),
        (lambda: T.BoxEncoder(ANCHORS[:, ::-1]), "x1 < x2"),
        (lambda: T.BoxEncoder(ANCHORS.T), r"shape \(A, 4\)"),
        (lambda: T.BoxEncoder(ANCHORS, stds=[1, 1]), "four numbers"),
        (lambda: T.RandomBoxCrop(scaling=(0.5, 1.5)), "scale must be"),
        (lambda: T.RandomBoxCrop(thresholds=[50]), "thresholds must be"),
        (lambda: T.Hsv(hue=(1, -1)), "hue must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()
    samples = [scene([[0, 0, 1, 1]]), scene([[0, 0, 1, 1], [0.5, 0, 0.5, 1]])]
    with pytest.raises(fio.DataError, match="sample 1 .*'boxes'.*has no area"):
        transformed(samples, [T.BoxEncoder(ANCHORS, offset=True)], KINDS, threads=1)


def test_each_stage_beside_dali_itself_on_coco(real_data, tmp_path):
    if not (python := os.environ.get("FASTIO_BENCH_DALI")):
        pytest.skip("needs DALI: set FASTIO_BENCH_DALI to a Python that has it")
    paths = real_data / "coco/val2017", real_data / "coco/annotations/instances_val2017.json"
    np.save(tmp_path / "anchors.npy", ANCHORS)
    files = tmp_path / "anchors.npy", tmp_path / "dali.npz"
    subprocess.run([python, dali.__file__, "coco", *files, *paths], check=True, timeout=200)
    theirs, source, differences = np.load(files[1]), fio.Coco(*paths), []
    for row in range(50):
        sample = source[row]
        size = np.array(sample["image"].shape[1::-1])
        boxes = sample["boxes"] / np.tile(size, 2)
        np.testing.assert_allclose(boxes, theirs[f"boxes{row}"].reshape(-1, 4), atol=1e-6)
        np.testing.assert_array_equal(sample["labels"], theirs[f"labels{row}"])

        start, shape = theirs[f"start{row}"].astype(float), theirs[f"shape{row}"]
        (left, top), (right, bottom) = np.int64(np.array([start, start + shape]) * size + 0.5)
        steps = [T.Crop(top, left, bottom - top, right - left), T.Resize((300, 300))]
        steps += [*twists(*theirs[f"drawn{row}"]), T.RandomHorizontalFlip(theirs[f"flip{row}"])]
        batch = fio.Loader(source, 1, pipeline=[*steps, T.Normalize(0.5, 1)], indices=[row]).peek()
        differences.append(255 * abs(batch["image"][0] - theirs[f"image{row}"]))
        # DALI's boxes refer to the window before it is rounded to pixels.
        for box in theirs[f"kept{row}"].reshape(-1, 4):
            assert abs(batch["boxes"][0] / 300 - box).max(axis=1).min() < 1 / (shape * size).min()

        kept = scene(theirs[f"kept{row}"], theirs[f"kept_labels{row}"])
        batch = transformed([kept], [T.BoxEncoder(ANCHORS)], KINDS)
        np.testing.assert_array_equal(batch["labels"][0], theirs[f"matched{row}"])
        np.testing.assert_allclose(batch["boxes"][0], theirs[f"encoded{row}"], atol=1e-6)
    assert np.mean(differences) < 0.02 and np.quantile(differences, 0.999) < 1.01
    # At the border, DALI's resize repeats the outermost pixels.
    assert np.max(np.array(differences)[..., 1:-1, 1:-1]) < 3.01
