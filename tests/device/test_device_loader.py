"""T.ToDevice() in a loader: which operations may follow it, and how it meets the other options."""

import pickle
import threading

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
from device_batches import calls
from device_cases import ANCHORS, pictures, voices
from loading import MEAN, STD
from on_devices import on_each_device, torch

F = fio.fields


def objects():
    kinds = {"image": F.Image(), "boxes": F.Boxes(), "labels": F.Int(per="boxes")}
    samples = [
        {"image": sample["image"], "boxes": [[1, 2, 9 + row, 14]], "labels": [row + 1]}
        for row, sample in enumerate(map(pictures().__getitem__, range(6)))
    ]
    return fio.open(samples, fields=kinds)


def volumes():
    return fio.open(list(np.random.default_rng(0).random((6, 4, 5, 6), np.float32)))


class Own(fio.Op):
    def transform_batch(self, batch, rng):
        return batch


# For each sort of data: its source, the steps that prepare it, and the fields that are ragged.
DATA = {
    "images": (pictures, [T.CenterCrop(16)], []),
    "objects": (objects, [T.Resize((24, 24))], ["image"]),
    "arrays": (volumes, [], []),
    "sound": (lambda: voices([900, 4000, 2500]), [], []),
    "spectra": (lambda: voices([900, 4000, 2500]), [T.Spectrogram(256, 100, power=1)], ["audio"]),
}
# An instance of every operation with a device form, and how far it may be from the host's.
PORTABLE = [
    ("images", T.AspectBuckets([(9, 12), (20, 6)], random_crop=True), 1),
    ("images", T.BrightnessContrast(brightness=(0.5, 1.5), contrast=(0.5, 2)), 1),
    ("images", T.CenterCrop(9), 0),
    ("images", T.ColorTwist(hue=(-30, 30), contrast=(0.5, 2)), 1),
    ("images", T.Crop(1, 2, 8, 20), 0),
    ("images", T.CutMix(num_classes=4), 0),
    ("images", T.Cutout(5), 0),
    ("images", T.Hsv(hue=(-90, 90)), 1),
    ("images", T.Letterbox((12, 20)), 1),
    ("images", T.MapBatch(torch.nn.ZeroPad2d(2)), 0),
    ("images", T.MixUp(num_classes=4), 0),
    ("images", T.Normalize(MEAN, STD), 0),
    ("images", T.Pad(3), 0),
    ("images", T.RandomApply([T.Cutout(5)]), 0),
    ("images", T.RandomChoice([T.Cutout(5), T.RandomTranslate(3)]), 0),
    ("images", T.RandomCrop(9), 0),
    ("images", T.RandomErasing(), 0),
    ("images", T.RandomHorizontalFlip(), 0),
    ("images", T.RandomResize(9, 10), 1),
    ("images", T.RandomResizedCrop(9), 1),
    ("images", T.RandomShortestSize(9), 1),
    ("images", T.RandomTranslate(3), 0),
    ("images", T.RandomVerticalFlip(), 0),
    ("images", T.Resize(9), 1),
    ("objects", T.RandomZoomOut(), 0),
    ("objects", T.ScaleJitter((30, 30)), 1),
    ("objects", T.BoxEncoder(ANCHORS), 0),
    ("objects", T.RandomBoxCrop(), 0),
    ("objects", T.RandomIoUCrop(), 0),
    ("arrays", T.Convert("float16"), 0),
    ("arrays", T.Copy("again"), 0),
    ("arrays", T.ElementExtract(1), 0),
    ("arrays", T.RandomFlip(1), 0),
    ("arrays", T.RandomSlice((2, 2)), 0),
    ("arrays", T.Slice(start=1, shape=2, axes=0), 0),
    ("arrays", T.Transpose((2, 0, 1)), 0),
    ("sound", T.Preemphasis(), 1e-7),
    ("sound", T.ReflectPad(9), 0),
    ("sound", T.Spectrogram(256, 100, power=1), 1e-3),
    ("spectra", T.MelFilterBank(20), 1e-3),
    ("spectra", T.NormalizeFeatures(), 1e-3),
    ("spectra", T.SpecAugment(), 0),
    ("spectra", T.SpliceFrames(3, 2), 0),
    ("spectra", T.ToDecibels(), 1e-3),
]
HOST_ONLY = [
    ("images", T.AugMix()),
    ("images", T.AutoAugment()),
    ("images", T.ColorJitter(0.1)),
    ("images", T.GaussianBlur(3)),
    ("images", T.Map(lambda image, rng: image)),
    ("images", T.RandAugment()),
    ("images", T.RandomAffine(10)),
    ("images", T.RandomGrayscale()),
    ("images", T.RandomPhotometricDistort()),
    ("images", T.RandomRotation(10)),
    ("images", T.RandomSolarize(128)),
    ("images", T.Torchvision(lambda image: image)),
    ("images", T.TrivialAugmentWide()),
    ("images", T.Views({"a": [T.CenterCrop(4)]})),
    ("images", Own()),
    ("sound", T.KaldiFbank()),
    ("sound", T.Resample(8000)),
    ("sound", T.SpeedPerturb()),
    ("sound", T.TrimSilence()),
    ("sound", T.WhisperFeatures()),
]


