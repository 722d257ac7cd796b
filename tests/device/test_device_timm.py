"""timm's erasing and smoothed labels after T.ToDevice(), against the same on the host."""

import pytest

import fastio_transforms as T
from both_ways import assert_agrees, on_each_device_and_meta
from device_cases import pictures
from loading import MEAN, STD


@on_each_device_and_meta
@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("mode", ["const", "rand", "pixel"])
def test_erasing_agrees(device, mode, layout):
    steps = [T.Normalize(MEAN, STD, layout=layout), T.RandomErasing(0.8, mode=mode, max_count=3)]
    assert_agrees(pictures(), steps, device, ragged="image")


@on_each_device_and_meta
def test_the_end_of_timms_recipe_agrees(device):
    mixing = {"mixup_alpha": 0.8, "cutmix_alpha": 1.0, "mixup_prob": 0.6, "label_smoothing": 0.1}
    steps = T.timm_pipeline(is_training=True, re_prob=0.5, re_mode="pixel", num_classes=4, **mixing)
    options = {"batch_size": 5, "indices": [*range(6)] * 8, "last_batch": "pad"}
    assert_agrees(pictures(), [T.CenterCrop(16), *steps[-3:]], device, **options)


@on_each_device_and_meta
@pytest.mark.parametrize(
    "arguments",
    [{"crop_mode": "border"}, {"is_training": True, "train_crop_mode": "rkrc"}],
    ids=str,
)
def test_timms_own_resize_and_crop_agree(device, arguments):
    assert_agrees(pictures(), T.timm_pipeline((16, 20), **arguments)[:2], device, {"image": 1})
