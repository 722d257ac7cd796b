"""Crops, resizes and flips against Pillow and torchvision."""

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot, transformed
from photos import photo, pillow_rgb

SIZES = [(30, 30), (31, 47), (47, 31), (33, 100), (90, 17), (21, 22), (7, 5)]
PHOTOS = [photo(*size) for size in SIZES]
FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "lanczos": Image.LANCZOS}


@pytest.fixture(scope="module")
def v2():
    return pytest.importorskip("torchvision.transforms.v2", reason="needs torchvision")


def images(pipeline, samples=PHOTOS, **options):
    return transformed(samples, pipeline, **options)["image"]


def assert_within(levels, results, references):
    for number, (result, reference) in enumerate(zip(results, references, strict=True)):
        assert result.shape == np.shape(reference), number
        assert np.abs(result.astype(float) - np.asarray(reference)).max() <= levels, number


def drawn_crops(sizes, **settings):
    """The x1, y1, x2, y2 that RandomResizedCrop draws, told by where it moves two points."""
    kinds = {"mask": fio.fields.Mask(), "points": fio.fields.Keypoints()}
    samples = [(np.zeros(size, np.uint8), [[0, 0], [1000, 1000]]) for size in sizes]
    points = transformed(samples, [T.RandomResizedCrop(1, **settings)], kinds)["points"]
    origin, far = np.array(list(points), np.float64).transpose(1, 0, 2)
    sides = 1000 / (far - origin)
    return np.rint(np.hstack([-origin * sides, (1 - origin) * sides])).astype(int)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(16, 24), (64, 50), (31, 9), (1, 1)])
def test_resize_is_within_one_level_of_pillow(name, size):
    pictures = [Image.fromarray(pixels) for pixels in PHOTOS]
    if name != "bilinear":
        # Each pass clips its overshoot, and Pillow 13 does the height first for some shapes.
        pictures = [p.resize((size[1], p.height), FILTERS[name]) for p in pictures]
    expected = [picture.resize(size[::-1], FILTERS[name]) for picture in pictures]
    assert_within(1, images([T.Resize(size, name)]), expected)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(16, 24), (64, 50)])
@pytest.mark.parametrize(
    ("dtype", "levels"), [("float32", 1e-3), ("float16", 0.25), ("int16", 1.2)]
)
def test_resizing_other_dtypes_matches_pillows_floats(name, size, dtype, levels):
    def resized(plane):
        return Image.fromarray(plane.astype(np.float32)).resize(size[::-1], FILTERS[name])

    expected = [np.dstack([resized(pixels[..., c]) for c in range(3)]) for pixels in PHOTOS]
    results = images([T.Convert(dtype), T.Resize(size, name)])
    assert results.dtype == dtype
    assert_within(levels, results, expected)


def test_lanczos_goes_by_the_constants_of_pillow_and_torchvision(v2):
    for constant in (Image.LANCZOS, v2.InterpolationMode.LANCZOS):
        assert T.Resize(8, constant).interpolation == "lanczos"


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("first", [[], [T.Convert("float32")], [T.RandomGrayscale(1)]])
@pytest.mark.parametrize("op", [T.Resize, T.RandomResizedCrop])
def test_random_interpolation_is_bilinear_or_bicubic_evenly(op, first, threads):
    bilinear, bicubic, random = (
        images([*first, op((5, 6), interpolation=name)], PHOTOS[:2] * 200, threads=threads)
        for name in ("bilinear", "bicubic", "random")
    )
    is_bilinear, is_bicubic = (
        np.array(list(map(np.array_equal, random, fixed))) for fixed in (bilinear, bicubic)
    )
    assert (is_bilinear != is_bicubic).all()
    assert 160 < is_bicubic.sum() < 240


@pytest.mark.parametrize("channels", [1, 4])
def test_channels_are_resized_each_by_itself(channels):
    pixels = photo(40, 50, channels=channels)
    planes = [Image.fromarray(pixels[..., c]) for c in range(channels)]
    expected = np.dstack([plane.resize((21, 17), Image.BILINEAR) for plane in planes])
    assert_within(1, images([T.Resize((17, 21))], [pixels]), [expected])


def test_nearest_is_torchvisions_nearest_exact(v2):
    import torch

    mode = v2.InterpolationMode.NEAREST_EXACT
    resize = v2.Resize((16, 64), mode)
    expected = [resize(torch.from_numpy(p).permute(2, 0, 1)).permute(1, 2, 0) for p in PHOTOS]
    for spelling in (mode, "nearest", Image.NEAREST):
        assert_within(0, images([T.Resize((16, 64), spelling)]), expected)


@pytest.mark.parametrize(
    ("name", "settings", "levels"),
    [
        *(("Resize", {"size": size}, 1) for size in (13, 30, [41], (20, 35))),
        *(("Resize", {"size": size, "max_size": 40}, 1) for size in (25, 39, None)),
        *(("CenterCrop", {"size": size}, 0) for size in (4, 5, 20, 32, 33, (3, 60), (101, 2))),
        *(("RandomHorizontalFlip", {"p": p}, 0) for p in (0, 1)),
        *(("RandomVerticalFlip", {"p": p}, 0) for p in (0, 1)),
        # No attempt fits, so the crop is the centred fallback.
        ("RandomResizedCrop", {"size": (12, 18), "scale": (2, 3)}, 1),
    ],
)
def test_sizes_and_pixels_match_torchvision(v2, name, settings, levels):
    if settings.get("size", 0) is None:
        pytest.importorskip("torchvision", "0.19")
    reference = getattr(v2, name)(**settings)
    expected = [reference(Image.fromarray(pixels)) for pixels in PHOTOS]
    assert_within(levels, images([getattr(T, name)(**settings)]), expected)


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize(
    "rectangle", [(1, 2, 3, 3), (-4, -2, 20, 30), (20, 10, 25, 25), (200, 0, 3, 3), (-9, -9, 4, 4)]
)
def test_crop_matches_pillow_and_pads_with_zeros(rectangle, threads):
    top, left, height, width = rectangle
    expected = [Image.fromarray(p).crop((left, top, left + width, top + height)) for p in PHOTOS]
    assert_within(0, images([T.Crop(*rectangle)], threads=threads), expected)


