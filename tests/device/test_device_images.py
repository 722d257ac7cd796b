"""Image operations after T.ToDevice(), against the same operations on the host."""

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
    on_host,
)
from device_cases import EQUAL, MIXED, pictures
from loading import MEAN, STD
from on_devices import on_each_device, torch

F = fio.fields
NORMALIZE = T.Normalize(MEAN, STD)


def clips(lengths=(3, 3, 3, 3), sizes=MIXED):
    rng = np.random.default_rng(0)
    samples = [
        {
            "image": np.zeros((2, 2, 3), np.uint8),
            "clip": rng.integers(0, 256, (length, *size, 3), np.uint8),
            "masks": rng.integers(0, 9, (length, *size), np.uint8),
            "label": number,
        }
        for number, (length, size) in enumerate(zip(lengths, sizes, strict=False))
    ]
    kinds = {"clip": F.Array("uint8", (None, None, None, 3)), "masks": F.Array(), "label": F.Int()}
    return fio.open(samples, fields={"image": F.Image(), **kinds})


@pytest.fixture(params=["one portion", "several portions"])
def portions(request, monkeypatch):
    """Large batches are worked on in portions, which a small budget brings about sooner."""
    if request.param == "several portions":
        monkeypatch.setattr("pyfastio._device.portions.BUDGET", 100_000)


FLIPS = [T.RandomHorizontalFlip(), T.RandomVerticalFlip()]
COPIES = {
    "flips": FLIPS,
    "centre": [T.CenterCrop(15)],
    "centre beyond": [T.CenterCrop((35, 41))],
    "fixed": [T.Crop(-3, 5, 20, 30)],
    "wholly outside": [T.Crop(100, -50, 4, 4)],
    "random": [*FLIPS, T.RandomCrop(16), *FLIPS, T.RandomCrop((9, 12))],
    "padded": [T.RandomCrop(36, padding=3, pad_if_needed=True, fill={"mask": -1, "image": 7})],
    "shift": [*FLIPS, T.RandomTranslate(5, fill=(1, 2, 3))],
    "trim": [T.Pad((-2, -3))],
    **{
        mode: [T.Pad((2, 70, 45, -1), padding_mode=mode)]
        for mode in ("edge", "reflect", "symmetric")
    },
    "nearest": [*FLIPS, T.Resize(37, "nearest")],
    "nearest crop": [T.RandomResizedCrop((19, 23), interpolation="nearest")],
    "erase": [*FLIPS, T.RandomErasing(0.7, value=(9, 8, 7))],
    "erase none": [T.RandomErasing(0)],
    "cutout": [T.Cutout(20, 5)],
    "apply": [T.RandomApply([T.RandomCrop(12), T.RandomApply(FLIPS)])],
    "choice": [*FLIPS, T.RandomChoice([T.CenterCrop(9), T.Cutout(4), T.Pad(2)])],
}


@on_each_device_and_meta
@pytest.mark.usefixtures("portions")
@pytest.mark.parametrize("name", COPIES)
def test_copies_are_exact(device, name):
    fields = ["image", "mask", "label", "name", "__index__"]
    for sizes in (MIXED, EQUAL):
        source = pictures(sizes, masks=True)
        assert_agrees(source, COPIES[name], device, ragged=["image", "mask"], fields=fields)


@on_each_device_and_meta
@pytest.mark.parametrize("layout", ["CHW", "HWC", "channels_last"])
def test_copies_are_exact_in_every_layout(device, layout):
    steps = [*FLIPS, T.Pad(3, fill=(1, 2, 3)), T.RandomErasing(0.7, value="random"), T.Cutout(5)]
    steps.insert(0, T.Normalize(MEAN, STD, dtype="float16", layout=layout))
    assert_agrees(pictures(), steps, device, ragged="image")
    (batch,) = assert_agrees(pictures(), [*steps, T.CenterCrop(20)], device)
    assert batch["image"].is_contiguous() == (layout != "channels_last")


@on_each_device
@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("int32", 4), ("float32", 3)])
def test_copies_are_exact_for_every_dtype(device, dtype, channels):
    steps = [T.RandomApply(FLIPS), T.RandomCrop(26, 9, fill=3), T.Resize(31, "nearest")]
    steps += [T.Cutout(7, 1), T.CutMix(num_classes=4)]
    assert_agrees(pictures(MIXED, dtype, channels), steps, device)


