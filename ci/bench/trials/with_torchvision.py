import itertools
import random
from collections.abc import Iterator
from typing import Any

import torch
import torchvision
from PIL import Image
from torchvision.io import ImageReadMode, decode_image, decode_jpeg, read_file
from torchvision.transforms import v2

from . import MEAN, RESIZED_SIDE, SIDE, STD, Epoch, pillow_recipe, recipes

VERSION = torchvision.__version__


def _centre(image: torch.Tensor) -> Any:
    # Cropping first spares the pixels that Resize(256) would make and CenterCrop(224) discard.
    height, width = image.shape[1:]
    side = min(height, width) * SIDE // RESIZED_SIDE
    top, left = (height - side) // 2, (width - side) // 2
    return v2.functional.resized_crop(image, top, left, side, side, [SIDE, SIDE], antialias=True)


def images(source: str, job: str, batch_size: int = 64) -> Epoch:
    """Runs in process: a DataLoader's workers would only add the cost of handing batches over."""
    torch.set_num_threads(1)
    crop, flip = v2.RandomResizedCrop(SIDE, antialias=True), v2.RandomHorizontalFlip()
    transform = {"train": lambda image: flip(crop(image)), "evaluate": _centre}[job]
    samples = torchvision.datasets.ImageFolder(source).samples
    # One buffer for all batches, in the layout that resizing gives: no transposing.
    batch = torch.empty((batch_size, 3, SIDE, SIDE), dtype=torch.uint8)

    def epoch() -> Iterator[torch.Tensor]:
        random.shuffle(samples)
        for start in range(0, len(samples), batch_size):
            chosen = samples[start : start + batch_size]
            for row, (path, _) in enumerate(chosen):
                batch[row] = transform(decode_image(read_file(path), mode=ImageReadMode.RGB))
            yield batch[: len(chosen)]

    return epoch


def pillow_images(source: str) -> Epoch:
    paths = [path for path, _ in torchvision.datasets.ImageFolder(source).samples]
    return lambda: pillow_recipe.batches(map(Image.open, random.sample(paths, len(paths))))


def augmented(source: str, job: str, batch_size: int = 64) -> Epoch:
    """An epoch here is only the next batch of the photos, because a whole one would take long."""
    torch.set_num_threads(1)
    normalise = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    recipe, views = (recipes.simclr_view, 2) if job == "simclr" else (recipes.rand_augment, 1)
    transform, mix = v2.Compose(recipe(v2, normalise)), v2.MixUp(num_classes=recipes.CLASSES)
    samples = torchvision.datasets.ImageFolder(source).samples
    supply = itertools.cycle(random.sample(samples, len(samples)))
    batches = torch.empty((views, batch_size, 3, SIDE, SIDE))

    def epoch() -> Iterator[torch.Tensor]:
        paths, labels = zip(*itertools.islice(supply, batch_size), strict=True)
        for row, path in enumerate(paths):
            image = decode_jpeg(read_file(path), mode=ImageReadMode.RGB)
            for batch in batches:
                batch[row] = transform(image)
        yield batches[0] if job == "simclr" else mix(batches[0], torch.tensor(labels))[0]

    return epoch
