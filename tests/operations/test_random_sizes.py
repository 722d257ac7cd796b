"""ScaleJitter, RandomShortestSize, RandomResize, RandomZoomOut and Letterbox."""

import pickle

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import (
    assert_same_distribution,
    augmented,
    difference,
    photos,
    reference,
    torch,
    v2,
)
from loading import snapshot, transformed
from packs import put
from photos import encode, photo

F = fio.fields
KINDS = {
    "image": F.Image(),
    "mask": F.Mask(),
    "boxes": F.Boxes(),
    "keypoints": F.Keypoints(shape=(None, 1, 3), per="boxes"),
}
# Arguments that leave nothing to chance.
FIXED = [
    ("ScaleJitter", ((70, 45), (1, 1))),
    ("ScaleJitter", ((64, 64), (0.7, 0.7))),
    ("ScaleJitter", ((33, 100), (1.1, 1.1))),
    ("RandomShortestSize", (53,)),
    ("RandomShortestSize", ([49], 61)),
    ("RandomShortestSize", ([49], 40)),
    ("RandomResize", (47, 48)),
]


def blank(height, width):
    return np.full((height, width, 1), 255, np.uint8)


def their_results(transform, image, count):
    torch.manual_seed(0)
    return [reference(transform, image) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "arguments"), [*FIXED, ("RandomZoomOut", (0, (1.3, 1.3), 1.0))], ids=str
)
def test_sides_are_rounded_as_in_torchvision(name, arguments):
    images = [blank(*size) for size in np.random.default_rng(0).integers(10, 130, (250, 2))]
    ours = augmented(images, [getattr(T, name)(*arguments)])
    theirs = [reference(getattr(v2, name)(*arguments), image) for image in images]
    assert [each.shape for each in ours] == [each.shape for each in theirs]


@pytest.mark.parametrize(("name", "arguments"), FIXED, ids=str)
def test_pixels_are_torchvisions(name, arguments):
    results = augmented(photos(), [getattr(T, name)(*arguments)])
    for ours, image in zip(results, photos(), strict=True):
        assert difference(ours, reference(getattr(v2, name)(*arguments), image)).max() <= 1


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ScaleJitter", ((40, 24),)),
        ("RandomShortestSize", ([10, 14, 14, 30], 38)),
        ("RandomResize", (9, 13)),
        ("RandomZoomOut", ()),
        ("RandomZoomOut", (0, (1.1, 1.5), 0.8)),
    ],
    ids=str,
)
def test_sizes_and_places_are_drawn_as_in_torchvision(name, arguments):
    def measures(images):
        return [(*image.shape[:2], *np.argwhere(image[:, :, 0])[0]) for image in images]

    image = blank(14, 20)
    ours = augmented([image], [getattr(T, name)(*arguments)], repeats=1500)
    theirs = their_results(getattr(v2, name)(*arguments), image, 1500)
    assert_same_distribution(measures(ours), measures(theirs))


def test_masks_are_torchvisions_nearest_exact():
    mask = photo(40, 56, channels=1).reshape(40, 56)
    ours = transformed([{"mask": mask}], [T.RandomResize(93, 94)], {"mask": F.Mask()})["mask"][0]
    theirs = v2.RandomResize(93, 94, v2.InterpolationMode.NEAREST_EXACT)
    assert np.array_equal(ours, reference(theirs, mask[:, :, None])[:, :, 0])


def test_a_side_never_shrinks_to_nothing():
    for step in (T.ScaleJitter(20, (0.1, 0.1)), T.RandomShortestSize(8, 10)):
        assert augmented([blank(2, 200)], [step])[0].shape[0] == 1
    assert augmented([blank(2, 200)], [T.Letterbox(9, 0)])[0].any(axis=(1, 2)).sum() == 1


def marked(height, width):
    """A sample whose mask, box and keypoint all mark the one bright rectangle."""
    mask = np.zeros((height, width), np.uint8)
    mask[8:24, 12:32] = 7
    image = np.where(mask, 255, 0).astype(np.uint8)[:, :, None].repeat(3, axis=2)
    return {"image": image, "mask": mask, "boxes": [[12, 8, 32, 24]], "keypoints": [[[12, 8, 2]]]}


@pytest.mark.parametrize(
    "step",
    [
        T.ScaleJitter(64, (0.5, 2)),
        T.RandomShortestSize([30, 70], 90, "random"),
        T.RandomResize(30, 90, "lanczos"),
        T.RandomZoomOut(50),
        T.Letterbox((90, 70), 50),
    ],
    ids=repr,
)
def test_targets_move_with_the_image(step):
    samples = [marked(30 + 7 * n, 80 - 6 * n) for n in range(8)]
    batch = transformed(samples, [step], KINDS)
    assert snapshot(transformed(samples, [pickle.loads(pickle.dumps(step))], KINDS)) == snapshot(
        batch
    )
    for image, mask, (box,), ((point,),) in zip(*map(batch.get, KINDS), strict=True):
        assert set(np.unique(mask)) == {0, 7} and mask.shape == image.shape[:2]
        for places in (np.argwhere(mask), np.argwhere(image[:, :, 0] > 127)):
            corners = [*places.min(axis=0)[::-1], *(places.max(axis=0)[::-1] + 1)]
            assert abs(box - corners).max() <= 0.75
        assert point == pytest.approx([*box[:2], 2], abs=1e-4)


