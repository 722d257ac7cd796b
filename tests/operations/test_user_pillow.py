"""`T.Torchvision(..., pillow=True)`."""

import pickle
import random
import threading

import numpy as np
import pytest
from PIL import Image, ImageFilter

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from photos import photo
from pyfastio import fields

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
PHOTO = photo(30, 40)


def through(transform, pixels=PHOTO, before=()):
    kind = fields.Image(channels=pixels.shape[2], dtype=pixels.dtype)
    pipeline = [*before, T.Torchvision(transform, pillow=True)]
    return transformed([{"image": pixels}], pipeline, {"image": kind})["image"][0]


def blur(picture):
    return picture.filter(ImageFilter.BLUR)


def test_it_may_return_a_picture_a_tensor_or_an_array():
    blurred = np.asarray(blur(Image.fromarray(PHOTO)))
    for ending in (lambda picture: picture, np.array, v1.PILToTensor()):
        np.testing.assert_array_equal(through(v1.Compose([blur, ending])), blurred)
    older = v1.Compose([v1.Resize(20), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    np.testing.assert_array_equal(through(older), older(Image.fromarray(PHOTO)))
    grey = through(lambda picture: np.array(picture.convert("L")), before=[T.CenterCrop(8)])
    assert grey.shape == (8, 8, 1)


@pytest.mark.parametrize(
    ("channels", "dtype", "mode"),
    [(1, "uint8", "L"), (4, "uint8", "RGBA"), (1, "uint16", "I;16"), (1, "float32", "F")],
)
def test_every_mode_comes_back_whole(channels, dtype, mode):
    def mirrored(picture):
        assert picture.mode == mode
        return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)

    pixels = photo(9, 7, channels=channels).astype(dtype) * (1 if dtype == "uint8" else 200)
    np.testing.assert_array_equal(through(mirrored, pixels), pixels[:, ::-1], strict=True)


def test_what_pillow_cannot_hold_is_refused():
    with pytest.raises(fio.UsageError, match="3 channel.s. of float32, which Pillow cannot hold"):
        through(blur, before=[T.Normalize(MEAN, STD)])
    with pytest.raises(fio.UsageError, match="of uint16, which Pillow cannot hold"):
        through(blur, PHOTO.astype(np.uint16))


def blank(picture):
    return Image.new("RGB", picture.size)


@pytest.mark.parametrize("transform", [blur, blank, v1.ToTensor()])
def test_without_the_option_the_error_names_it(transform):
    with pytest.raises(fio.FastioError, match="pass pillow=True"):
        transformed([PHOTO], [T.Torchvision(transform)])


def test_masks_and_boxes_move_beside_a_picture():
    kinds = {"image": fields.Image, "mask": fields.Mask, "boxes": fields.Boxes}
    kinds["labels"] = fields.Int(per="boxes")
    sample = PHOTO, PHOTO[:, :, 0] // 64, [[0, 0, 3, 3], [9, 8, 30, 20]], [1, 2]

    def steps(sample):
        moved = v2.Compose([v2.RandomHorizontalFlip(1), v2.CenterCrop(20)])(sample)
        mask = moved.pop("mask")  # torchvision 0.18 would take its rows for objects.
        return v2.SanitizeBoundingBoxes()(moved) | {"mask": mask}

    def checked(sample):
        assert isinstance(sample["image"], Image.Image)
        return steps(sample)

    result = transformed([sample], [T.Torchvision(checked, pillow=True)], kinds)
    assert result["labels"][0].tolist() == [2]
    assert snapshot(result) == snapshot(transformed([sample], [T.Torchvision(steps)], kinds))


def global_states():
    return random.getstate(), pickle.dumps(np.random.get_state())


def assert_follows_the_seed(transform, count=12):
    def images(**options):
        pipeline = [T.Torchvision(transform, pillow=True)]
        with fio.Loader([PHOTO] * count, 4, pipeline=pipeline, **options) as loader:
            return [image.tobytes() for batch in loader for image in batch["image"]]

    expected = images(threads=0)
    assert images(threads=4) == images(threads=1) == expected != images(seed=1)
    return expected


def test_global_generators_follow_the_seed_and_are_left_as_they_were():
    def drawing(picture):
        turned = blur(picture.rotate(random.uniform(0, 90)))
        return turned.rotate(np.random.uniform(0, 90) + float(torch.rand(())))

    states = global_states()
    assert len(set(assert_follows_the_seed(drawing))) == 12
    assert global_states() == states


def test_a_transform_that_seldom_draws_follows_the_seed_too():
    def seldom(picture):
        return picture.rotate(random.uniform(0, 90)) if torch.rand(()) < 0.02 else blur(picture)

    assert len(set(assert_follows_the_seed(seldom, 300))) > 2


def test_a_transform_that_never_draws_runs_on_several_threads_at_once():
    barrier = None

    def meeting(picture):
        if barrier:
            barrier.wait(60)
        return picture

    pipeline = [T.Torchvision(meeting, pillow=True)]
    with fio.Loader([PHOTO] * 2, 1, pipeline=pipeline, threads=2) as loader:
        barrier = threading.Barrier(2)
        assert len(list(loader)) == 2


def test_a_transform_that_never_draws_soon_leaves_another_threads_draws_alone():
    drawn = []

    def interrupted(picture):
        """Another thread draws during each call, by turns once and twice."""
        count = 1 + len(drawn) % 2
        loop = threading.Thread(target=lambda: drawn.append(np.random.rand(count)))
        loop.start()
        loop.join()
        return picture

    pipeline = [T.Torchvision(interrupted, pillow=True)]
    with fio.Loader([PHOTO] * 8, 4, pipeline=pipeline, threads=0) as loader:
        list(loader)
        drawn.clear()
        np.random.seed(0)
        list(loader)
    np.testing.assert_array_equal(np.concatenate(drawn), np.random.RandomState(0).rand(12))


def test_timms_own_transforms():
    create_transform = pytest.importorskip("timm.data").create_transform
    evaluation = create_transform(24)
    np.testing.assert_array_equal(through(evaluation), evaluation(Image.fromarray(PHOTO)))
    assert_follows_the_seed(
        create_transform(24, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5)
    )
