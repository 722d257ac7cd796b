"""A generated data set in COCO's format."""

import json

import numpy as np

from photos import encode, photo

POINTS = ["nose", "left_eye", "right_eye", "LHand", "RHand"]
CATEGORIES = [
    {"id": 7, "name": "person", "keypoints": POINTS},
    {"id": 2, "name": "crème brûlée"},
    {"id": 40, "name": "kite"},
]


def _counts(mask):
    """COCO's uncompressed run lengths."""
    pixels = np.concatenate([[0], mask.T.reshape(-1)])
    return np.diff([0, *np.flatnonzero(np.diff(pixels)), mask.size]).tolist()


def _object(rng, number, image):
    size = np.array([image["width"], image["height"]])
    corner = (rng.uniform(0, 0.6, 2) * size).round(2)
    extent = (rng.uniform(0.15, 0.4, 2) * size).round(2)
    points = (corner + rng.uniform(0, 1, (12, 2)) * extent).round(2)
    segmentation = [points[:5].reshape(-1).tolist(), points[5:9].reshape(-1).tolist()]
    crowd = number % 5 == 4
    if crowd:
        mask = rng.uniform(size=size[::-1]) < 0.02
        segmentation = {"size": list(mask.shape), "counts": _counts(mask)}
    category = CATEGORIES[number % 3]
    annotation = {
        "id": 1000 + number,
        "image_id": image["id"],
        "category_id": category["id"],
        "bbox": [*corner.tolist(), *extent.tolist()],
        "iscrowd": int(crowd),
        "segmentation": segmentation,
    }
    if "keypoints" in category:
        shown = [[*point, 1 + place % 2] for place, point in enumerate(points[:5].tolist())]
        annotation["keypoints"] = [value for point in shown for value in point]
    return annotation


def write_scenes(root, count=8):
    """Write `root`/images, and return their annotations. Ids descend; one image has no object."""
    rng = np.random.default_rng(0)
    (root / "images").mkdir(parents=True)
    images = []
    for number in range(count):
        height, width = rng.integers(48, 97, 2).tolist()
        name = f"{number}.jpg"
        (root / "images" / name).write_bytes(encode(photo(height, width, number), quality=90))
        images.append({"id": 90 - 9 * number, "file_name": name, "height": height, "width": width})
    owners = [*images[1:], *(images[place] for place in rng.integers(1, count, 2 * count))]
    annotations = [_object(rng, number, image) for number, image in enumerate(owners)]
    return {"images": images, "annotations": annotations, "categories": CATEGORIES}


def save(document, path, encoding="utf-8"):
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    return path
