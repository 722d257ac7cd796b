"""A large manifest and large COCO annotations, generated. Only their first images exist."""

import json
import os
import random
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

MANIFEST_ROWS = 5_000_000
COCO_IMAGES, COCO_OBJECTS, COCO_CATEGORIES = 118_287, 860_001, 80  # as in train2017
WIDTH, HEIGHT = 640, 480
_EXISTING_IMAGES = 64
_SHAPES = 4096
_HEADER = "image,label\n"


def _manifest_row(number: int) -> str:
    """Every row has the same length, so the file's size is known before it is written."""
    label = 100 + number * 7 % 900
    return f"n{label:08}/n{label:08}_{number:07}.JPEG,{label}\n"


def manifest_bytes(rows: int) -> int:
    return len(_HEADER) + rows * len(_manifest_row(0))


def write_manifest(path: Path, rows: int) -> None:
    _write_images(path.parent, (_manifest_row(n).split(",")[0] for n in range(_EXISTING_IMAGES)))
    _write(path, [_HEADER], map(_manifest_row, range(rows)))


def write_coco(path: Path, images: int, objects: int) -> None:
    """The images that exist go beside the annotations."""
    rng = random.Random(0)
    ids = sorted(rng.sample(range(1, 5 * images), images))
    _write_images(path.parent, (f"{number:012}.jpg" for number in ids[:_EXISTING_IMAGES]))
    categories = [{"id": n, "name": f"thing {n}"} for n in range(1, COCO_CATEGORIES + 1)]
    head = json.dumps({"images": list(map(_image_record, ids)), "categories": categories})
    # Shapes repeat, because formatting 50 million numbers would take longer than the benchmark.
    shapes = [json.dumps(_shape(rng), separators=(",", ": "))[:-1] for _ in range(_SHAPES)]
    annotations = (
        f'{"," if number else ""}{rng.choice(shapes)},"image_id": {rng.choice(ids)},'
        f'"category_id": {rng.randint(1, COCO_CATEGORIES)},"id": {number + 1}}}'
        for number in range(objects)
    )
    _write(path, [head[:-1], ', "annotations": ['], annotations, ["]}"])


def _image_record(number: int) -> dict[str, object]:
    name = f"{number:012}.jpg"
    return {
        "license": 1,
        "file_name": name,
        "coco_url": f"http://images.example/train2017/{name}",
        "height": HEIGHT,
        "width": WIDTH,
        "date_captured": "2017-01-01 00:00:00",
        "id": number,
    }


def _shape(rng: random.Random) -> dict[str, object]:
    left, top = rng.uniform(0, WIDTH / 2), rng.uniform(0, HEIGHT / 2)
    width, height = rng.uniform(4, WIDTH / 2), rng.uniform(4, HEIGHT / 2)
    polygon = [
        round(rng.uniform(start, start + extent), 2)
        for _ in range(rng.randint(4, 50))
        for start, extent in ((left, width), (top, height))
    ]
    box = [round(value, 2) for value in (left, top, width, height)]
    return {"segmentation": [polygon], "area": width * height / 2, "iscrowd": 0, "bbox": box}


def _write_images(root: Path, names: Iterable[str]) -> None:
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT)).save(root / name, "JPEG")


def _write(path: Path, *parts: Iterable[str]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        for part in parts:
            file.writelines(part)
        file.flush()
        os.fsync(file.fileno())  # Otherwise the system would be writing it during the rounds.