def name_of(case):
    return type(case[1]).__name__


def test_every_public_operation_is_accounted_for():
    """A new operation may inherit a device form that is wrong for it, so it must be listed."""
    public = {name for name in T.__all__ if isinstance(getattr(T, name), type)}
    assert sorted(map(name_of, PORTABLE + HOST_ONLY)) == sorted(public - {"ToDevice"} | {"Own"})


@on_each_device_and_meta
@pytest.mark.parametrize("case", PORTABLE, ids=name_of)
def test_an_operation_with_a_device_form_agrees_with_the_host(device, case):
    data, op, limit = case
    source, before, ragged = DATA[data]
    theirs = batches_of(source(), [*before, op], "cpu", ragged=ragged)
    # A copy that has been through a pickle must do as well as the original.
    pipeline = pickle.loads(pickle.dumps([*before, T.ToDevice(), op]))
    ours = batches_of(source(), pipeline, device, ragged=ragged)
    assert_same_batches(ours, theirs, device, {"image": limit, "audio": limit})


@pytest.mark.parametrize("case", PORTABLE, ids=name_of)
def test_no_device_form_needs_doubles_or_a_product_of_matrices(case):
    """MPS lacks doubles, and the precision of a product depends on torch's TF32 settings."""
    data, op, _ = case
    source, before, ragged = DATA[data]
    made = calls(source(), [*before, op], marker=len(before), ragged=ragged)
    assert not {result.dtype for _, result in made} & {torch.float64, torch.complex128}
    assert not {name for name, _ in made} & {"mm", "bmm", "addmm", "baddbmm", "convolution"}


@pytest.mark.parametrize("case", HOST_ONLY, ids=name_of)
def test_an_operation_without_a_device_form_is_refused_with_the_cure(case):
    (data, op), name = case, name_of(case)
    source, cure = DATA[data][0](), r"it cannot run on a device; move T\.ToDevice\(\) after it"
    with pytest.raises(fio.FastioError, match=rf"^{name} \(step 2 .*{cure}"):
        loader_of(source, [T.ToDevice(), op], "cpu")
    with pytest.raises(fio.FastioError, match=rf"RandomApply .* {name} .*{cure}"):
        loader_of(source, [T.ToDevice(), T.RandomApply([T.RandomChoice([op])])], "cpu")
    loader_of(source, [op, T.ToDevice()], "cpu").close()


@pytest.mark.parametrize(
    ("pipeline", "device", "message"),
    [
        ([T.ToDevice()], None, "needs a device"),
        ([T.ToDevice(), T.CenterCrop(8), T.ToDevice()], "cpu", "step 3 .*keep only one"),
        ([T.ToDevice(), T.RandomApply([T.ToDevice()])], "cpu", "keep only one"),
        ([T.RandomChoice([T.ToDevice()])], "cpu", "cannot be inside another operation"),
        ([T.Views({"a": [T.ToDevice()]})], None, "cannot be inside another operation"),
    ],
)
def test_a_misplaced_marker_is_refused(pipeline, device, message):
    with pytest.raises(fio.FastioError, match=message):
        loader_of(pictures(), pipeline, device)