@on_each_device
@pytest.mark.parametrize("first", ["CHW", "HWC"])
@pytest.mark.parametrize("second", ["CHW", "HWC"])
def test_ragged_images_change_layout(device, first, second):
    steps = [T.Normalize(MEAN, STD, layout=first), T.Normalize(STD, MEAN, 1, layout=second)]
    assert_agrees(pictures(), steps, device, ragged="image")


@on_each_device_and_meta
@pytest.mark.usefixtures("portions")
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos", "random"])
def test_resizing_is_within_a_level(device, interpolation):
    source = pictures([*MIXED, (1, 1), (2, 90), (420, 4), (150, 140)], masks=True)
    for steps in (
        [T.Resize((30, 21), interpolation)],
        [T.Resize((4, 9), interpolation)],
        [*FLIPS, T.Resize(35, interpolation, max_size=70), T.RandomHorizontalFlip()],
        [T.RandomResizedCrop(24, interpolation=interpolation), T.CenterCrop(20)],
    ):
        assert_agrees(source, steps, device, {"image": 1}, ragged=["image", "mask"])


@on_each_device
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos", "random"])
def test_other_pixels_are_resized_as_closely(device, interpolation):
    steps = [T.RandomResizedCrop((25, 18), interpolation=interpolation)]
    for dtype, channels, limit in [("uint8", 1, 1), ("uint8", 4, 1), ("uint16", 3, 1)]:
        assert_agrees(pictures(MIXED, dtype, channels), steps, device, {"image": limit})
    assert_agrees(pictures(MIXED, "float32"), steps, device, {"image": 1e-5})
    assert_agrees(pictures(), [NORMALIZE, *steps], device, {"image": 1e-5})


@on_each_device
def test_a_missing_value_spreads_no_further_than_on_the_host(device):
    depths = [np.ones((*size, 1), np.float32) for size in [(16, 16), (16, 50), (97, 61)]]
    for depth in depths:
        depth[7, 9] = np.nan
    source = fio.open(depths, fields={"image": F.Image(channels=1, dtype="float32")})
    (batch,) = assert_agrees(source, [T.Resize((16, 16))], device, {"image": 1e-5})
    assert batch["image"][0].isnan().sum() == 1


TWISTS = [
    T.Hsv(hue=(-90, 90), saturation=(0, 2), value=(0.5, 1.5)),
    T.ColorTwist(hue=(-30, 30), saturation=(0.5, 1.5), contrast=(0.5, 2), brightness=(0.7, 1.3)),
    T.BrightnessContrast(brightness=(0.5, 1.5), brightness_shift=(-0.2, 0.2), contrast=(0.5, 2)),
]


@on_each_device_and_meta
@pytest.mark.usefixtures("portions")
@pytest.mark.parametrize("twist", TWISTS, ids=lambda twist: type(twist).__name__)
def test_colours_are_within_a_level(device, twist):
    for dtype, limit in [("uint8", 1), ("uint16", 1), ("float32", 1e-5)]:
        assert_agrees(pictures(MIXED, dtype), [twist], device, {"image": limit}, ragged="image")
    steps = [*FLIPS, T.Hsv(saturation=(0, 3), dtype="float32"), T.ColorTwist(dtype="uint8")]
    assert_agrees(pictures(EQUAL), steps, device, {"image": 1})
    assert_agrees(pictures(EQUAL), [T.RandomApply([twist])], device, {"image": 1})


@on_each_device
def test_results_do_not_depend_on_torchs_modes(device):
    steps = [T.RandomResizedCrop(24), TWISTS[1], NORMALIZE, T.MixUp(num_classes=4)]
    expected = batches_of(pictures(), after_marker(steps), device)
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16), torch.inference_mode():
            batches = batches_of(pictures(), after_marker(steps), device)
    finally:
        torch.set_float32_matmul_precision(precision)
    assert_same_batches(batches, expected, device, {})


MIXES = {
    "MixUp": T.MixUp(num_classes=4),
    "CutMix": T.CutMix(num_classes=4),
    "either": T.RandomChoice([T.MixUp(num_classes=4), T.CutMix(num_classes=4)]),
    "sometimes": T.RandomApply([T.RandomHorizontalFlip(), T.CutMix(num_classes=4)]),
}


