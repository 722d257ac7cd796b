"""timm's recipe, stated once for timm and fastio, which name its arguments alike."""

from typing import Any

from . import SIDE
from .recipes import CLASSES

BATCH_SIZE = 64
TRANSFORM: dict[str, Any] = {
    "input_size": (3, SIDE, SIDE),
    "is_training": True,
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "interpolation": "bicubic",
    "re_prob": 0.25,
    "re_mode": "pixel",
}
MIXING: dict[str, Any] = {
    "mixup_alpha": 0.8,
    "cutmix_alpha": 1.0,
    "label_smoothing": 0.1,
    "num_classes": CLASSES,
}
