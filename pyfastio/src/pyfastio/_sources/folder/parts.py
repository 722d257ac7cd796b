"""Telling the parts of a dataset, such as `train` or `JPEGImages`, from the folders of classes."""

import re
from collections.abc import Collection, Iterable
from os.path import commonprefix

from ..._system.listing import Listing, sort_key

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRAINING = {"train", "training", "trainval", "trainset"}
_SPLITS = _TRAINING | {"val", "valid", "validation", "dev", "test", "testing", "testset"}
_SPLITS |= {"eval", "evaluation", "fold"}
_MEDIA = {"image", "images", "img", "imgs", "jpg", "jpeg", "png", "data", "dataset"}
_MEDIA |= {"audio", "wav", "wavs", "flac", "clips", "recordings"}
_TARGETS = {"mask", "masks", "label", "labels", "annotation", "annotations", "gt", "trimaps"}
_TARGETS |= {"seg", "segmentation", "segmentations"}
_SPARE = {"extra", "unlabeled", "unlabelled"}
_FILLERS = {"set", "part", "clean", "other", "class", "object", "aug", "fine", "left", "bit"}


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name) if len(word) > 1}


def names_a_split(name: str) -> bool:
    return bool(_words(name) & _SPLITS)


def names_targets(name: str) -> bool:
    return bool(_words(name) & _TARGETS)


def _are_parts(names: Collection[str]) -> bool:
    """`cars_train` and `cars_test` are, but not `train_station`, `cat_images` or `label_0`."""
    words, known = list(map(_words, names)), _SPLITS | _MEDIA | _TARGETS | _SPARE
    allowed = known | _FILLERS | set.intersection(*words)
    parts = [own for own in words if own & known and own <= allowed]
    enough = len(parts) == len(names) or len(parts) >= max(2, len(names) / 2)
    return enough and any(own & (_SPLITS | _MEDIA) for own in parts)


def _preference(name: str) -> tuple[object, ...]:
    words = _words(name)
    return not words & _TRAINING, not words & _MEDIA, not words & _SPLITS, len(words), name


def folders_of(names: Iterable[str]) -> set[str]:
    return {name.rpartition("/")[0] for name in names}


def _inside(folders: set[str], top: str) -> set[str]:
    return {folder[len(top) + 1 :] for folder in folders if f"{folder}/".startswith(f"{top}/")}


def _tops(folders: set[str]) -> set[str]:
    return {folder.partition("/")[0] for folder in folders} - {""}


def is_letter_index(folders: Iterable[str]) -> bool:
    """Whether classes are filed under their first letters, as in Places365's `a/abbey`."""
    found = [re.match(r"([a-z])/(\1[a-z_-]{2,})(/|$)", folder) for folder in folders]
    names = {match[2] for match in found if match}
    return all(found) and len(names) > 1 and not _are_parts(names)


def may_be_classes(names: Collection[str]) -> bool:
    """True of `cat` and `dog`, but not of shards' numbers, `part-aa`, or `train` and `val`."""
    words = all(re.fullmatch(r"\D{3,}", name) for name in names)
    return words and len(commonprefix([*names])) < 3 and len(names) > 1 and not _are_parts(names)


def _way_in(folders: set[str]) -> str:
    """The path past all the parts and wrappers, with a final slash. Empty if there are none."""
    way, wrappers = "", ""
    while (tops := _tops(folders)) and not is_letter_index(folders):
        top = min(tops, key=_preference)
        folders = _inside(folders, top)
        if _are_parts(tops):
            way, wrappers = f"{way}{wrappers}{top}/", ""
        elif len(tops) == 1 and "" not in folders:
            wrappers += f"{top}/"
        else:
            # Numbered folders may only spread one class's files, but 0 to 9 are usually classes.
            spread = all(map(str.isdigit, tops)) and max(map(len, tops)) > 1
            return way if spread or len(tops) == 1 else way + wrappers
    return way + wrappers if tops else way


def inner_folder(listing: Listing) -> str | None:
    """The folder that the user most likely meant, if the listing's classes are no true ones."""
    if listing.classes is None:
        return None
    filled = [listing.classes[label] for label in set(listing.labels)]
    if len(filled) > 1 and not _are_parts(filled):
        return None
    return _way_in(folders_of(listing.names)).removesuffix("/") or None


def classes_under_letters(listing: Listing) -> list[str] | None:
    """Every folder that holds files, if the listing's classes are only their first letters."""
    if listing.classes is None or listing.names[0].find("/") != 1:
        return None
    folders = folders_of(listing.names)
    return sorted(folders, key=sort_key) if is_letter_index(folders) else None


def false_classes(title: str, listing: Listing, cure: str, opener: str) -> str:
    """The warning for a listing that has an `inner_folder`. `opener` takes `classes`."""
    classes = listing.classes or []
    shown = f"{classes[:8]}{' and more' if classes[8:] else ''}"
    return (
        f"{title}: its classes are {shown}, which look like parts of a dataset, so `label` is not "
        f"the dataset's own. {cure}. "
        f"To keep these labels, give {opener} their names as `classes`"
    )