def test_a_random_filter_never_blends_the_labels_of_a_png(tmp_path):
    sample = marked(40, 50)
    files = {f"{n}/{i}.png": encode(sample[n], "PNG") for n in ("image", "mask") for i in range(8)}
    root = put(tmp_path, files)
    source = fio.Files({"image": f"{root}/image/*", "mask": f"{root}/mask/*"})
    with fio.Loader(source, 8, pipeline=[T.Resize(67, "random")], threads=1) as loader:
        assert set(np.unique(loader.peek()["mask"])) == {0, 7}


def test_zooming_out_pads_as_torchvision_does():
    sample, fill = {**marked(30, 40), "image": photo(30, 40)}, {"image": (1, 2, 3), "mask": 255}
    batch = transformed([sample] * 4, [T.RandomZoomOut(fill, p=1)], KINDS)
    for image, mask, (box,) in zip(batch["image"], batch["mask"], batch["boxes"], strict=True):
        left, top = (box[:2] - (12, 8)).astype(int).tolist()
        margins = [left, top, image.shape[1] - 40 - left, image.shape[0] - 30 - top]
        assert np.array_equal(image, reference(v2.Pad(margins, (1, 2, 3)), sample["image"]))
        assert np.array_equal(mask, v2.Pad(margins, 255)(torch.from_numpy(sample["mask"])[None])[0])


@pytest.mark.parametrize(
    ("size", "fitted", "corner"),
    [
        ((48, 64), (30, 40), (1, 0)),
        ((100, 35), (32, 11), (0, 14)),
        ((8, 10), (32, 40), (0, 0)),
        ((25, 80), (12, 40), (10, 0)),
    ],
)
def test_a_letterbox_centres_the_resized_picture(size, fitted, corner):
    image, expected = photo(*size), np.full((32, 40, 3), 114, np.uint8)
    inside = tuple(slice(at, at + length) for at, length in zip(corner, fitted, strict=True))
    expected[inside] = augmented([image], [T.Resize(fitted, "bicubic")])[0]
    (result,) = augmented([image], [T.Letterbox((32, 40), interpolation="bicubic")])
    assert np.array_equal(result, expected)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_letterbox_takes_other_dtypes(dtype):
    (result,) = augmented([np.full((10, 20, 3), 900, dtype)], [T.Letterbox(8, 300)])
    assert result.dtype == dtype
    assert result[:, 0, 0].round().tolist() == [300, 300, 900, 900, 900, 900, 300, 300]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.ScaleJitter(64, (0, 2)), "scale_range must be above 0"),
        (lambda: T.ScaleJitter(64, (2, 1)), "scale_range"),
        (lambda: T.ScaleJitter(64, antialias=False), "antialiased"),
        (lambda: T.RandomShortestSize([]), "at least one length"),
        (lambda: T.RandomShortestSize([8, 0]), "min_size"),
        (lambda: T.RandomResize(8, 8), "use T.Resize"),
        (lambda: T.RandomZoomOut(side_range=(0.5, 2)), "from 1 up"),
        (lambda: T.RandomZoomOut(p=2), "between 0 and 1"),
        (lambda: T.Letterbox(0), "size"),
        (lambda: augmented(photos(), [T.Letterbox(8, 300)]), "does not fit"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(fio.UsageError, match=message):
        make()


def test_settings_can_be_assigned_between_epochs():
    step = T.RandomShortestSize(8)
    with fio.Loader([{"image": photo(16, 16)}], 1, pipeline=[step]) as loader:
        assert [batch["image"].shape for batch in loader] == [(1, 8, 8, 3)]
        step.min_size = 32
        assert [batch["image"].shape for batch in loader] == [(1, 32, 32, 3)]


@pytest.mark.parametrize(
    "step",
    [
        T.RandomResize(2**32 + 16, 2**32 + 17),
        T.RandomResize(2**70, 2**71),
        T.ScaleJitter(64, (1e30, 1e30)),
        T.RandomShortestSize(2**30),
        T.RandomZoomOut(side_range=(1e8, 1e8), p=1),
        T.Letterbox(2**31 - 1),
    ],
)
def test_an_absurd_size_is_refused(step):
    with pytest.raises(fio.DataError, match=f"{type(step).__name__} would make .* over the limit"):
        transformed([photo(8, 8)], [step, T.Crop(0, 0, 4, 4)])


def test_resize_may_exceed_the_limit_of_pixels_but_not_wrap_around():
    window = T.Crop(0, 0, 4, 4)
    assert transformed([photo(8, 8)], [T.Resize(50_000), window], threads=1)["image"][0].size == 48
    with pytest.raises(fio.DataError, match="sides of at most 2,147,483,647"):
        transformed([photo(8, 8)], [T.Resize(2**32 + 16), window], threads=1)


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize(("on", "cause"), [(None, "one size first"), ("mask", "an empty picture")])
def test_an_empty_mask_is_refused(on, cause, threads):
    sample = {"image": photo(5, 5), "mask": np.zeros((0, 0), np.uint8)}
    kinds = {"image": F.Image, "mask": F.Mask}
    with pytest.raises(fio.DataError, match=cause):
        transformed([sample], [T.RandomResize(8, 9, on=on)], kinds, threads=threads)
