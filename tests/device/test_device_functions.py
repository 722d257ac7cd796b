"""T.MapBatch after T.ToDevice(), with functions, torch modules and Kornia."""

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
from device_cases import EQUAL, pictures
from loading import MEAN, STD
from on_devices import on_each_device, torch

F = fio.fields


class Jitter(torch.nn.Module):
    def forward(self, images):
        gains = torch.rand(len(images), 1, 1, 1, device=images.device)
        shifts = images.new_empty(len(images), 3, 1, 1).uniform_(-1, 1)
        return images * gains + shifts + torch.randn_like(images)


class Mirror(torch.nn.Module):
    def forward(self, images):
        assert images.shape[1] == 3
        return images.flip(-1)


@on_each_device_and_meta
@pytest.mark.parametrize("layout", ["CHW", "HWC", "channels_last"])
def test_a_module_draws_the_same_numbers_on_a_device(device, layout):
    state = torch.get_rng_state()
    steps = [T.MapBatch(Mirror()), T.Normalize(MEAN, STD, layout=layout), T.MapBatch(Jitter())]
    assert_agrees(pictures(EQUAL), [*steps, T.CenterCrop(9)], device, {"image": 1e-5})
    assert torch.equal(torch.get_rng_state(), state)


@on_each_device
def test_draws_that_depend_on_pixels_follow_the_seed(device):
    class Dither(torch.nn.Module):
        def forward(self, images):
            return torch.bernoulli(images)

    def dithered(seed):
        steps = after_marker([T.MapBatch(Dither())])
        return batches_of(pictures(EQUAL, "float32"), steps, device, seed=seed)[0]["image"]

    assert torch.equal(dithered(0), dithered(0))
    assert not torch.equal(dithered(0), dithered(1))


@on_each_device_and_meta
def test_a_function_gets_tensors_on_the_device(device):
    seen = []

    def halve(images, rng):
        seen.append(images[0])
        step = int(rng.integers(2, 4))
        return [image[::step] for image in images]

    def grey(images, rng):
        return images[..., 0]

    steps = [T.MapBatch(halve), T.RandomHorizontalFlip()]
    assert_agrees(pictures(), steps, device, ragged="image", batch_size=2)
    assert seen[-1].device.type == device
    assert_agrees(pictures(EQUAL), [T.MapBatch(grey, returns=F.Image()), T.Cutout(3)], device)
    assert_agrees(pictures(EQUAL), [T.MapBatch(grey, returns=F.Array("float32"))], device)
    named = T.MapBatch(lambda labels, rng: [f"{rng.integers(9)}"] * len(labels), on="label")
    assert_agrees(pictures(EQUAL), [named], device)


@on_each_device
def test_a_function_may_reuse_its_buffer(device):
    buffer = torch.empty(2, 24, 32, 3, dtype=torch.uint8, device=device)
    steps = after_marker([T.MapBatch(lambda images, rng: buffer.copy_(images))])
    ours = batches_of(pictures(EQUAL), steps, device, batch_size=2)
    assert_same_batches(ours, batches_of(pictures(EQUAL), [], "cpu", batch_size=2), device, {})


@on_each_device
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda images, rng: images[:1], "returned 1 values as 'image' for 6 samples"),
        (lambda images, rng: images.float(), "the image is float32, but the field holds uint8"),
        (lambda images, rng: images[..., :2], r"shape \(24, 32, 2\) does not fit"),
    ],
)
def test_what_a_function_returns_is_checked(device, function, message):
    steps = after_marker([T.MapBatch(function, returns=F.Image())])
    with pytest.raises(fio.FastioError, match=message):
        batches_of(pictures(EQUAL), steps, device)


def test_a_cast_that_may_lose_values_is_left_to_the_function():
    step = T.MapBatch(lambda labels, rng: labels / 2, on="label", returns=F.Int())
    with pytest.raises(fio.FastioError, match="float32 may not fit int64.*cast it in the function"):
        batches_of(pictures(EQUAL), after_marker([step]), "cpu")


class Mixer(torch.nn.Module):
    """It has parameters, and a product that autocast would narrow."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.eye(32).flip(0))

    def forward(self, images):
        return images @ self.weights


@on_each_device
def test_a_module_runs_outside_the_callers_autocast_and_without_gradients(device):
    steps = after_marker([T.Normalize(0, 1), T.MapBatch(Mixer().to(device))])
    with torch.autocast(device, torch.float16):
        ours = batches_of(pictures(EQUAL), steps, device)
    theirs = batches_of(pictures(EQUAL), [T.RandomHorizontalFlip(1), T.Normalize(0, 1)], "cpu")
    assert not ours[0]["image"].requires_grad
    assert_same_batches(ours, theirs, device, {"image": 1e-3})


@on_each_device
def test_kornia_follows_the_seed_and_agrees_with_the_host(device):
    K = pytest.importorskip("kornia.augmentation", reason="needs Kornia")
    module = K.AugmentationSequential(
        K.RandomHorizontalFlip(),
        K.ColorJiggle(0.2, 0.2, 0.2, 0.1, p=0.8),
        K.RandomAffine(15, p=0.7),
        K.RandomGaussianNoise(std=0.1),
    )
    steps = [T.Normalize(0, 1), T.MapBatch(module), T.CenterCrop(20)]

    def augmented(pipeline, place, seed=0):
        # Kornia makes the host wait, so this cannot be `batches_of`.
        with loader_of(pictures(EQUAL), pipeline, place, batch_size=3, seed=seed) as loader:
            return list(loader)

    state, ours = torch.get_rng_state(), augmented(after_marker(steps), device)
    assert_same_batches(ours, augmented(on_host(steps), "cpu"), device, {"image": 1e-2})
    other = augmented(after_marker(steps), device, seed=1)
    assert (ours[0]["image"] - other[0]["image"]).abs().max() > 0.1
    assert torch.equal(torch.get_rng_state(), state)
