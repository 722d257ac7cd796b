"""Bicubic rotations and affine maps, against Pillow's."""

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import F, augmented, difference, photos
from loading import transformed
from photos import photo

BICUBIC = PIL.Image.Resampling.BICUBIC


def by_pillow(image, change):
    """`change` of each channel by itself, as Pillow would weight colours by a fourth."""
    planes = [change(PIL.Image.fromarray(plane)) for plane in image.transpose(2, 0, 1)]
    return np.stack(planes, axis=-1)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 2, shape, np.uint8) * 255


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("degrees", "options"),
    [(31, {}), (-70, {"center": (5, 9)}), (140, {"expand": True}), (90, {"expand": True}), (0, {})],
)
def test_rotations_are_within_a_level_of_pillows(degrees, options, channels):
    images = [*photos(channels), *(noise(*size, channels) for size in ((37, 70), (1, 1), (2, 9)))]
    op = T.RandomRotation((degrees, degrees), "bicubic", fill=99, **options)
    for ours, image in zip(augmented(images, [op]), images, strict=True):
        theirs = by_pillow(image, lambda one: one.rotate(degrees, BICUBIC, fillcolor=99, **options))
        error = difference(ours, theirs)
        assert error.max() <= (1 if degrees % 90 else 0)
        assert error.mean() < 0.06


@pytest.mark.parametrize("dtype", ["uint8", "float32", "uint16"])
def test_an_affine_map_is_pillows(dtype):
    image = (photo(40, 56) * (1 if dtype == "uint8" else 200.0)).astype(dtype)
    op = T.RandomAffine(0, None, (0.83, 0.83), (20, 20), BICUBIC, 7, center=(0, 0))
    matrix = np.array([1, np.tan(np.radians(20)), 0, 0, 1, 0]) / 0.83

    def change(plane):
        return plane.transform(plane.size, PIL.Image.AFFINE, tuple(matrix), BICUBIC, fillcolor=7)

    (ours,) = augmented([image], [op])
    theirs = by_pillow(image if dtype == "uint8" else image.astype(np.float32), change)
    if dtype == "uint16":
        theirs = theirs.round().clip(0, 65535).astype(dtype)
    assert (ours == 7).all(axis=2).any()
    assert difference(ours, theirs).max() <= (0.02 if dtype == "float32" else 1)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_planes_get_their_own_fills(dtype):
    op = T.RandomRotation((31, 31), "bicubic", fill=(9, 99, 199))
    image = photo(40, 56).astype(dtype)
    (interleaved,) = augmented([image], [op])
    (planar,) = augmented([photo(40, 56)], [T.Normalize(0, 1, 1), T.Convert(dtype), op])
    assert interleaved[0, 0].tolist() == [9, 99, 199]
    assert np.array_equal(planar.transpose(1, 2, 0), interleaved)


def test_masks_stay_nearest():
    sample = {"image": photo(40, 56), "mask": photo(40, 56)[..., 0] // 64 * 7}
    kinds = {"image": F.Image(), "mask": F.Mask()}
    masks = [
        transformed([sample], [T.RandomRotation((31, 31), name)], kinds)["mask"][0]
        for name in ("nearest", "bicubic")
    ]
    assert np.array_equal(*masks)


@pytest.mark.parametrize("name", ["lanczos", "random", "box"])
def test_other_filters_are_refused_even_when_assigned(name):
    message = f"'bilinear' or 'bicubic', not '{name}'"
    with pytest.raises(fio.UsageError, match=message):
        T.RandomAffine(5, interpolation=name)
    op = T.RandAugment()
    op.interpolation = name
    with pytest.raises(fio.UsageError, match=message):
        augmented([photo(8, 8)], [op])