@on_each_device_and_meta
@pytest.mark.usefixtures("portions")
@pytest.mark.parametrize("name", MIXES)
def test_mixing_agrees_and_leaves_padding_alone(device, name):
    options = {"batch_size": 5, "indices": [*range(6)] * 3, "last_batch": "pad"}
    assert_agrees(pictures(EQUAL), [MIXES[name]], device, **options)
    steps = [T.CenterCrop(16), NORMALIZE, MIXES[name], T.MixUp(alpha=0.4)]
    assert_agrees(pictures(), steps, device, **options)


@on_each_device_and_meta
def test_the_frames_of_a_clip_share_their_draws(device):
    both = {"on": ["clip", "masks"]}
    steps = [T.RandomHorizontalFlip(**both), T.RandomCrop(20, 4, **both), T.Cutout(6, on="clip")]
    source = clips(lengths=(3, 1, 4, 2))
    assert_agrees(source, steps, device, ragged=["clip", "masks"])
    steps = [T.Resize(26, **both), T.RandomVerticalFlip(**both)]
    assert_agrees(source, steps, device, {"clip": 1}, ragged=["clip", "masks"])
    steps = [T.CenterCrop(16, **both), T.Normalize(MEAN, STD, on="clip")]
    steps += [T.RandomErasing(1, value="random", on="clip"), T.CutMix(num_classes=4, on="clip")]
    assert_agrees(clips(), steps, device)


@on_each_device
def test_a_batch_on_the_host_is_never_changed(device):
    """On the CPU device, tensors share the memory of the arrays that they were made from."""

    def darken(images, rng):
        return images.zero_()

    source = pictures(EQUAL, "float32")
    (plain,) = batches_of(source, [], "cpu")
    for step in (T.Cutout(9), TWISTS[0], MIXES["MixUp"], MIXES["CutMix"], T.MapBatch(darken)):
        loader = loader_of(source, after_marker([step]), device)
        sent, upload = [], loader._device.upload
        loader._device.upload = lambda array, sent=sent, upload=upload: (
            sent.append((array, array.copy())) or upload(array)
        )
        assert not torch.equal(loader.peek()["image"].cpu(), plain["image"])
        assert all(np.array_equal(*pair) for pair in sent)


@on_each_device
@pytest.mark.parametrize(
    "steps",
    [
        [T.RandomCrop(25)],
        [T.RandomApply([T.Pad(-10)], 0.9), T.CenterCrop(8)],
        [T.CenterCrop(8), T.MixUp(num_classes=3)],
    ],
    ids=["too small", "nested", "no such class"],
)
def test_a_bad_sample_is_named_as_on_the_host(device, steps):
    source, messages = pictures(MIXED[2:]), []
    for pipeline, place in [(on_host(steps), "cpu"), (after_marker(steps), device)]:
        with pytest.raises(fio.DataError) as caught:
            batches_of(source, pipeline, place)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@on_each_device
def test_a_bad_sample_is_replaced_as_on_the_host(device):
    steps = [*FLIPS, T.RandomCrop(25), T.CutMix(num_classes=4)]
    options = {"on_error": "replace", "max_errors": 2, "fields": ["image", "label", "__index__"]}
    (batch,) = assert_agrees(pictures(), steps, device, **options)
    assert batch["__valid__"].tolist() == [True, False, True, False, True, True]


@on_each_device
def test_mixing_needs_one_shape(device):
    with pytest.raises(fio.DataError, match="MixUp needs one shape in a batch"):
        batches_of(pictures(), after_marker([MIXES["MixUp"]]), device)


def test_a_warp_of_clips_is_refused_too():
    with pytest.raises(fio.FastioError, match="RandomRotation .*cannot run on a device"):
        loader_of(clips(), [T.ToDevice(), T.RandomRotation(10, on="clip")], "cpu")


@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize("op", [T.Resize(8), T.RandomResizedCrop(8), MIXES["MixUp"]], ids=repr)
def test_pixels_that_float32_cannot_hold_are_not_blended(op, dtype):
    with pytest.raises(fio.FastioError, match=rf"{type(op).__name__} .* the {dtype} of 'image'"):
        loader_of(pictures(MIXED, dtype), [T.ToDevice(), op], "cpu")


def test_labels_that_a_function_left_on_the_device_cannot_be_checked():
    shift = T.RandomApply([T.MapBatch(lambda labels, rng: labels + 1, on="label")])
    with pytest.raises(fio.FastioError, match=r"CutMix .*'label'.*ToDevice\(\) after RandomApply"):
        loader_of(pictures(EQUAL), [T.ToDevice(), shift, MIXES["CutMix"]], "cpu")