def test_torch_output_is_no_device():
    with pytest.raises(fio.FastioError, match="needs a device"):
        loader_of(pictures(), [T.ToDevice()], None, output="torch")


STEPS = [T.RandomCrop(16), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)]
SHUFFLED = {"batch_size": 4, "shuffle": True, "indices": [*range(6)] * 3}


@on_each_device
@pytest.mark.parametrize("workers", [{"threads": 0}, {"threads": 3}, {"processes": 2}], ids=str)
def test_workers_change_nothing(device, workers):
    # One picture is too small for this crop, which only the steps on the device find out.
    steps = [T.RandomCrop(20), *STEPS[1:], T.RandomApply([T.CutMix(num_classes=4)])]
    options = {**SHUFFLED, "last_batch": "pad", "on_error": "replace", "max_errors": 9}
    theirs = batches_of(pictures(), on_host(steps), "cpu", **options)
    ours = batches_of(pictures(), after_marker(steps), device, **options, **workers)
    assert_same_batches(ours, theirs, device, {})
    assert sum(batch["__valid__"].sum().item() for batch in ours) == 15


def test_replacements_are_logged_as_on_the_host():
    def errors(pipeline):
        with loader_of(pictures(), pipeline, "cpu", on_error="replace", **SHUFFLED) as loader:
            list(loader)
            return loader.errors, loader.stats()["replaced"]

    steps = [T.RandomCrop(20)]
    assert errors(after_marker(steps)) == errors(on_host(steps)) != ([], 0)


def test_steps_on_the_device_are_not_sent_to_worker_processes():
    lock = threading.Lock()  # which no pickle can hold

    def guarded(images, rng):
        with lock:
            return images

    steps = after_marker([*STEPS, T.MapBatch(guarded)])
    ours = batches_of(pictures(), steps, "cpu", processes=1)
    assert_same_batches(ours, batches_of(pictures(), on_host(STEPS), "cpu"), "cpu", {})


@on_each_device
@pytest.mark.parametrize("layout", ["CHW", "HWC", "channels_last"])
def test_tuples_layouts_and_bfloat16_are_delivered_as_from_the_host(device, layout):
    steps = [T.Normalize(MEAN, STD, layout=layout), T.Convert("bfloat16"), *STEPS[:2]]
    options = {"as_tuple": True, "fields": ["name", "image", "__index__"]}
    (theirs,) = batches_of(pictures(), on_host(steps), "cpu", **options)
    ((names, images, ids),) = batches_of(pictures(), after_marker(steps), device, **options)
    assert (names, ids.tolist()) == (theirs[0], theirs[2].tolist())
    assert (images.dtype, images.stride()) == (torch.bfloat16, theirs[1].stride())
    assert torch.equal(images.cpu(), theirs[1])
    assert_agrees(pictures(), steps[:2], device, ragged="image")


@on_each_device
def test_shapes_that_still_differ_at_the_end_are_the_hosts_error(device):
    with pytest.raises(fio.DataError, match=r"'image' has shape .* pass ragged=\['image'\]"):
        batches_of(pictures(), after_marker([T.Resize(9)]), device)


@on_each_device
def test_a_state_resumes_on_either_side_of_the_marker(device):
    with loader_of(pictures(), on_host(STEPS), "cpu", **SHUFFLED) as loader:
        batches = iter(loader)
        next(batches)
        state, theirs = loader.state_dict(), list(batches)
    with loader_of(pictures(), after_marker(STEPS), device, **SHUFFLED) as loader:
        loader.load_state_dict(state)
        assert_same_batches([loader.peek(), *loader], [theirs[0], *theirs], device, {})


@on_each_device
def test_a_setting_takes_effect_in_the_next_epoch(device):
    crop = T.RandomCrop(16)
    with loader_of(pictures(), after_marker([crop]), device, batch_size=2) as loader:
        for side in (16, 8, 12):
            crop.size = side
            assert {tuple(batch["image"].shape) for batch in loader} == {(2, side, side, 3)}


@pytest.mark.parametrize("make", [lambda: T.ToDevice("cuda"), lambda: T.ToDevice(device="cuda")])
def test_a_device_that_is_given_to_the_marker_is_refused_with_the_cure(make):
    with pytest.raises(TypeError, match=r"fio\.Loader\(\.\.\., device="):
        make()