@pytest.mark.parametrize(("flip", "axis"), [(T.RandomHorizontalFlip, 1), (T.RandomVerticalFlip, 0)])
@pytest.mark.parametrize("p", [0.1, 0.5])
def test_a_flip_happens_with_its_probability(flip, axis, p):
    pixels = photo(3, 4)
    results = snapshot(images([flip(p)], [pixels] * 1000))
    flipped = results.count(snapshot(np.flip(pixels, axis)))
    assert flipped + results.count(snapshot(pixels)) == 1000
    assert abs(flipped - 1000 * p) < 4 * (1000 * p * (1 - p)) ** 0.5


@pytest.mark.parametrize(
    ("size", "settings"),
    [((75, 100), {}), ((20, 150), {}), ((90, 60), {"scale": (0.3, 0.6), "ratio": (0.5, 3.0)})],
)
def test_random_resized_crop_draws_as_torchvision_does(v2, size, settings):
    pytest.importorskip("torchvision", "0.21")  # For `make_params`.
    import torch

    count = 3000
    torch.manual_seed(0)
    reference, image = v2.RandomResizedCrop(1, **settings), torch.zeros(1, *size)
    drawn = [reference.make_params([image]) for _ in range(count)]
    theirs = np.array([[d[key] for d in drawn] for key in ("left", "top", "width", "height")])
    ours = drawn_crops([size] * count, **settings).T
    ours[2:] -= ours[:2]
    for a, b in zip(*([*v, v[2] * v[3], v[2] / v[3]] for v in (ours, theirs)), strict=True):
        below = [np.sort(values).searchsorted(np.union1d(a, b)) / count for values in (a, b)]
        # Kolmogorov-Smirnov, p = 0.001.
        assert np.abs(below[0] - below[1]).max() < 1.95 * (2 / count) ** 0.5


def test_random_resized_crop_reaches_every_place():
    crops = drawn_crops([(4, 4)] * 200, scale=(0.25, 0.25), ratio=(1, 1))
    assert set(map(tuple, crops)) == {(x, y, x + 2, y + 2) for x in range(3) for y in range(3)}


def test_every_real_photo_matches_pillow(real_data):
    paths = sorted(path for path in (real_data / "imagenet").glob("*/*"))
    assert len(paths) == 500
    source = fio.ImageFolder(real_data / "imagenet", exif=False)
    sizes = []
    for path in paths:
        with Image.open(path) as picture:
            sizes.append(picture.size[::-1])

    def rows(*pipeline):
        loader = fio.Loader(source, 10, pipeline=pipeline, ragged="image")
        return (image for batch in loader for image in batch["image"])

    train, validate = rows(T.RandomResizedCrop(224)), rows(T.Resize(256), T.CenterCrop(224))
    for path, box, *results in zip(paths, drawn_crops(sizes), rows(), train, validate, strict=True):
        picture = Image.fromarray(pillow_rgb(path))
        assert np.array_equal(results[0], picture), path
        width, height = (256 * side // min(picture.size) for side in picture.size)
        left, top = round((width - 224) / 2), round((height - 224) / 2)
        expected = [
            picture.crop(tuple(box)).resize((224, 224), Image.BILINEAR),
            picture.resize((width, height), Image.BILINEAR).crop(
                (left, top, left + 224, top + 224)
            ),
        ]
        assert_within(1, results[1:], expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Resize(0), "size must be at least 1"),
        (lambda: T.Resize(0.5), "size must be an integer"),
        (lambda: T.Resize((1, 2, 3)), "height, width"),
        (lambda: T.Resize(None), "size, max_size or both"),
        (lambda: T.Resize(8, max_size=8), "max_size=8"),
        (lambda: T.Resize((8, 8), max_size=20), "max_size=20"),
        (lambda: T.Resize(224, 224), "interpolation must be"),
        (lambda: T.Resize(8, ["bilinear"]), "interpolation must be"),
        (lambda: T.Resize(8, "hamming"), "interpolation must be.*not 'hamming'"),
        (lambda: T.Resize(8, Image.Resampling.BOX), "interpolation must be.*BOX"),
        (lambda: T.AspectBuckets([(8, 8)], interpolation="random"), "not 'random'"),
        (lambda: T.Resize(8, antialias=False), "always antialiased"),
        (lambda: T.Resize(8, on=[]), "on is empty"),
        (lambda: T.Crop(0, 0, 0, 4), "height must be at least 1"),
        (lambda: T.RandomResizedCrop(8, scale=(1, 0.5)), "low, high"),
        (lambda: T.RandomResizedCrop(8, ratio=(0, 1)), "positive"),
        (lambda: T.RandomHorizontalFlip(1.5), "between 0 and 1"),
    ],
)
def test_settings_that_cannot_work(make, message):
    with pytest.raises(fio.FastioError, match=message):
        make()
