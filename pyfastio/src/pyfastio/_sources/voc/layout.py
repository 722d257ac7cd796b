"""From a folder to the images of a split, in the devkit's layout or in a labelling tool's."""

import os
import re
from typing import NamedTuple

import numpy as np

from ..._base.errors import DataError, UsageError
from ..._system.listing import composed, list_entries
from ..boxes import layout
from ..boxes.layout import Partners, chosen_split, files_in, images_in, lines_in, subfolder
from ..folder.pairing import some_of, stem_of

_XML_FOLDERS = ("annotations", "annotation", "xmls", "xml", "labels")
_TASKS = ("main", "segmentation", "layout", "action")
_OF_ONE_CLASS = re.compile(r".+_(train|trainval|val|test)")


class Dataset(NamedTuple):
    root: str
    is_devkit: bool
    images: list[str]  # Those of every split, since they all settle the classes.
    files: Partners
    chosen: np.ndarray  # The places of the split's images.
    listed: bool  # Whether a list chose them.


def _is_devkit(folder: str) -> bool:
    return subfolder(folder, ["jpegimages"]) is not None


def _descended(folder: str) -> str:
    """The year's folder, if this is `VOCdevkit` or the one that holds it."""
    if _is_devkit(folder):
        return folder
    folder = subfolder(folder, ["vocdevkit"]) or folder
    inside = (os.path.join(folder, name) for name in list_entries(folder)[1])
    years = [path for path in inside if _is_devkit(path)]
    if not years or layout.split_folders(folder):
        return folder
    if years[1:]:
        raise UsageError(f"{folder} holds several datasets; give {some_of(len(years), years)}")
    return years[0]


def _lists(root: str, masks: bool) -> dict[str, str]:
    """The lists of `ImageSets` by name: the task's own, and others as `Layout/val`."""
    if not (sets := subfolder(root, ["imagesets"])):
        return {}
    tasks = ["segmentation", *_TASKS] if masks else _TASKS
    folders = [*filter(None, (subfolder(sets, [task]) for task in tasks)), sets]
    by_folder = {
        folder: {os.path.basename(path)[:-4]: path for path in files_in(folder, [".txt"])}
        for folder in folders
    }
    own = next(filter(None, by_folder.values()), {})
    lists = dict(sorted(own.items(), key=lambda item: bool(_OF_ONE_CLASS.fullmatch(item[0]))))
    for folder, files in by_folder.items() if len(own) > 1 else ():
        lists |= {f"{os.path.basename(folder)}/{name}": path for name, path in files.items()}
    return lists


def _listed(path: str, folder: str, images: list[str]) -> list[int]:
    """The places of the images that a list names. In one class's list, -1 marks its absence."""
    start = len(os.path.join(folder, ""))
    places = {stem_of(image[start:].replace(os.sep, "/")): n for n, image in enumerate(images)}
    chosen = []
    for number, line in enumerate(map(str.strip, lines_in(path)), 1):
        if not (words := composed(line).replace("\\", "/").split()):
            continue
        whole = " ".join(words)
        # Some lists give a file's path, or those of an image and its mask.
        tried = whole, stem_of(whole), words[0], stem_of(words[0].rpartition("/")[2])
        if (key := next((each for each in tried if each in places), None)) is None:
            raise DataError(f"cannot use {path}: line {number}: {folder} has no image {line!r:.80}")
        if key in tried[:2] or words[-1] != "-1":
            chosen.append(places[key])
    if not chosen:
        raise DataError(f"cannot use {path}: it lists no image")
    return chosen


def _other_splits(folder: str) -> list[str]:
    """The folders beside a split's own, which is `folder` or holds it as its `images`."""
    while above := layout.dataset_above(folder):
        if folder in (splits := layout.split_folders(above).values()):
            return [other for other in splits if other != folder]
        folder = above
    return []


def find_dataset(path: str, split: str | None, masks: bool) -> Dataset:
    if not layout.is_folder(path):
        raise DataError(f"{path} is not a folder; Voc takes the one with the images and XML files")
    root = _descended(path)
    lists = _lists(root, masks)
    splits = {} if lists else layout.split_folders(root)
    own = chosen_split(root, splits, split) if splits or (split and not lists) else root
    images = images_in(own)
    if not images:
        raise DataError(f"cannot open {root}: there are no images in {layout.image_folder(own)}")
    chosen = list(range(len(images)))
    if lists:
        chosen = _listed(chosen_split(root, lists, split), layout.image_folder(root), images)
    for other in [each for each in splits.values() if each != own] or _other_splits(root):
        images += images_in(other)
    files = layout.partners_of(images, ".xml", _XML_FOLDERS)
    return Dataset(root, _is_devkit(root), images, files, np.array(chosen), bool(lists))
