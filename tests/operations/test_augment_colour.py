"""Colour, blur, erasing and the two policies, against torchvision."""

import numpy as np
import pytest

import fastio_transforms as T
from augmenting import (
    F,
    assert_same_distribution,
    augmented,
    bounds,
    difference,
    photos,
    reference,
    torch,
    v2,
)
from loading import transformed
from photos import encode, photo

FIXED = [
    *[
        ("ColorJitter", {name: (factor, factor)})
        for name in ("brightness", "contrast", "saturation")
        for factor in (0.337, 1.713)
    ],
    *[("ColorJitter", {"hue": (turn, turn)}) for turn in (-0.5, -0.07, 0.31)],
    ("RandomGrayscale", {"p": 1}),
    ("GaussianBlur", {"kernel_size": 23, "sigma": 1.9}),
    ("GaussianBlur", {"kernel_size": (3, 7), "sigma": 2.5}),
    ("GaussianBlur", {"kernel_size": 5, "sigma": 0.1}),
]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("name", "arguments"), FIXED, ids=str)
def test_within_one_level_of_torchvision(name, arguments, channels):
    images = photos(channels)
    results = augmented(images, [getattr(T, name)(**arguments)])
    for result, image in zip(results, images, strict=True):
        error = difference(result, reference(getattr(v2, name)(**arguments), image))
        assert error.max() <= 1
        assert error.mean() < 0.01


@pytest.mark.parametrize(("name", "arguments"), FIXED, ids=str)
def test_16_bits_keep_their_precision(name, arguments):
    image = np.random.default_rng(0).integers(0, 65536, (30, 30, 3), np.uint16)
    (result,) = augmented([image], [getattr(T, name)(**arguments)])
    expected = reference(getattr(v2, name)(**arguments), image / 65535) * 65535
    assert result.dtype == np.uint16
    assert abs(result - expected).max() <= 2


def test_solarize_equals_torchvision():
    image = photo(30, 30)
    expected = reference(v2.RandomSolarize(128, 1), image)
    assert np.array_equal(augmented([image], [T.RandomSolarize(128, 1)])[0], expected)
    deep = augmented([image * np.uint16(257)], [T.RandomSolarize(128 * 257, 1)])[0]
    assert np.array_equal(deep, expected * np.uint16(257))


def test_colour_leaves_alpha_alone():
    steps = [T.ColorJitter(0.5, 0.5, 0.5, 0.2), T.RandomGrayscale(0.3), T.RandomSolarize(99)]
    image = photo(20, 20, channels=4)
    results = np.array(augmented([image], steps, 20))
    assert np.array_equal(results[..., :3], augmented([image[..., :3]], steps, 20))
    assert (results[..., 3] == image[..., 3]).all()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ColorJitter", {"brightness": 1.5}),
        ("ColorJitter", {"hue": 0.2}),
        ("ColorJitter", {"brightness": 0.4, "contrast": 0.4, "saturation": (0.2, 1), "hue": 0.1}),
        ("RandomGrayscale", {}),
        ("RandomSolarize", {"threshold": 100}),
        ("GaussianBlur", {"kernel_size": 3}),
    ],
    ids=str,
)
def test_results_are_distributed_as_torchvisions(name, arguments):
    image = photo(2, 2)
    torch.manual_seed(0)
    op = getattr(v2, name)(**arguments)
    theirs = [reference(op, image) for _ in range(1000)]
    assert_same_distribution(augmented([image], [getattr(T, name)(**arguments)], 4000), theirs)


def test_jitter_takes_either_order_equally_often():
    image, functional = photo(20, 20), v2.functional
    first = reference(
        lambda x: functional.adjust_contrast(x.mul(2.0).clamp(0, 255).byte(), 0), image
    )
    results = augmented([image], [T.ColorJitter((2, 2), (0, 0))], 1000)
    assert len({result.tobytes() for result in results}) == 2
    assert 450 < sum(np.array_equal(result, first) for result in results) < 550


def outcomes(policy, image, bins):
    """Every result that one of torchvision's changes can give, and how likely each is."""
    results, chances = [], []
    for name, (magnitudes, signed) in policy._AUGMENTATION_SPACE.items():
        values = magnitudes(policy.num_magnitude_bins, *image.shape[:2])
        values = [0.0] if values is None else values[bins].tolist()
        values += [-value for value in values] if signed else []
        for value in values:

            def change(tensor, name=name, value=value):
                settings = policy.interpolation, policy._fill
                return policy._apply_image_or_video_transform(tensor, name, value, *settings)

            results.append(reference(change, image))
            chances.append(1 / len(values) / len(policy._AUGMENTATION_SPACE))
    results, same = np.unique(results, axis=0, return_inverse=True)
    return results, np.bincount(same.ravel(), chances)


