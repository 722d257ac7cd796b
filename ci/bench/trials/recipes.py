"""Augmentation recipes, stated once for fastio and torchvision, which name operations alike."""

from typing import Any

from . import SIDE

CLASSES = 1000


def rand_augment(library: Any, normalise: list[Any]) -> list[Any]:
    """The steps for each image. The caller adds MixUp, which works on the batch."""
    crop = [library.RandomResizedCrop(SIDE), library.RandomHorizontalFlip()]
    return [*crop, library.RandAugment(), *normalise, library.RandomErasing(0.25)]


def simclr_view(library: Any, normalise: list[Any]) -> list[Any]:
    return [
        library.RandomResizedCrop(SIDE),
        library.RandomHorizontalFlip(),
        library.RandomApply([library.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8),
        library.RandomGrayscale(0.2),
        library.RandomApply([library.GaussianBlur(23)], p=0.5),
        *normalise,
    ]
