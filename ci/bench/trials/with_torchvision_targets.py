"""torchvision's recipes for segmentation and detection, on tensors or on Pillow's images.

They run in process: a DataLoader's workers would only add the cost of handing batches over.
"""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import torchvision
from PIL import Image
from torchvision import tv_tensors
from torchvision.io import ImageReadMode, decode_image, read_file
from torchvision.transforms import v2

from . import MEAN, STD, Epoch
from .target_settings import (
    CROP,
    DETECTION_BATCH,
    FILL,
    IGNORED,
    JITTER_SIDE,
    SEGMENTATION_BATCH,
    SHORT_SIDES,
)

VERSION = torchvision.__version__


def _photo(path: Path, pillow: bool) -> Any:
    if pillow:
        photo = Image.open(path)
        return photo if photo.mode == "RGB" else photo.convert("RGB")
    return tv_tensors.Image(decode_image(read_file(str(path)), mode=ImageReadMode.RGB))


def _epoch(samples: list[Any], batch_size: int, make: Callable[[Sequence[Any]], Any]) -> Epoch:
    torch.set_num_threads(1)

    def epoch() -> Iterator[Any]:
        random.shuffle(samples)
        for start in range(0, len(samples), batch_size):
            yield make(samples[start : start + batch_size])

    return epoch


def segmentation(images: str, masks: str, pillow: bool) -> Epoch:
    transform = v2.Compose(
        [
            v2.RandomResize(*SHORT_SIDES),
            v2.RandomHorizontalFlip(),
            v2.RandomCrop(CROP, pad_if_needed=True, fill={tv_tensors.Mask: IGNORED, "others": 0}),
            v2.ToImage(),
        ]
    )
    # One pair of buffers for all batches, in which the floats are made: no fresh pages.
    pixels = torch.empty((SEGMENTATION_BATCH, 3, CROP, CROP))
    labels = torch.empty((SEGMENTATION_BATCH, CROP, CROP), dtype=torch.int64)
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))

    def make(paths: Sequence[Path]) -> torch.Tensor:
        for row, path in enumerate(paths):
            mask = tv_tensors.Mask(decode_image(read_file(str(path))))
            image, mask = transform(_photo(Path(images, f"{path.stem}.jpg"), pillow), mask)
            pixels[row], labels[row] = image, mask[0]
            v2.functional.normalize(pixels[row], mean, std, inplace=True)
        return pixels[: len(paths)]

    return _epoch(sorted(Path(masks).glob("*.png")), SEGMENTATION_BATCH, make)


def _objects(images: str, annotations: str) -> list[tuple[Path, dict[str, Any]]]:
    """Each photo that has objects, with their masks as run lengths, as a pack holds them."""
    from pycocotools.mask import frPyObjects, merge

    document, by_image = json.loads(Path(annotations).read_bytes()), defaultdict(list)
    for entry in document["annotations"]:
        if not entry["iscrowd"]:
            by_image[entry["image_id"]].append(entry)
    samples = []
    for image in document["images"]:
        if entries := by_image[image["id"]]:
            size = image["height"], image["width"]
            boxes = torchvision.ops.box_convert(
                torch.tensor([entry["bbox"] for entry in entries]).float(), "xywh", "xyxy"
            )
            target = {
                "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
                "labels": torch.tensor([entry["category_id"] for entry in entries]),
                "masks": [merge(frPyObjects(entry["segmentation"], *size)) for entry in entries],
            }
            samples.append((Path(images, image["file_name"]), target))
    return samples


def detection(images: str, annotations: str, pillow: bool) -> Epoch:
    from pycocotools.mask import decode

    transform = v2.Compose(
        [
            v2.ScaleJitter((JITTER_SIDE, JITTER_SIDE)),
            v2.RandomCrop(
                JITTER_SIDE, pad_if_needed=True, fill={tv_tensors.Mask: 0, "others": FILL}
            ),
            # Dropping masks before the flip spares it those.
            v2.SanitizeBoundingBoxes(),
            v2.RandomHorizontalFlip(),
            v2.ToImage(),
        ]
    )
    pixels = torch.empty((DETECTION_BATCH, 3, JITTER_SIDE, JITTER_SIDE))

    def make(samples: Sequence[tuple[Path, dict[str, Any]]]) -> list[Any]:
        batch = []
        for row, (path, target) in enumerate(samples):
            masks = torch.from_numpy(decode(target["masks"])).permute(2, 0, 1).contiguous()
            image, moved = transform(
                _photo(path, pillow), {**target, "masks": tv_tensors.Mask(masks)}
            )
            batch.append((pixels[row].copy_(image).mul_(1 / 255), moved))
        return batch

    return _epoch(_objects(images, annotations), DETECTION_BATCH, make)
