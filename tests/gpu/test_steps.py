"""The steps after T.ToDevice() on CUDA, whose streams run long after the host has moved on.

A missing wait, or host memory that is reused too soon, shows as a difference from the host.
tests/device/test_device_*.py check each operation, on CUDA too.
"""

import pytest

import fastio_transforms as T
import pyfastio as fio
from both_ways import after_marker, assert_same_batches, loader_of, on_host
from device_cases import EQUAL, LEVEL, SSD, SSD_LIMIT, pictures, rnnt, voices
from loading import MEAN, STD
from on_devices import torch
from scenes import save, write_scenes

with_each_executor = pytest.mark.parametrize(
    "workers", [{"threads": 0}, {"threads": 2}, {"processes": 2}], ids=str
)


def check(source, steps, limits, *, marker=1, **options):
    """No batch is read until all have been sent and the loader is closed."""
    ours = [*steps[:marker], T.ToDevice(), *steps[marker:]]
    options = {"batch_size": 4, "shuffle": True, "indices": [*range(len(source))] * 4, **options}
    with loader_of(source, ours, "cuda", **options) as loader:
        batches = list(loader)
    options |= {"threads": 1, "processes": 0}
    with loader_of(source, steps, "cpu", **options) as loader:
        assert_same_batches(batches, list(loader), "cuda", limits)


@with_each_executor
def test_images(cuda, workers):
    steps = [
        T.RandomVerticalFlip(),
        T.RandomResizedCrop(24),
        T.RandomApply([T.RandomHorizontalFlip(), T.Cutout(6)]),
        T.Normalize(MEAN, STD, layout="channels_last"),
        T.RandomErasing(value="random"),
        T.RandomChoice([T.MixUp(num_classes=4), T.CutMix(num_classes=4)]),
    ]
    check(pictures(), steps, {"image": LEVEL}, **workers)


@with_each_executor
def test_ragged_fields_padding_and_substitutes(cuda, workers):
    steps = [T.Pad(1), T.RandomVerticalFlip(), T.Pad(-10), T.Convert("bfloat16")]
    options = {"batch_size": 5, "last_batch": "pad", "on_error": "replace"}
    check(pictures(masks=True), steps, {}, ragged=["image", "mask"], **options, **workers)


@pytest.mark.parametrize("marker", [0, 1, 2], ids=["with decoding", "after the crop", "resized"])
def test_ssd(cuda, tmp_path, marker):
    coco = fio.Coco(tmp_path / "images", save(write_scenes(tmp_path), tmp_path / "scenes.json"))
    check(coco, SSD, {"image": SSD_LIMIT}, marker=marker, indices=range(8))


@with_each_executor
def test_speech(cuda, workers):
    source = voices([4000, 0, 900, 2345, 161, 7000])
    check(source, rnnt(), {"audio": 1e-3}, marker=0, ragged="audio", **workers)


class Noisy(torch.nn.Module):
    def forward(self, images):
        gains = images.new_empty(len(images), 1, 1, 1).uniform_(0.5, 1)
        return images * gains + torch.randn_like(images)


@with_each_executor
def test_a_module_and_a_function(cuda, workers):
    shift = T.MapBatch(lambda labels, rng: labels + int(rng.integers(9)), on="label")
    steps = [T.Normalize(MEAN, STD), T.MapBatch(Noisy()), shift, T.RandomCrop(16)]
    check(pictures(EQUAL), steps, {"image": 1e-5}, **workers)


def test_a_batch_that_was_dropped_is_not_overwritten_while_the_consumer_reads_it(cuda):
    steps = [T.RandomHorizontalFlip(), T.RandomCrop(16), T.Convert("int32")]
    options = {"batch_size": 3, "indices": [*range(6)] * 10, "threads": 2}

    def sums(pipeline, device):
        with loader_of(pictures(), pipeline, device, **options) as loader:
            return torch.cat([batch["image"].sum((2, 3)) for batch in loader]).cpu()

    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(sums(after_marker(steps), "cuda"), sums(on_host(steps), "cpu"))


def test_a_function_sees_what_was_done_to_a_tensor_before_each_pass(cuda):
    offset = torch.ones(1, device="cuda") * 7
    steps = after_marker([T.Convert("float32"), T.MapBatch(lambda images, rng: images + offset)])
    with loader_of(pictures(EQUAL), steps, "cuda") as loader:
        (first,) = loader
        offset += 1
        (second,) = loader
    with loader_of(pictures(EQUAL), [], "cpu") as loader:
        plain = loader.peek()["image"]
    assert torch.equal(first["image"].cpu(), plain + 7.0)
    assert torch.equal(second["image"].cpu(), plain + 8.0)