@pytest.mark.parametrize(
    ("name", "arguments", "bins", "channels"),
    [
        ("RandAugment", {"num_ops": 1}, [9], 3),
        ("RandAugment", {"num_ops": 1, "magnitude": 23, "fill": 128}, [23], 1),
        ("RandAugment", {"num_ops": 1, "interpolation": "BILINEAR"}, [9], 3),
        ("TrivialAugmentWide", {"num_magnitude_bins": 5, "fill": (1, 2, 3)}, slice(None), 3),
    ],
    ids=str,
)
def test_policies_give_torchvisions_changes_as_often(name, arguments, bins, channels):
    if mode := arguments.get("interpolation"):
        arguments = {**arguments, "interpolation": v2.InterpolationMode[mode]}
    image = photo(26, 38, channels=channels) // 2 + 40
    possible, chances = outcomes(getattr(v2, name)(**arguments), image, bins)
    results = augmented([image], [getattr(T, name)(**arguments)], 4000)
    counts = np.zeros(len(possible))
    for result in {result.tobytes(): result for result in results}.values():
        errors = abs(possible.astype(int) - result)
        nearest = errors.sum(axis=(1, 2, 3)).argmin()
        assert (errors[nearest] > 1).any(axis=2).mean() <= 0.005
        counts[nearest] += (results == result).all(axis=(1, 2, 3)).sum()
    expected = chances * len(results)
    assert (abs(counts - expected) < 4 * np.sqrt(expected)).all()


def test_rand_augment_makes_its_changes_one_after_another():
    image = photo(26, 38) // 2 + 40
    torch.manual_seed(0)
    op = v2.RandAugment(3, 15)
    theirs = np.array([reference(op, image) for _ in range(600)])
    ours = np.array(augmented([image], [T.RandAugment(3, 15)], 2000))
    assert_same_distribution(*(abs(x - image.astype(int)).mean((1, 2)) for x in (ours, theirs)))


def test_policies_treat_16_bits_as_they_treat_8():
    image = photo(26, 38) // 2 + 40
    shallow = np.array(augmented([image], [T.RandAugment(1)], 100))
    deep = np.array(augmented([image * np.uint16(257)], [T.RandAugment(1)], 100))
    assert abs(deep / 257 - shallow).max() <= 2


@pytest.mark.parametrize("arguments", [{}, {"p": 1, "scale": (0.4, 0.9), "ratio": (1, 6)}], ids=str)
def test_erased_rectangles_are_distributed_as_torchvisions(arguments):
    image = np.full((20, 30, 3), 9, np.uint8)
    results = augmented([image], [T.RandomErasing(value=(1, 2, 3), **arguments)], 2000)
    ours = [bounds((result != image).any(axis=2)) for result in results]
    for result, (top, left, height, width) in zip(results, ours, strict=True):
        assert (result[top : top + height, left : left + width] == (1, 2, 3)).all()
    torch.manual_seed(0)
    op = v2.RandomErasing(**arguments)
    assert_same_distribution(ours, [bounds(reference(op, image)[..., 0] == 0) for _ in results])


def test_erasing_with_noise():
    steps = [T.Normalize(0, 1, 1), T.RandomErasing(1, value="random")]
    results = np.array(augmented([np.full((21, 31, 3), 99, np.uint8)], steps, 50))
    erased = results != 99
    assert erased.any(axis=(1, 2, 3)).all()
    assert (erased == erased[:, :1]).all()
    noise = results[erased]
    assert len(np.unique(noise)) > 0.99 * len(noise)
    assert_same_distribution(noise, np.random.default_rng(0).normal(size=len(noise)))


def test_cutout_fills_a_whole_square_anywhere():
    image = np.full((7, 9, 3), 9, np.uint8)
    results = augmented([image], [T.Cutout(4, (1, 2, 3))], 500)
    assert {bounds((result == (1, 2, 3)).all(axis=2)) for result in results} == {
        (top, left, 4, 4) for top in range(4) for left in range(6)
    }
    assert {int((result != 9).sum()) for result in results} == {48}
    assert not augmented([image], [T.Cutout(50)])[0].any()
    assert (image == 9).all()


@pytest.mark.parametrize("interpolation", ["NEAREST_EXACT", "BILINEAR", "BICUBIC"])
@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (4, "uint8"), (1, "uint16")])
def test_grey_rgba_and_16_bit_files_from_end_to_end(channels, dtype, interpolation):
    # Mid-tones, so that bicubic's overshoot is never clipped.
    white, mode = np.iinfo(dtype).max, v2.InterpolationMode[interpolation]
    pixels = ((photo(45, 63, channels=channels) / 510 + 0.25) * white).astype(dtype)
    steps = [T.Resize((20, 30), mode), T.RandomHorizontalFlip(1), T.Pad(2), T.Normalize(0, 1)]
    kinds = {"image": F.Image(channels=channels, dtype=dtype)}
    (result,) = transformed([{"image": encode(pixels, "PNG")}], steps, kinds)["image"]
    theirs = v2.Compose([v2.Resize((20, 30), mode), v2.RandomHorizontalFlip(1), v2.Pad(2)])
    assert abs(result.transpose(1, 2, 0) - reference(theirs, pixels / white)).max() * white < 1.5
