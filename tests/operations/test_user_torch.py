"""torch modules and torchvision's transforms in a pipeline."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from scenes import save, write_scenes

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")


def test_a_module_gets_the_batch_as_torch_lays_it_out(class_folder):
    def images(*steps):
        return transformed(class_folder, [T.Resize((8, 6)), *steps], ragged=())["image"]

    normalize = T.Normalize(MEAN, STD)
    layers = torch.nn.Conv2d(3, 5, 3), torch.nn.BatchNorm2d(5).eval(), torch.nn.Flatten()
    network = torch.nn.Sequential(*layers)
    expected = network(torch.from_numpy(images(normalize))).detach()
    np.testing.assert_allclose(images(normalize, T.MapBatch(network)), expected, atol=1e-5)
    to_float = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    for wrapper in (T.MapBatch, T.Torchvision):
        flipped = images(wrapper(v2.RandomHorizontalFlip(1)))
        np.testing.assert_array_equal(flipped, images()[:, :, ::-1])
        np.testing.assert_allclose(images(wrapper(to_float)), images(normalize), atol=1e-5)
    with pytest.raises(fio.FastioError, match=r"use T\.Torchvision or T\.MapBatch"):
        T.Map(network)


def test_torch_draws_from_the_loaders_seed_and_not_from_its_own(class_folder):
    pytest.importorskip("torchvision", "0.19")  # For GaussianNoise.
    each = [v2.RandomResizedCrop(8), v2.RandAugment(), v2.RandomErasing(1, value="random")]
    each += [v2.RandomChoice([v2.ColorJitter(0.5, 0.5), v2.RandomChannelPermutation()])]
    together = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.GaussianNoise()])
    steps = [T.Torchvision(v2.Compose(each)), T.MapBatch(together)]

    def images(**options):
        return fio.Loader(class_folder, 6, pipeline=steps, indices=[0] * 6, **options).peek()[
            "image"
        ]

    state = torch.get_rng_state()
    expected = images(threads=0)
    assert snapshot(images(threads=3)) == snapshot(expected) != snapshot(images(seed=1))
    assert len({image.tobytes() for image in expected}) == 6
    assert torch.equal(torch.get_rng_state(), state)


class DropSlivers(fio.Op):
    def transform(self, sample, rng):
        keep = (sample["boxes"][:, 2:] - sample["boxes"][:, :2]).min(axis=1) >= 1
        return {name: sample[name][keep] for name in ("boxes", "labels", "masks")}


def test_boxes_masks_and_labels_go_through_torchvision_together(tmp_path):
    pytest.importorskip("pycocotools")
    annotations = save(write_scenes(tmp_path), tmp_path / "a.json")
    source = fio.Coco(tmp_path / "images", annotations, masks=True)
    crop = v2.Compose([v2.CenterCrop(22), v2.SanitizeBoundingBoxes()])
    theirs, ours = (
        transformed(source, [T.Torchvision(crop)]),
        transformed(source, [T.CenterCrop(22), DropSlivers()]),
    )
    assert 0 < ours["boxes"].shapes[:, 0].sum() < 23
    assert snapshot(theirs) == snapshot(ours)
    with pytest.raises(fio.FastioError, match="Torchvision .step 1.*'keypoints'"):
        source = fio.Coco(tmp_path / "images", annotations, keypoints=True)
        fio.Loader(source, 1, pipeline=[T.Torchvision(crop)])
