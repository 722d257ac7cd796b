"""T.AspectBuckets as a step of a pipeline. tests/order/test_aspect_groups.py has its grouping."""

import math
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot, transformed
from photos import encode, photo, pillow_rgb
from pyfastio._ops import Images

F = fio.fields
BUCKETS = [(32, 32), (24, 40), (40, 24), (16, 56)]
SIZES = [(50, 50), (45, 90), (97, 41), (13, 17), (20, 130), (24, 40), (61, 64), (1, 9)]
FILES = [{"image": encode(photo(*size), quality=92)} for size in SIZES]
FILTERS = {"bilinear": PIL.Image.BILINEAR, "bicubic": PIL.Image.BICUBIC}


def nearest(height, width, buckets=BUCKETS):
    def distance(bucket):
        shape = Fraction(height * bucket[1], width * bucket[0])
        area = Fraction(height * width, math.prod(bucket))
        return max(shape, 1 / shape), max(area, 1 / area)

    return min(buckets, key=distance)


def cover(height, width):
    bucket = nearest(height, width)
    scale = max(Fraction(bucket[0], height), Fraction(bucket[1], width))
    return tuple(math.floor(side * scale + Fraction(1, 2)) for side in (height, width))


def resized(pixels, filter=PIL.Image.BILINEAR):
    return np.asarray(PIL.Image.fromarray(pixels).resize(cover(*pixels.shape[:2])[::-1], filter))


def distance(ours, whole, top, left):
    theirs = whole[top : top + ours.shape[0], left : left + ours.shape[1]]
    return np.abs(ours.astype(int) - theirs).max()


def run(pipeline, samples=FILES, **options):
    return transformed(samples, pipeline, {"image": F.Image}, **options)


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize("interpolation", FILTERS)
def test_the_middle_is_within_one_level_of_pillow(interpolation, threads):
    batch = run([T.AspectBuckets(BUCKETS, interpolation=interpolation)], threads=threads)
    assert list(batch) == ["image"]
    for ours, sample, size in zip(batch["image"], FILES, SIZES, strict=True):
        assert ours.shape == (*nearest(*size), 3)
        top, left = (round(room / 2) for room in np.subtract(cover(*size), nearest(*size)))
        whole = resized(pillow_rgb(sample["image"]), FILTERS[interpolation])
        assert distance(ours, whole, top, left) <= 1


pairs = st.tuples(st.integers(1, 24), st.integers(1, 24))


@given(st.lists(pairs, min_size=1, max_size=6), st.lists(pairs, min_size=1, max_size=8))
def test_the_bucket_is_the_nearest_in_shape_and_then_in_area(buckets, sizes):
    samples = [{"image": np.full((*size, 3), 200, np.uint8)} for size in sizes]
    images = run([T.AspectBuckets(buckets, random_crop=True)], samples)["image"]
    assert [image.shape[:2] for image in images] == [nearest(*size, buckets) for size in sizes]
    assert (images.values == 200).all()  # No crop reaches beyond its picture.


def test_random_offsets_are_those_of_the_pixels_and_cover_their_range():
    step = T.AspectBuckets(BUCKETS, random_crop=True, conditioning=True)
    batch = run([step], FILES * 100)
    assert batch["original_size"].tolist() == [list(size) for size in SIZES * 100]
    assert batch["original_size"].dtype == batch["crop_top_left"].dtype == np.int64
    for row, size in enumerate(SIZES):
        whole, offsets = resized(pillow_rgb(FILES[row]["image"])), batch["crop_top_left"][row::8]
        assert distance(batch["image"][row], whole, *offsets[0]) <= 1
        room = np.subtract(cover(*size), nearest(*size))
        assert (offsets >= 0).all() and (offsets <= room).all()
        if room.max() < 12:
            assert set(offsets.sum(axis=1)) == set(range(room.max() + 1))


def flips(p):
    return [T.RandomHorizontalFlip(p), T.RandomVerticalFlip(p)]


@pytest.mark.parametrize("place", ["before", "after", "in a choice"])
def test_offsets_are_measured_in_the_flipped_picture(place):
    step = T.AspectBuckets(BUCKETS, random_crop=True, conditioning=True)
    pipeline = {
        "before": [*flips(0.5), step],
        "after": [step, *flips(0.5)],
        "in a choice": [T.RandomChoice([step, step]), *(T.RandomApply([f]) for f in flips(1))],
    }[place]
    samples = FILES[1:3] * 16
    batch, seen = run(pipeline, samples), set()
    for ours, offsets, sample in zip(batch["image"], batch["crop_top_left"], samples, strict=True):
        pixels = pillow_rgb(sample["image"])
        ways = [(y, x) for y in (1, -1) for x in (1, -1)]
        (way,) = [
            (y, x) for y, x in ways if distance(ours, resized(pixels[::y, ::x]), *offsets) < 3
        ]
        seen.add(way)
    assert len(seen) == 4


def test_a_flip_of_another_field_leaves_the_offsets():
    samples = [{"image": photo(45, 90), "other": photo(9, 9)}] * 4
    step = T.AspectBuckets(BUCKETS, random_crop=True, conditioning=True, on="image")
    others = [T.RandomHorizontalFlip(1, on="other"), T.CenterCrop(4, on="other")]
    plain, flipped = (transformed(samples, [step, *more]) for more in ([], others))
    assert flipped["crop_top_left"].tolist() == plain["crop_top_left"].tolist()


