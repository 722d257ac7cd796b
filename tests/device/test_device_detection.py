"""Boxes, masks and keypoints after T.ToDevice(), against the same operations on the host."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from both_ways import (
    after_marker,
    assert_agrees,
    assert_same_batches,
    batches_of,
    loader_of,
    on_each_device_and_meta,
)
from device_cases import ANCHORS, LEVEL, SSD, SSD_LIMIT
from on_devices import on_each_device, torch
from scenes import save, write_scenes

F = fio.fields
KINDS = {
    "image": F.Image(),
    "boxes": F.Boxes(),
    "labels": F.Int(per="boxes"),
    "masks": F.Mask(per="boxes", dtype="bool"),
    "keypoints": F.Keypoints(shape=(None, 3, 3), flip_order=(0, 2, 1), per="boxes"),
    "regions": F.Mask(),
}
BOXES_ONLY = ["image", "boxes", "labels"]


def scene(rng, count):
    size = rng.integers(24, 60, 2)
    corners = rng.uniform(0, 0.7, (count, 2)) * size[::-1]
    ends = corners + rng.uniform(0.1, 0.3, (count, 2)) * size[::-1]
    return {
        "image": rng.integers(0, 256, (*size, 3), np.uint8),
        "boxes": np.hstack([corners, ends]),
        "labels": rng.integers(1, 80, count),
        "masks": rng.uniform(size=(count, *size)) < 0.5 if count else [],
        "keypoints": rng.uniform(1, 24, (count, 3, 3)),
        "regions": rng.integers(0, 256, size, np.uint8),
    }


def scenes(counts=(3, 0, 1, 9, 0, 4, 2, 5)):
    rng = np.random.default_rng(0)
    return fio.open([scene(rng, count) for count in counts], fields=KINDS)


def with_boxes(*lists):
    """Boxes from 0 to 1. Sides that are powers of two leave them exact."""
    samples = [
        {
            "image": np.zeros((16, 16, 3), np.uint8),
            "boxes": np.float32(boxes).reshape(-1, 4) * 16,
            "labels": np.arange(1, len(boxes) + 1),
        }
        for boxes in lists
    ]
    return fio.open(samples, fields={name: KINDS[name] for name in BOXES_ONLY})


def doubled(values, rng):
    return [each * 2 for each in values]


FLIPS = [T.RandomHorizontalFlip(), T.RandomVerticalFlip()]
MOVES = {
    "flips": FLIPS,
    "crop": [*FLIPS, T.RandomCrop(16)],
    "crop beyond": [T.CenterCrop((20, 50)), *FLIPS],
    "no object left": [T.Crop(-9, -9, 5, 5), T.Resize((6, 7)), *FLIPS],
    "pad": [T.Pad(5, fill={"regions": 255}), T.RandomTranslate(12)],
    "resize": [T.Resize(31)],
    "resized crop": [T.RandomResizedCrop(20), *FLIPS],
    "box crop": [*FLIPS, T.RandomBoxCrop(), T.Resize((20, 28))],
    "IoU crop": [T.RandomIoUCrop(), *FLIPS],
    "sometimes": [T.RandomApply([T.RandomIoUCrop(), *FLIPS]), T.RandomBoxCrop()],
    "labels on the device": [T.MapBatch(doubled, on="labels"), T.RandomCrop(16)],
}


@on_each_device_and_meta
@pytest.mark.parametrize("budget", [None, 30_000], ids=["one portion", "several portions"])
@pytest.mark.parametrize("name", MOVES)
def test_targets_move_exactly_as_on_the_host(device, name, budget, monkeypatch):
    if budget:
        monkeypatch.setattr("pyfastio._device.portions.BUDGET", budget)
    limits = {"image": int(any("Resize" in repr(step) for step in MOVES[name]))}
    for source in (scenes(), scenes((0, 0))):
        assert_agrees(source, MOVES[name], device, limits, ragged=["image", "regions"])


@on_each_device
def test_boxes_belong_to_every_frame_of_a_clip(device):
    rng = np.random.default_rng(0)
    samples = [scene(rng, count) for count in (4, 0, 6)]
    for frames, sample in enumerate(samples, 1):
        sample["clip"] = rng.integers(0, 256, (frames, *sample["image"].shape), np.uint8)
    source = fio.open(samples, fields={**KINDS, "clip": F.Array()})
    moved = {"on": ["clip", "boxes", "masks", "keypoints"]}
    steps = [T.RandomHorizontalFlip(**moved), T.RandomCrop(18, **moved)]
    (batch,) = assert_agrees(source, steps, device, ragged=["clip", "image", "regions"])
    assert 0 < batch["boxes"].shapes[:, 0].sum() < 10


ENCODERS = {
    "plain": ({}, 0),
    "loose": ({"criteria": 0.0}, 0),
    "offsets": ({"offset": True, "means": (0, 0.1, 0, 0.2), "stds": (0.1, 0.1, 0.2, 0.2)}, 1e-5),
}


@on_each_device_and_meta
@pytest.mark.parametrize("budget", [None, 2_000_000], ids=["one portion", "several portions"])
@pytest.mark.parametrize("name", ENCODERS)
def test_anchors_get_the_same_boxes(device, name, budget, monkeypatch):
    if budget:
        monkeypatch.setattr("pyfastio._device.portions.BUDGET", budget)
    options, limit = ENCODERS[name]
    steps = [T.BoxEncoder(ANCHORS, **options)]
    for source in (scenes(), scenes((0, 0))):
        assert_agrees(source, steps, device, {"boxes": limit}, ragged="image", fields=BOXES_ONLY)


@on_each_device
def test_ties_are_settled_as_on_the_host(device):
    whole, left, right, speck = (0, 0, 1, 1), (0, 0, 0.5, 1), (0.5, 0, 1, 1), (0.25,) * 4
    source = with_boxes([whole], [left, left], [left, right], [speck], [whole, speck, left])
    encoder = T.BoxEncoder([left, right, whole, whole, (0, 0, 1, 0.5)])
    (batch,) = assert_agrees(source, [encoder], device)
    assert batch["labels"][:2].tolist() == [[0, 0, 1, 1, 0], [2, 0, 0, 0, 0]]
    assert_agrees(source, [T.BoxEncoder(ANCHORS)], device)


@on_each_device
def test_a_box_that_cannot_be_encoded_is_named_or_replaced(device):
    source = with_boxes([(0, 0, 1, 1)], [(0, 0, 0.5, 1), (0.5, 0, 0.5, 1)], [(0, 0, 1, 0.5)])
    steps = [T.RandomHorizontalFlip(), T.BoxEncoder(ANCHORS, offset=True)]
    with pytest.raises(fio.DataError, match="sample 1.*cannot encode the box"):
        batches_of(source, after_marker(steps), device)
    (batch,) = assert_agrees(source, steps, device, {"boxes": 1e-5}, on_error="replace")
    assert batch["__valid__"].tolist() == [True, False, True]


@pytest.mark.parametrize("op", [T.RandomBoxCrop(), T.Resize(8), T.BoxEncoder(ANCHORS)], ids=repr)
def test_boxes_that_a_function_left_on_the_device_cannot_be_read(op):
    steps = [T.ToDevice(), T.MapBatch(doubled, on="boxes"), op]
    cure = rf"{type(op).__name__} .*read 'boxes' on the host.*ToDevice\(\) after MapBatch"
    with pytest.raises(fio.FastioError, match=cure):
        loader_of(scenes(), steps, "cpu", fields=BOXES_ONLY)


def test_a_copy_of_such_boxes_is_refused_at_the_first_batch():
    steps = [T.ToDevice(), T.MapBatch(doubled, on="boxes"), T.Copy("more", on="boxes")]
    steps.append(T.RandomHorizontalFlip(on=["image", "more"]))
    with pytest.raises(fio.FastioError, match="needs the values of 'more' on the host"):
        batches_of(scenes(), steps, "cpu", fields=BOXES_ONLY, ragged="image")


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    return fio.Coco(root / "images", save(write_scenes(root), root / "annotations.json"))


@on_each_device_and_meta
@pytest.mark.parametrize("marker", range(1, len(SSD) + 1))
def test_ssd_gives_the_same_batches_wherever_the_marker_is(coco, device, marker):
    options = {"batch_size": 5, "shuffle": True, "threads": 2}
    theirs = batches_of(coco, SSD, "cpu", **options)
    ours = batches_of(coco, [*SSD[:marker], T.ToDevice(), *SSD[marker:]], device, **options)
    limit = SSD_LIMIT if marker < 2 else LEVEL * (marker < 4)
    assert_same_batches(ours, theirs, device, {"image": limit})
    if device != "meta":
        assert (ours[0]["image"].cpu() - theirs[0]["image"]).abs().mean() < LEVEL / 10
        assert torch.count_nonzero(ours[0]["labels"]) > 0


@on_each_device
def test_ssd_runs_wholly_in_torch(coco, device):
    assert_agrees(coco, SSD, device, {"image": SSD_LIMIT})
