"""Validation images of ImageNet and Places365, whose classes are in a table and not in folders."""

import contextlib
import os
import re
from pathlib import Path

from ..._system.listing import Listing
from ..._system.platform import unlimited

# By the folder's name, where its table lies: Tiny ImageNet's from either level, and Kaggle's.
_TABLES = {
    "val": ("val_annotations.txt", "../../../../LOC_val_solution.csv"),
    "images": ("../val_annotations.txt",),
}
# An image and its synset. Other datasets have tables of the same name, with numbers or boxes.
_ROW = re.compile(rb"^(\w+)(?:\.\w+)?[\t, ](n\d+)\b", re.MULTILINE)


def _stem(name: str) -> bytes:
    return os.fsencode(name.rpartition("/")[2].rpartition(".")[0])


def _training_synsets(root: str) -> list[bytes]:
    """In a cut-down copy, validation may lack a class, and its labels must still be training's."""
    split = os.path.dirname(root) if os.path.basename(root) == "images" else root
    try:
        names = os.listdir(unlimited(os.path.join(os.path.dirname(split), "train")))
    except OSError:
        return []
    return [name.encode() for name in names if re.fullmatch(r"n[0-9]+", name)]


def labelled_by_table(root: str, listing: Listing) -> Listing | None:
    """The listing with the classes that the dataset's own table gives, if it has one."""
    # Scripts that sort the files into class folders often leave `images` behind, empty.
    if listing.classes is not None and "images" not in listing.classes:
        return None
    for relative in _TABLES.get(os.path.basename(root), ()):
        with contextlib.suppress(OSError):
            table = os.path.normpath(os.path.join(root, relative))
            rows = dict(_ROW.findall(Path(unlimited(table)).read_bytes()))
            synsets = {*rows.values(), *_training_synsets(root)}
            labels = {name: label for label, name in enumerate(sorted(synsets))}
            classes = [name.decode() for name in labels]
            agrees = set(listing.classes or ()) <= {"images", *classes}
            if agrees and all(_stem(name) in rows for name in listing.names):
                found = [labels[rows[_stem(name)]] for name in listing.names]
                return Listing(listing.names, classes, found)
    return None


def lacking_places_labels(folder: str, name: str) -> str | None:
    """A warning, if `name` shows that a flat folder is Places365's validation set."""
    if not re.fullmatch(r"Places365_val_\d{8}\.jpg", name):
        return None
    table = os.path.join(os.path.dirname(folder), "places365_val.txt")
    return (
        f"{folder} has no `label`: Places365 keeps those of its validation images in one of its "
        f"file lists. With that beside the folder, call fio.Manifest({table!r}, root={folder!r}). "
        "For the images alone, declare `fields`"
    )


def lacking_imagenet_labels(title: str, name: str) -> str | None:
    """A warning, if `name` shows that data with no labels is ImageNet's validation set."""
    if not re.fullmatch(r"ILSVRC2012_val_\d{8}\.JPEG", name):
        return None
    return (
        f"{title} has no `label`: ImageNet keeps those of its validation images in its devkit. "
        "Put ILSVRC2012_devkit_t12.tar.gz and ILSVRC2012_img_val.tar in a folder, and call "
        "fio.open(torchvision.datasets.ImageNet(folder, 'val')), which also sorts the images into "
        "class folders in folder/val. For the images alone, declare `fields`"
    )
