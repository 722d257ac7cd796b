"""Random sizes, zooming out and letterboxes after T.ToDevice(), against the host."""

import pytest

import fastio_transforms as T
from both_ways import assert_agrees, on_each_device_and_meta
from device_cases import pictures

STEPS = [
    T.ScaleJitter(40),
    T.RandomShortestSize([20, 50], 60),
    T.RandomResize(10, 60),
    T.RandomZoomOut({"others": 9}),
    T.Letterbox((40, 50)),
]


@on_each_device_and_meta
@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_images_and_masks_move_as_on_the_host(device, step):
    source = pictures(masks=True)
    assert_agrees(source, [step], device, {"image": 1}, ragged=["image", "mask"])