def test_every_executor_gives_the_same_bytes():
    step = T.AspectBuckets(BUCKETS, random_crop=True, conditioning=True)
    pipeline = [*flips(0.5), step, T.RandomHorizontalFlip(), T.Normalize(0.5, 0.5)]
    samples = [*FILES, {"image": encode(photo(30, 70), "PNG")}, {"image": photo(70, 30)}] * 3
    expected = snapshot(run(pipeline, samples, threads=0))
    assert snapshot(run(pipeline, samples, threads=2)) == expected
    assert snapshot(run(pickle.loads(pickle.dumps(pipeline)), samples, processes=1)) == expected


@pytest.mark.parametrize("before", [[], [T.RandomHorizontalFlip(1)]], ids=["alone", "after a flip"])
def test_one_call_decodes_resizes_crops_and_normalises(before, monkeypatch):
    written, scatter = [], Images.scatter

    def counted(images, places):
        written.extend(images.shapes.tolist())
        scatter(images, places)

    monkeypatch.setattr(Images, "scatter", counted)
    step = T.AspectBuckets(BUCKETS, conditioning=True)
    run([*before, step, T.RandomVerticalFlip(), T.Normalize(0.5, 0.5)], FILES[1:2], threads=1)
    assert written and all(shape == [3, 24, 40] for shape in written)


def test_targets_move_with_the_image():
    mask = np.zeros((48, 96), np.uint8)
    mask[12:36, 20:60] = 7
    sample = {"image": photo(48, 96), "mask": mask, "points": [[20, 12]], "labels": [1, 2]}
    sample["boxes"] = [[0, 0, 6, 6], [20, 12, 60, 36]]
    kinds = {"image": F.Image, "mask": F.Mask, "points": F.Keypoints, "boxes": F.Boxes}
    kinds["labels"] = F.Int(per="boxes")
    batch = transformed([sample], [T.AspectBuckets(BUCKETS, conditioning=True)], kinds)
    assert batch["crop_top_left"].tolist() == [[0, 4]]
    assert batch["boxes"][0].tolist() == [[6, 6, 26, 18]] and batch["labels"][0].tolist() == [2]
    assert batch["points"][0].tolist() == [[6, 6]]
    assert (batch["mask"][0] == resized(mask, PIL.Image.NEAREST)[:, 4:44]).all()


def test_images_that_libfastio_does_not_resize():
    pixels = photo(45, 90)
    kinds = {"image": F.Image(dtype="float32")}
    batch = transformed([{"image": pixels.astype("float32")}], [T.AspectBuckets(BUCKETS)], kinds)
    assert distance(batch["image"][0].round(), resized(pixels), 0, 4) <= 1


@pytest.mark.parametrize(
    "sizes", [[], 512, (512, 512), [(1, 2, 3)], [(0, 8)], [(8.5, 8)], "512x512", {(8, 8)}, None]
)
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(fio.UsageError, match=r"\(height, width\) pairs|a height must be"):
        T.AspectBuckets(sizes)


def test_sizes_may_be_an_array_or_an_iterator():
    assert T.AspectBuckets(np.array(BUCKETS)).sizes == tuple(BUCKETS)
    assert T.AspectBuckets(iter(BUCKETS)).sizes == tuple(BUCKETS)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ([T.CenterCrop(8)], "CenterCrop .* would no longer say where 'image' was cut"),
        ([T.RandomApply([T.RandomRotation(9)])], "only flips may move it"),
        ([T.Convert("float32"), T.RandomHorizontalFlip()], "put the flip first"),
    ],
)
def test_no_later_step_makes_the_offsets_untrue(later, message):
    with pytest.raises(fio.UsageError, match=message):
        run([T.AspectBuckets(BUCKETS, conditioning=True), *later])


def test_conditioning_replaces_no_field():
    samples = [{"image": photo(8, 8), "original_size": 3}]
    with pytest.raises(fio.UsageError, match="'original_size', but there is one already"):
        transformed(samples, [T.AspectBuckets(BUCKETS, conditioning=True)])


def test_clips_are_cut_but_have_no_conditioning():
    clips = [{"clip": np.stack([photo(45, 90)] * 2)}]
    frames = transformed(clips, [T.AspectBuckets(BUCKETS)])["clip"][0]
    assert distance(frames[1], resized(photo(45, 90)), 0, 4) <= 1
    with pytest.raises(fio.UsageError, match="conditioning=True needs an image"):
        transformed(clips, [T.AspectBuckets(BUCKETS, conditioning=True)])


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize("size", [(2, 700), (700, 3), (37, 50)])
def test_only_the_window_of_a_mask_is_made(size, threads):
    mask = np.random.default_rng(0).integers(0, 1000, size, np.int32)
    source = fio.open([{"mask": mask}], fields={"mask": F.Mask(dtype="int32")})
    buckets = T.AspectBuckets([(128, 128)], random_crop=True, conditioning=True)
    loader = fio.Loader(source, 1, pipeline=[buckets], threads=threads)
    tracemalloc.start()
    try:
        batch, peak = loader.peek(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    covering = tuple(math.floor(side * 128 / min(size) + 0.5) for side in size)
    resize = T.Resize(covering, interpolation="nearest")
    whole, (top, left) = fio.Loader(source, 1, pipeline=[resize]).peek(), batch["crop_top_left"][0]
    assert np.array_equal(batch["mask"], whole["mask"][:, top : top + 128, left : left + 128])
    assert peak < 4 << 20
