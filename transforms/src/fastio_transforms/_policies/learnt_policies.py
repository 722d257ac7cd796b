"""The policies that AutoAugment's authors found by search.

A line is one choice. It has changes to make in turn, each with its probability and its level.
"""

from typing import NamedTuple

_TABLES = {
    "imagenet": """
        Posterize 0.4 8, Rotate 0.6 9
        Solarize 0.6 5, AutoContrast 0.6
        Equalize 0.8, Equalize 0.6
        Posterize 0.6 7, Posterize 0.6 6
        Equalize 0.4, Solarize 0.2 4
        Equalize 0.4, Rotate 0.8 8
        Solarize 0.6 3, Equalize 0.6
        Posterize 0.8 5, Equalize 1
        Rotate 0.2 3, Solarize 0.6 8
        Equalize 0.6, Posterize 0.4 6
        Rotate 0.8 8, Color 0.4 0
        Rotate 0.4 9, Equalize 0.6
        Equalize 0, Equalize 0.8
        Invert 0.6, Equalize 1
        Color 0.6 4, Contrast 1 8
        Rotate 0.8 8, Color 1 2
        Color 0.8 8, Solarize 0.8 7
        Sharpness 0.4 7, Invert 0.6
        ShearX 0.6 5, Equalize 1
        Color 0.4 0, Equalize 0.6
        Equalize 0.4, Solarize 0.2 4
        Solarize 0.6 5, AutoContrast 0.6
        Invert 0.6, Equalize 1
        Color 0.6 4, Contrast 1 8
        Equalize 0.8, Equalize 0.6
    """,
    "cifar10": """
        Invert 0.1, Contrast 0.2 6
        Rotate 0.7 2, TranslateX 0.3 9
        Sharpness 0.8 1, Sharpness 0.9 3
        ShearY 0.5 8, TranslateY 0.7 9
        AutoContrast 0.5, Equalize 0.9
        ShearY 0.2 7, Posterize 0.3 7
        Color 0.4 3, Brightness 0.6 7
        Sharpness 0.3 9, Brightness 0.7 9
        Equalize 0.6, Equalize 0.5
        Contrast 0.6 7, Sharpness 0.6 5
        Color 0.7 7, TranslateX 0.5 8
        Equalize 0.3, AutoContrast 0.4
        TranslateY 0.4 3, Sharpness 0.2 6
        Brightness 0.9 6, Color 0.2 8
        Solarize 0.5 2, Invert 0
        Equalize 0.2, AutoContrast 0.6
        Equalize 0.2, Equalize 0.6
        Color 0.9 9, Equalize 0.6
        AutoContrast 0.8, Solarize 0.2 8
        Brightness 0.1 3, Color 0.7 0
        Solarize 0.4 5, AutoContrast 0.9
        TranslateY 0.9 9, TranslateY 0.7 9
        AutoContrast 0.9, Solarize 0.8 3
        Equalize 0.8, Invert 0.1
        TranslateY 0.7 9, AutoContrast 0.9
    """,
    "svhn": """
        ShearX 0.9 4, Invert 0.2
        ShearY 0.9 8, Invert 0.7
        Equalize 0.6, Solarize 0.6 6
        Invert 0.9, Equalize 0.6
        Equalize 0.6, Rotate 0.9 3
        ShearX 0.9 4, AutoContrast 0.8
        ShearY 0.9 8, Invert 0.4
        ShearY 0.9 5, Solarize 0.2 6
        Invert 0.9, AutoContrast 0.8
        Equalize 0.6, Rotate 0.9 3
        ShearX 0.9 4, Solarize 0.3 3
        ShearY 0.8 8, Invert 0.7
        Equalize 0.9, TranslateY 0.6 6
        Invert 0.9, Equalize 0.6
        Contrast 0.3 3, Rotate 0.8 4
        Invert 0.8, TranslateY 0 2
        ShearY 0.7 6, Solarize 0.4 8
        Invert 0.6, Rotate 0.8 4
        ShearY 0.3 7, TranslateX 0.9 3
        ShearX 0.1 6, Invert 0.6
        Solarize 0.7 2, TranslateY 0.6 7
        ShearY 0.8 4, Invert 0.8
        ShearX 0.7 9, TranslateY 0.8 3
        ShearY 0.8 5, AutoContrast 0.7
        ShearX 0.7 2, Invert 0.1
    """,
    "v0": """
        Equalize 0.8, ShearY 0.8 4
        Color 0.4 9, Equalize 0.6
        Color 0.4 1, Rotate 0.6 8
        Solarize 0.8 3, Equalize 0.4
        Solarize 0.4 2, Solarize 0.6 2
        Color 0.2 0, Equalize 0.8
        Equalize 0.4, SolarizeAdd 0.8 3
        ShearX 0.2 9, Rotate 0.6 8
        Color 0.6 1, Equalize 1
        Invert 0.4, Rotate 0.6 0
        Equalize 1, ShearY 0.6 3
        Color 0.4 7, Equalize 0.6
        Posterize 0.4 6, AutoContrast 0.4
        Solarize 0.6 8, Color 0.6 9
        Solarize 0.2 4, Rotate 0.8 9
        Rotate 1 7, TranslateY 0.8 9
        ShearX 0 0, Solarize 0.8 4
        ShearY 0.8 0, Color 0.6 4
        Color 1 0, Rotate 0.6 2
        Equalize 0.8, Equalize 0
        Equalize 1, AutoContrast 0.6
        ShearY 0.4 7, SolarizeAdd 0.6 7
        Posterize 0.8 2, Solarize 0.6 10
        Solarize 0.6 8, Equalize 0.6
        Color 0.8 6, Rotate 0.4 5
    """,
    # DeiT III's three changes, which were not searched for.
    "3a": """
        Solarize 1 5
        Desaturate 1 10
        GaussianBlurRand 1 10
    """,
}
TORCHVISION_POLICIES = "imagenet", "cifar10", "svhn"
# The table of each of timm's policies, and which of its ways of posterising that means.
TIMM_POLICIES = {
    "original": ("imagenet", "PosterizeOriginal"),
    "originalr": ("imagenet", "PosterizeIncreasing"),
    "v0": ("v0", "Posterize"),
    "v0r": ("v0", "PosterizeIncreasing"),
    "3a": ("3a", "Posterize"),
}


class Step(NamedTuple):
    name: str
    chance: float
    level: int


def _step(name: str, chance: str, level: str = "0") -> Step:
    return Step(name, float(chance), int(level))


def choices_of(table: str, posterize: str = "Posterize") -> list[list[Step]]:
    lines = _TABLES[table].replace("Posterize", posterize).strip().splitlines()
    return [[_step(*step.split()) for step in line.split(",")] for line in lines]
