"""Images of different sizes as one padded batch, against torchvision and transformers."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from photos import photo

F = fio.fields
KINDS = {"image": F.Image(), "boxes": F.Boxes(), "masks": F.Mask(per="boxes")}
CHW, HWC = (None, 32, 32), (32, 32, None)
# Large samples are padded in another way than small ones.
SIZES = {"small": [(20, 33), (41, 12), (8, 8)], "large": [(150, 201), (193, 90), (64, 64)]}
each_size = pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)


def batch_of(sizes, pipeline=(), **options):
    samples = [
        {
            "image": photo(*size, count),
            "boxes": np.tile([0.0, 0, 4, 4], (count, 1)),
            "masks": np.ones((count, *size), np.uint8),
        }
        for count, size in enumerate(sizes)
    ]
    source = fio.open(samples, fields=KINDS)
    with fio.Loader(source, len(sizes), pipeline=pipeline, ragged="image", **options) as loader:
        return loader.peek()


@each_size
def test_images_and_masks_are_padded_as_by_torchvisions_detectors(sizes):
    detection = pytest.importorskip("torchvision.models.detection.transform")
    theirs = detection.GeneralizedRCNNTransform(1, 1, [0], [1]).batch_images
    batch = batch_of(sizes, [T.Normalize(0.4, 0.2)], output="torch")
    images, _ = batch["image"].padded(multiple=CHW)
    assert images.equal(theirs(list(batch["image"])))
    masks, counts = batch["masks"].padded(multiple=CHW)
    assert masks.equal(theirs(list(batch["masks"]))) and counts.tolist() == [0, 1, 2]
    assert masks.bool().equal(batch["masks"].mask(multiple=CHW))


@each_size
def test_the_pixel_mask_is_detrs(sizes):
    pytest.importorskip("torchvision")
    transformers = pytest.importorskip("transformers")
    images = batch_of(sizes, [T.Normalize(0.4, 0.2)], output="torch")["image"]
    pixels, mask = images.padded(multiple=CHW)[0], images.mask(multiple=CHW)[:, 0]
    processor = transformers.DetrImageProcessor(
        do_resize=False,
        image_mean=[0.4] * 3,
        image_std=[0.2] * 3,
        pad_size=dict(zip(("height", "width"), pixels.shape[2:], strict=True)),
    )
    theirs = processor(list(batch_of(sizes)["image"]), return_tensors="pt")
    assert mask.long().equal(theirs["pixel_mask"])
    assert (pixels - theirs["pixel_values"]).abs().max() < 1e-5


@each_size
def test_arrays_with_channels_last_are_padded_in_collate(sizes):
    def collate(batch):
        return batch["image"].padded(114, multiple=HWC)[0], batch["image"].mask(multiple=HWC)

    pixels, mask = batch_of(sizes, collate=collate)
    assert pixels.shape == mask.shape == (3, *(-(-np.max(sizes, axis=0) // 32) * 32), 3)
    assert (pixels[~mask] == 114).all()
    for count, size in enumerate(sizes):
        assert np.array_equal(pixels[count][mask[count]].reshape(*size, 3), photo(*size, count))


def test_large_tensors_keep_a_dtype_that_numpy_lacks():
    torch = pytest.importorskip("torch")
    images = batch_of(SIZES["large"], output="torch")["image"]
    padded, _ = images.to(torch.bfloat16).padded(7)
    assert padded.dtype == torch.bfloat16 and padded.equal(images.padded(7)[0].bfloat16())


def test_a_lone_multiple_is_refused_since_it_would_pad_the_channels():
    images = fio.Loader([{"x": np.zeros((3, 4, 5))}], 1, ragged="x").peek()["x"]
    for method in (images.padded, images.mask):
        with pytest.raises(fio.UsageError, match=r"give \(None, 32, 32\) for CHW"):
            method(multiple=32)
