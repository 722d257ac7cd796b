"""Finding a dataset's splits, its images, and the file that goes with each image."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..._base import limits
from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of
from ..._system.listing import composed, list_entries, list_files
from ..._system.platform import unlimited
from ..._system.text_file import LineError, TextFile
from ..folder.pairing import Keyed, pair, some_of
from ..folder.parts import names_a_split

_T = TypeVar("_T")
_IMAGE_FOLDERS = ("jpegimages", "images")
_VALIDATION = re.compile(r"\Avalid(ation)?\b")
_SPLIT = re.compile(r"(train|trainval|training|val|valid|validation|test|testing)[-_]?\d*", re.I)


def lines_in(path: str) -> list[str]:
    """The lines of a text file, however it was saved."""
    try:
        text = TextFile(path, None)
        if doubt := text.doubt():
            warn(f"{path}: {_without_option(doubt)}")
        return [line.rstrip("\r\n") for line in text.lines()]
    except LineError as error:
        raise DataError(f"cannot use {path}: {_without_option(str(error))}") from None


def _without_option(message: str) -> str:
    return message.removesuffix(", or pass encoding=")


def check_size(path: str) -> None:
    """Refuse a file that is too large to be parsed whole."""
    try:
        limits.check("header_bytes", os.path.getsize(unlimited(path)), "it")
    except OSError as error:
        raise DataError(f"cannot open {path}: {error.strerror}") from None
    except limits.OverLimitError as error:
        raise DataError(f"cannot use {path}: {error}") from None


def is_folder(path: str) -> bool:
    return os.path.isdir(unlimited(path))


def subfolder(folder: str, names: Sequence[str]) -> str | None:
    """The first of `names` that `folder` holds, in any case."""
    found = {name.lower(): name for name in list_entries(folder)[1]}
    return next((os.path.join(folder, found[name]) for name in names if name in found), None)


def files_in(folder: str, extensions: Collection[str]) -> list[str]:
    """The paths of a folder's own visible files that have one of the `extensions`."""
    names = (name for name in list_entries(folder)[0] if extension_of(name) in extensions)
    start = os.path.join(folder, "")
    return [start + name for name in names if not name.startswith(".")]


def image_folder(folder: str) -> str:
    return subfolder(folder, _IMAGE_FOLDERS) or folder


def images_in(folder: str) -> list[str]:
    """The paths of the images at any depth, only from `images` if the folder has that."""
    start = os.path.join(folder := image_folder(folder), "")
    names = (name for name in list_files(folder) if extension_of(name) in IMAGE_EXTENSIONS)
    return [start + name.replace("/", os.sep) for name in names]


def split_folders(root: str) -> dict[str, str]:
    """By name, the folders such as `train` or `images/train`. A dataset may have none."""
    folder = image_folder(root)
    inside = list_entries(folder)[1]
    named = list(filter(names_a_split, inside))
    # One `train` among other folders may be the vehicle.
    if len(named) < min(len(inside), 2) or files_in(folder, IMAGE_EXTENSIONS):
        return {}
    return {name: os.path.join(folder, name) for name in named}


def is_split(name: str) -> bool:
    """A strict test, for names that the user did not point to."""
    return bool(_SPLIT.fullmatch(name))


def dataset_above(folder: str) -> str | None:
    """The folder that this one is a part of, if its name is `images` or a split's."""
    above, name = os.path.split(folder)
    return above if name.lower() in _IMAGE_FOLDERS or is_split(name) else None


def _usual(split: str) -> str:
    return _VALIDATION.sub("val", split.lower().rstrip("0123456789")).replace("training", "train")


def chosen_split(title: str, splits: Mapping[str, _T], split: str | None) -> _T:
    """By default the training split, or the only one. `val` also finds `valid` and `val2017`."""
    if split is None and len(splits) == 1:
        return next(iter(splits.values()))
    if (wanted := "train" if split is None else split) in splits:
        return splits[wanted]
    alike = [name for name in splits if _usual(name) == _usual(wanted)]
    if len(alike) == 1 and not wanted[-1:].isdigit():
        return splits[alike[0]]
    if not splits:
        raise UsageError(f"{title} has no splits, so it takes no split={wanted!r}")
    known = some_of(len(splits), map(repr, splits))
    raise UsageError(f"{title} has no split {wanted!r}; pass split= one of {known}")


class Partners(NamedTuple):
    """The files that go with some images, by their stems."""

    paths: list[str]
    places: np.ndarray  # For each image, its file's place in `paths`, or -1.
    spare: list[str]  # Those in the same folders that go with no image.

    def report_spare(self, title: str) -> None:
        if self.spare:
            named = some_of(len(self.spare), self.spare)
            warn(f"{title}: leaving out files that have no image: {named}")


def _mirror(folder: str, names: Sequence[str]) -> str | None:
    """The folder whose path has one of `names` in place of the last `images`."""
    above, inner = folder, list[str]()
    while (parts := os.path.split(above))[1]:
        above, name = parts
        if name.lower() in _IMAGE_FOLDERS:
            top = subfolder(above, names) if is_folder(above) else None
            return top and os.path.join(top, *inner)
        inner.insert(0, name)
    return None


def partners_of(
    images: Sequence[str], extension: str, names: Sequence[str], beside: bool = True
) -> Partners:
    """Look in a folder with one of these `names`, or else, if allowed, `beside` the images."""
    distinct = {image: place for place, image in enumerate(dict.fromkeys(images))}
    split = [image.rpartition(os.sep) for image in distinct]
    homes, found = {}, {}
    for folder in dict.fromkeys(folder for folder, _, _ in split):
        homes[folder] = folder
        tried = [_mirror(folder, names)]
        if beside and is_folder(folder):
            tried += [subfolder(folder, names), folder]
        for home in filter(is_folder, filter(None, tried)):
            if files := files_in(home, [extension]):
                homes[folder], found[home] = home, files
                break
    paths = [path for files in found.values() for path in files]
    keys = [_key(homes[folder] + os.sep + name) for folder, _, name in split]
    pairing = pair(Keyed("", list(distinct), keys), Keyed("", paths, list(map(_key, paths))))
    used = np.unique(pairing.partners[pairing.partners >= 0])
    places = np.where(pairing.partners < 0, -1, used.searchsorted(pairing.partners))
    return Partners(
        [paths[place] for place in used.tolist()],
        places[[distinct[image] for image in images]],
        [paths[place] for place in pairing.spare.tolist()],
    )


def _key(path: str) -> str:
    return composed(path.rpartition(".")[0])
