"""T.AspectBuckets on either side of T.ToDevice(). With that first, CUDA's kernels decode."""

import pytest

import fastio_transforms as T
import pyfastio as fio
from both_ways import assert_same_batches, batches_of
from device_cases import MIXED, pictures
from on_devices import on_each_device
from photos import encode, photo


def check(source, buckets, device, marker, **options):
    steps = [T.RandomVerticalFlip(), buckets, T.RandomHorizontalFlip()]
    ours = batches_of(source, [*steps[:marker], T.ToDevice(), *steps[marker:]], device, **options)
    assert_same_batches(ours, batches_of(source, steps, "cpu", **options), device, {"image": 1})


@on_each_device
@pytest.mark.parametrize("marker", [0, 1, 2])
def test_photos_and_their_conditioning(device, marker):
    files = [{"image": encode(photo(*size))} for size in MIXED]
    source = fio.open(files, fields={"image": fio.fields.Image})
    check(source, T.AspectBuckets([(24, 40)], random_crop=True, conditioning=True), device, marker)


@on_each_device
def test_masks_in_a_batch_of_several_buckets(device):
    buckets = T.AspectBuckets([(24, 40), (40, 24), (32, 32)], random_crop=True)
    check(pictures(masks=True), buckets, device, 1, ragged=["image", "mask"])
