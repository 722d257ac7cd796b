"""Pictures at different scales move together, as super-resolution needs."""

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import Computed, transformed
from packs import put
from photos import encode, photo
from pyfastio import fields as F

ROWS, COLUMNS = 12, 14
# Each pixel holds its own row and column, counted from 1, so that a crop tells where it was cut.
SMALL = np.dstack([*np.indices((ROWS, COLUMNS)) + 1, np.full((ROWS, COLUMNS), 9)]).astype("uint8")


def enlarged(pixels, scale):
    return np.asarray(pixels).repeat(scale, axis=0).repeat(scale, axis=1)


def pairs(pipeline, scales, first="lr", **options):
    samples = [{"lr": SMALL, "hr": enlarged(SMALL, scale)} for scale in scales]
    kinds = dict.fromkeys((first, "lr", "hr"), F.Image)
    return transformed(samples, pipeline, kinds, **options)


# Each takes the length of a small pixel on the first picture.
STEPS = {
    "random": lambda k: [T.RandomCrop((5 * k, 7 * k))],
    "padded": lambda k: [T.RandomCrop(6 * k, padding=2 * k, fill=200)],
    "too small": lambda k: [T.RandomCrop(13 * k, pad_if_needed=True, padding_mode="edge")],
    "centre": lambda k: [T.CenterCrop((5 * k, 17 * k))],
    "fixed": lambda k: [T.Crop(-k, 3 * k, 4 * k, 5 * k)],
    "pad": lambda k: [T.Pad((k, 2 * k, -k, 3 * k), padding_mode="symmetric")],
    "shift": lambda k: [T.RandomTranslate(2 * k)],
    "flips": lambda k: [T.RandomHorizontalFlip(), T.RandomCrop(4 * k), T.RandomVerticalFlip()],
    "turn": lambda k: [T.RandomCrop(5 * k), T.RandomApply([T.RandomRotation((90, 90))])],
    "turn whole": lambda k: [T.RandomRotation((270, 270), expand=True)],
    "nested": lambda k: [T.RandomChoice([T.RandomCrop(4 * k), T.CenterCrop(4 * k)])],
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(("first", "scale"), [("lr", 2), ("lr", 3), ("hr", 3), ("hr", 4)])
def test_a_pair_gives_the_crop_of_the_small_picture_and_its_enlargement(name, first, scale):
    batch = pairs(STEPS[name](scale if first == "hr" else 1), [scale] * 40, first)
    alone = transformed([SMALL] * 40, STEPS[name](1))["image"]
    for small, large, expected in zip(batch["lr"], batch["hr"], alone, strict=True):
        assert np.array_equal(small, expected)
        assert np.array_equal(large, enlarged(expected, scale))


@pytest.mark.parametrize("threads", [0, 2])
def test_pictures_of_one_size_pass_among_those_at_the_sources_scale(threads):
    scales = [1, 4, 4, 1, 4] * 4
    batch = pairs([T.RandomCrop(5)], scales, threads=threads)
    for small, large, scale in zip(batch["lr"], batch["hr"], scales, strict=True):
        top, left = small[0, 0, :2] - 1
        assert np.array_equal(large, enlarged(SMALL[top : top + 5, left : left + 5], scale))


def valid_ids(samples, pipeline, size=4, kinds=None, **options):
    source = fio.open(samples, fields=kinds)
    with fio.Loader(
        source, size, pipeline=pipeline, on_error="replace", max_errors=9, **options
    ) as loader:
        return sorted(i for batch in loader for i in batch["__index__"][batch["__valid__"]])


def halved(pixels, rng):
    return pixels[::2, ::2]


@pytest.mark.parametrize(
    "options",
    [{"size": 1}, {"threads": 0}, {"processes": 1}, {"shuffle": True, "seed": 5, "threads": 2}],
)
@pytest.mark.parametrize(("usual", "stray"), [(2, 1), (4, 8)])
def test_a_sample_at_a_scale_of_its_own_is_bad(usual, stray, options):
    samples = [
        {"image": enlarged(SMALL, 2), "mask": enlarged(SMALL[..., 0], usual if i % 7 else stray)}
        for i in range(12)
    ]
    names = ["image", "mask", "__index__"]
    kinds = {"image": F.Image, "mask": F.Mask}
    found = valid_ids(samples, [T.RandomCrop(4)], kinds=kinds, fields=names, **options)
    assert found == [i for i in range(12) if i % 7]


@pytest.mark.parametrize(
    "steps",
    [
        [T.Map(halved, on="hr"), T.RandomCrop(4)],
        [T.RandomApply([T.Resize((24, 28), on="hr"), T.CenterCrop(4)], p=1)],
        [T.Views({"a": [T.Map(halved, on="hr"), T.Pad(1), T.RandomCrop(4)]})],
    ],
)
def test_the_sources_scale_is_that_after_the_earlier_steps(steps):
    batch = pairs(steps, [4] * 6, ragged=(), processes=1)
    assert [pixels.shape for pixels in batch.values()] == [(6, 4, 4, 3), (6, 8, 8, 3)]


def test_a_stray_scale_is_named_beside_the_sources_whatever_the_indices():
    with pytest.raises(fio.DataError, match="scale is 2 here but 3 in the source's other"):
        pairs([T.RandomCrop(4)], [2, 3, 3], indices=[0, 0, 0])


def test_a_lone_sample_sets_its_own_scale():
    steps = [T.RandomCrop(4)]
    for scale in (2, 3):
        result = fio.apply(steps, {"lr": SMALL, "hr": enlarged(SMALL, scale)})
        assert result["hr"].shape == (4 * scale, 4 * scale, 3)


def test_clips_follow_scales_too():
    sample = {"lr": np.stack([SMALL] * 2), "hr": np.stack([enlarged(SMALL, 3)] * 2)}
    assert transformed([sample] * 3, [T.RandomCrop(4)])["hr"].shape == (3, 2, 12, 12, 3)


def test_pictures_of_one_size_cost_no_further_reads():
    read = []
    dataset = Computed(40, lambda index: read.append(index) or {"lr": SMALL, "hr": SMALL})
    source = fio.open(dataset)
    read.clear()
    with fio.Loader(source, 1, pipeline=[T.RandomCrop(4)], indices=[39], threads=0) as loader:
        assert len(list(loader)) == 1
    assert set(read) == {39}


def test_masks_of_objects_never_follow_a_scale():
    sample = {"image": enlarged(SMALL, 2), "boxes": [[1, 1, 9, 9]], "masks": SMALL[None, ..., 0]}
    kinds = {"image": F.Image, "boxes": F.Boxes, "masks": F.Mask(per="boxes")}
    with pytest.raises(fio.DataError, match=r"'masks' \(12x14\).*resize them to one size"):
        transformed([sample] * 2, [T.CenterCrop(8)], kinds)


@pytest.mark.parametrize(
    "step", [T.ScaleJitter(9), T.RandomResize(8, 9), T.RandomShortestSize(8), T.Letterbox(9)]
)
def test_other_resizes_need_pictures_of_one_size(step):
    with pytest.raises(fio.DataError, match="resize them to one size first"):
        pairs([step], [2, 2])


def test_each_view_of_a_pair_stays_aligned():
    views = T.Views({"a": [T.RandomCrop(4)], "b": [T.RandomCrop(4)]})
    batch = pairs([views], [3] * 8, ragged=(), threads=1)
    for view in "ab":
        for small, large in zip(batch[f"{view}"], batch[f"{view}_hr"], strict=True):
            assert np.array_equal(large, enlarged(small, 3))


def test_a_crop_lands_on_the_grid_of_every_smaller_picture():
    sample = {"full": enlarged(SMALL, 6), "half": enlarged(SMALL, 3), "third": enlarged(SMALL, 2)}
    batch = transformed([sample] * 30, [T.RandomCrop(12)])
    for full, half, third in zip(*(batch[name] for name in sample), strict=True):
        assert np.array_equal(full, enlarged(half, 2))
        assert np.array_equal(full, enlarged(third, 3))


@pytest.mark.parametrize(("first", "size"), [("lr", 8), ("hr", 24)])
def test_a_resized_crop_shows_one_rectangle_at_both_scales(first, size):
    picked = pairs([T.RandomResizedCrop(size * 8, interpolation="nearest")], [3] * 20, first)
    batch = pairs([T.RandomResizedCrop(size)], [3] * 20, first)
    for small, large, pixels in zip(batch["lr"], batch["hr"], picked["lr"], strict=True):
        (top, left), (bottom, right) = pixels[0, 0, :2] - 1, pixels[-1, -1, :2]
        for result, scale in ((small, 1), (large, 3)):
            crop = PIL.Image.fromarray(enlarged(SMALL[top:bottom, left:right], scale))
            expected = crop.resize((8 * scale,) * 2, PIL.Image.Resampling.BILINEAR)
            assert abs(result.astype(int) - expected).max() <= 1


def test_targets_follow_the_picture_that_they_are_named_after():
    box, point = np.array([[2.0, 3, 11, 9]]), np.array([[6.0, 4]])
    sample = {"lr": SMALL, "hr": enlarged(SMALL, 4), "mask": enlarged(SMALL[..., 0], 2)}
    sample |= {"boxes": box, "hr_boxes": 4 * box, "lr_points": point, "hr_points": 4 * point + 1.5}
    kinds = dict(zip(sample, [F.Image] * 2 + [F.Mask] + [F.Boxes] * 2 + [F.Keypoints] * 2))  # noqa: B905
    batch = transformed([sample] * 20, [T.RandomCrop(8), T.RandomHorizontalFlip()], kinds)
    for row in range(20):
        assert np.array_equal(batch["mask"][row], enlarged(batch["lr"][row][..., 0], 2))
        assert np.array_equal(batch["hr_boxes"][row], 4 * batch["boxes"][row])
        assert np.array_equal(batch["hr_points"][row], 4 * batch["lr_points"][row] + 1.5)
        x, y = np.array(batch["lr_points"][row][0], int)
        assert batch["lr"][row][y, x].tolist() == SMALL[4, 6].tolist()


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_files_and_their_pack_give_the_crops_of_their_pixels(tmp_path, format):
    files = {
        f"{name}/{number}.{format.lower()}": encode(photo(30 * scale, 41 * scale), format)
        for name, scale in (("lr", 1), ("hr", 4))
        for number in range(3)
    }
    root = put(tmp_path / "data", files)
    source = fio.Files({"lr": f"{root}/lr/*", "hr": f"{root}/hr/*"})
    fio.pack(source, tmp_path / "packed.fio")
    steps = [T.RandomCrop(9), T.RandomHorizontalFlip()]
    expected = transformed([source[index] for index in range(3)], steps, threads=0)
    for stored in (source, fio.open(tmp_path / "packed.fio")):
        with stored, fio.Loader(stored, 3, pipeline=steps) as loader:
            batch = loader.peek()
        assert batch["hr"].shape == (3, 36, 36, 3)
        assert all(np.array_equal(batch[name], list(expected[name])) for name in ("lr", "hr"))


@pytest.mark.parametrize(
    ("step", "size", "cause"),
    [
        (T.RandomCrop(4), (49, 56), r"'lr' \(12x14\).*whole multiple.*modcrop"),
        (T.RandomCrop(4), (24, 56), "whole multiple"),
        (T.RandomCrop(6), (48, 56), "count on 'hr', so make them multiples of 4"),
        (T.RandomResizedCrop(6), (48, 56), "multiples of 4"),
        (T.Crop(1, 0, 4, 4), (48, 56), "multiples of 4"),
        (T.Pad(4, padding_mode="reflect"), (48, 56), "symmetric"),
    ],
)
def test_what_would_not_stay_aligned_is_an_error(step, size, cause):
    with pytest.raises(fio.DataError, match=cause):
        transformed([{"hr": photo(*size), "lr": SMALL}], [step])
