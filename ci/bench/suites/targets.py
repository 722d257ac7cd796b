"""torchvision's recipes for segmentation and detection, in which masks move with the photos."""

from pathlib import Path
from typing import Any

from ..data import COCO_ANNOTATIONS, COCO_IMAGES, Data, Input
from ..rows import Contender, Metric, Row


def _row(name: str, title: str, pack: Input, **files: Any) -> Row:
    return Row(
        name=name,
        title=title,
        metric=Metric.CPU_TIME,
        subject=Contender("fastio", f"fastio_targets.{name}", source=pack),
        against=[
            Contender(
                f"torchvision ({kind})", f"torchvision_targets.{name}", pillow=pillow, **files
            )
            for kind, pillow in [("tensors", False), ("Pillow", True)]
        ],
        times_faster=3,
        compared_with_release=False,
    )


def rows(data: Data) -> list[Row]:
    def images() -> Path:
        return data.coco() / COCO_IMAGES

    return [
        _row(
            "segmentation",
            "Segmentation: random resize, flip, crop to 480 and normalise, with PNG masks",
            data.packed_class_masks,
            images=images,
            masks=data.class_masks,
        ),
        _row(
            "detection",
            "Detection: scale jitter, crop to 1024, flip and floats, with instance masks",
            data.packed_instance_masks,
            images=images,
            annotations=lambda: data.coco() / COCO_ANNOTATIONS,
        ),
    ]
