"""The generated scenes of `scenes`, written in YOLO's and Pascal VOC's formats."""

import numpy as np
from PIL import Image

from packs import put
from photos import encode, photo
from scenes import CATEGORIES, save, write_scenes

NAMES = [category["name"] for category in CATEGORIES]
JPEG = encode(photo(40, 80))


def _line(annotation, image, task):
    size = np.array([image["width"], image["height"]])
    corner, extent = np.reshape(annotation["bbox"], (2, 2))
    values = [*(corner + extent / 2) / size, *extent / size]
    if task == "segment":
        values = (np.reshape(annotation["segmentation"][0], (-1, 2)) / size).ravel()
    if task == "pose":
        values += [*(np.reshape(annotation.get("keypoints", [0] * 15), (5, 3)) / [*size, 1]).flat]
    number = [category["id"] for category in CATEGORIES].index(annotation["category_id"])
    return " ".join(map(str, [number, *values])) + "\n"


def write_yolo(root, count=8, task="detect"):
    """Write `data.yaml` with its files, and `coco.json` with the same objects in the same order."""
    document = write_scenes(root, count)
    document["annotations"] = [each for each in document["annotations"] if not each["iscrowd"]]
    for each in document["annotations"]:
        each["segmentation"] = each["segmentation"][:1]
    for image in document["images"]:
        own = [each for each in document["annotations"] if each["image_id"] == image["id"]]
        stem = f"{image['id'] + 1000:05}"
        (root / "images" / image["file_name"]).rename(root / "images" / f"{stem}.jpg")
        image["file_name"] = f"{stem}.jpg"
        put(root, {f"labels/{stem}.txt": "".join(_line(o, image, task) for o in own).encode()})
    save(document, root / "coco.json")
    text = f"train: images\nval: images\nnames: {NAMES}\n"
    text += "kpt_shape: [5, 3]\nflip_idx: [0, 2, 1, 4, 3]\n" * (task == "pose")
    return put(root, {"data.yaml": text.encode()}) / "data.yaml"


def voc_object(name, box, more=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    tags = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object>{more}<name>{name}</name>\n<bndbox>{tags}</bndbox></object>\n"


def voc_xml(*objects, width=80, height=40):
    size = f"<size><width>{width}</width><height>{height}</height><depth>3</depth></size>"
    start = f"<annotation>\n<filename>wrong.png</filename>{size}\n"
    return f"{start}{''.join(objects)}</annotation>\n".encode()


def _palette_png(path, pixels):
    path.parent.mkdir(exist_ok=True)
    picture = Image.fromarray(pixels)
    picture.putpalette(np.random.default_rng(0).bytes(768))
    picture.save(path)


def write_voc(top, count=8):
    """Write `VOCdevkit/VOC2012`, where each person has a part and one object is difficult."""
    root, rng = top / "VOCdevkit" / "VOC2012", np.random.default_rng(1)
    stems = [f"2008_{number:06}" for number in range(count)]
    head = voc_object("head", (1, 1, 2, 2)).replace("object", "part")
    for number, stem in enumerate(stems):
        height, width = rng.integers(48, 97, 2).tolist()
        instances, classes = np.zeros((2, height, width), np.uint8)
        objects = []
        for place in range(1 + number % 3):
            name, label = [("person", 15), ("cat", 8), ("tvmonitor", 20)][(number + place) % 3]
            x, y = rng.integers(1, 24, 2).tolist()
            more = f"<difficult>{int(place == 1)}</difficult>" + head * (name == "person")
            objects.append(voc_object(name, (x, y, x + 20, y + 12), more))
            instances[y - 1 : y + 12, x - 1 : x + 20] = place + 1
            classes[y - 1 : y + 12, x - 1 : x + 20] = label
        instances[-1] = classes[-1] = 255
        files = {
            f"JPEGImages/{stem}.jpg": encode(photo(height, width, number)),
            f"Annotations/{stem}.xml": voc_xml(*objects, width=width, height=height),
        }
        put(root, files)
        _palette_png(root / "SegmentationObject" / f"{stem}.png", instances)
        _palette_png(root / "SegmentationClass" / f"{stem}.png", classes)
    lists = {"Main/train": stems[:1:-1], "Main/val": stems[:2], "Main/trainval": stems}
    lists |= {"Segmentation/train": stems[1::2], "Segmentation/val": stems[:2]}
    lists["Segmentation/trainval"] = stems
    return put(root, {f"ImageSets/{n}.txt": "\n".join(ids).encode() for n, ids in lists.items()})
