"""From a `data.yaml`, a folder or a list to the images of a split, and the names of the classes."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._base.doubts import warn
from ..._base.errors import DataError
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of
from ..._system.platform import unlimited
from ..boxes import layout
from ..boxes.layout import Partners, chosen_split, files_in, images_in, is_folder, lines_in
from ..folder.parts import names_a_split
from . import SUFFIXES
from .config import Config, read_config

_CONFIG_NAMES = ("data", "dataset")
_CLASS_FILE = re.compile(r"classes\.txt|_darknet\.labels|.*\.names", re.I)
_NO_LABELS = re.compile(r"(classes|labels|readme.*|licen[cs]e|train|val|valid|test)\.txt", re.I)
_ELSEWHERE = re.compile(r"/|[A-Za-z]:|\.\./")  # How a path starts that may be another machine's.
_LINES_TO_LOOK_FOR = 32
_MOST_STEPS = 16  # Of a path's ending.
_MOST_REPEATS = 100  # People repeat a folder to weight it, but each time adds all its images.
_NO_CONFIG = Config(None, {}, None, None, None, None)


class Dataset(NamedTuple):
    root: str
    images: list[str]
    labels: Partners
    config: Config


def _candidates(written: str, bases: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Where a path may lead: as it is written, and then without more and more of its start.

    Datasets are moved after their YAML is made, and Roboflow's paths start with a needless `../`.
    Each place comes with whether it is a guess, as what was left out may name another dataset.
    """
    text = os.path.expanduser(written).replace("\\", "/")
    steps = [step for step in text.split("/") if step not in ("", ".")][-_MOST_STEPS:]
    alone = _ELSEWHERE.match(text) and not any(map(names_a_split, steps[-2:-1]))
    for base in bases:
        yield os.path.normpath(os.path.join(base, text)), False
    for start in range(len(steps) - (0 if alone else 1)):
        for base in bases:
            is_guess = start > 0 and steps[start - 1] not in ("..", os.path.basename(base))
            yield os.path.normpath(os.path.join(base, "/".join(steps[start:]))), is_guess


def _located(written: str, bases: Sequence[str]) -> tuple[str, bool]:
    """The first candidate that exists, or else an empty path."""
    places = _candidates(written, bases)
    return next((place for place in places if os.path.exists(unlimited(place[0]))), ("", False))


def _listed_images(path: str, bases: Sequence[str]) -> list[str]:
    """The images of a list. One that is missing is left for the reading of its sample to name."""
    images, bases = [], [*dict.fromkeys([os.path.dirname(path), *bases])]
    homes: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, lines_in(path)), 1):
        if not line or line.startswith("#"):
            continue
        if extension_of(line) not in IMAGE_EXTENSIONS:
            raise DataError(f"cannot use {path}: line {number}: {line!r:.80} is no image's path")
        folder, _, name = line.replace("\\", "/").rpartition("/")
        if folder not in homes and (found := _located(line, bases)[0]):
            homes[folder] = os.path.dirname(found)
        images.append((folder, name))
        if not homes and len(images) == _LINES_TO_LOOK_FOR:
            break
    if images and not homes:
        raise DataError(
            f"cannot use {path}: its images, such as {'/'.join(images[0])!r}, are not in "
            f"{bases[0]}. Give the folder where its paths start as root= (--root)"
        )
    for folder, _ in images:
        if folder not in homes:
            homes[folder] = os.path.normpath(os.path.join(bases[0], folder))
    return [os.path.join(homes[folder], name) for folder, name in images]


def _images_of(path: str, bases: Sequence[str]) -> list[str]:
    if is_folder(path):
        return images_in(path)
    return [path] if extension_of(path) in IMAGE_EXTENSIONS else _listed_images(path, bases)


def _bases(file: str, config: Config) -> list[str]:
    """The folders where the paths of a YAML may start, the likeliest first."""
    folder = os.path.dirname(file)
    stated = (config.path or ".").replace("\\", "/")
    starts = folder, os.path.join(folder, "datasets"), os.path.dirname(folder), os.getcwd()
    tried = (os.path.normpath(os.path.join(s, os.path.expanduser(stated))) for s in starts)
    return [*dict.fromkeys([next(filter(is_folder, tried), folder), folder])]


def _config_in(folder: str) -> str | None:
    """The folder's `data.yaml`, or else its only YAML file."""
    files = files_in(folder, SUFFIXES)
    usual = [f for f in files if os.path.basename(f).rpartition(".")[0].lower() in _CONFIG_NAMES]
    return (usual or files)[0] if usual or len(files) == 1 else None


def _class_file(folder: str) -> str | None:
    files = files_in(folder, (".txt", ".labels", ".names"))
    return next((f for f in files if _CLASS_FILE.fullmatch(os.path.basename(f))), None)


def _config_near(folder: str, labels: Partners) -> Config:
    """For a dataset that was not given by its YAML: from that, or from a list of classes."""
    folders = [folder]
    while above := layout.dataset_above(folders[-1]):
        folders.append(above)
    for file in filter(None, map(_config_in, folders)):
        if (config := read_config(file)).class_count is not None:
            return config
    homes = [os.path.dirname(path) for path in labels.paths[:1]]
    homes += filter(None, map(layout.dataset_above, homes[:]))
    if file := next(filter(None, map(_class_file, [*folders, *homes])), ""):
        layout.check_size(file)
        if not (names := "\n".join(map(str.strip, lines_in(file))).rstrip().splitlines()):
            raise DataError(f"cannot use {file}: it names no class")
        return _NO_CONFIG._replace(names=names, class_count=len(names))
    return _NO_CONFIG


def _splits_without_config(folder: str) -> dict[str, str]:
    """Folders such as `images/train`, or else Darknet's lists, such as `train.txt`."""
    lists = {os.path.basename(path)[:-4]: path for path in files_in(folder, [".txt"])}
    return layout.split_folders(folder) or {
        name: path for name, path in lists.items() if layout.is_split(name)
    }


def _without_needless_step(entry: str, base: str) -> str | None:
    """Where a path such as Roboflow's `../train/images` leads inside the dataset, if anywhere."""
    inside = os.path.normpath(os.path.join(base, entry.removeprefix("../")))
    return inside if entry.startswith("../") and os.path.exists(unlimited(inside)) else None


def _stated_places(file: str, written: Sequence[str], bases: Sequence[str]) -> Iterator[str]:
    for entry in written:
        found, is_guess = _located(entry, bases)
        # Before `path` existed, a YAML's paths started where the training script was run.
        if (is_guess or not found) and os.path.exists(unlimited(entry)):
            found, is_guess = os.path.abspath(entry), True
        if is_guess:
            warn(
                f"{file}: there is no {entry!r:.300}, so {found} is read in its place. To settle "
                "it, mend the path, or give the folder where it starts as root= (--root)"
            )
        elif not found:
            raise DataError(
                f"cannot use {file}: {entry!r:.300} is not in {' or '.join(bases)}. Give the "
                "folder where its paths start as root= (--root); nothing is ever downloaded"
            )
        elif (own := _without_needless_step(entry, bases[0])) not in (None, found):
            warn(f"{file}: {entry!r:.300} leads to {found}. If it means {own}, drop its '../'")
        yield found


def find_dataset(path: str, split: str | None, root: str | None) -> Dataset:
    folder = path if is_folder(path) else os.path.dirname(path)
    given = path.lower().endswith(SUFFIXES) and not is_folder(path)
    file = path if given else _config_in(path) if is_folder(path) else None
    config = read_config(file) if file else _NO_CONFIG
    bases = [root or folder]
    if file and config.splits:
        bases = [root] if root else _bases(file, config)
        places = list(_stated_places(file, chosen_split(file, config.splits, split), bases))
        if max(Counter(map(os.path.realpath, places)).values()) > _MOST_REPEATS:
            raise DataError(f"cannot use {file}: it names one path over {_MOST_REPEATS} times")
    elif given:
        raise DataError(f"cannot use {path}: it has no split, such as `train: images/train`")
    else:
        splits = _splits_without_config(path) if is_folder(path) else {}
        places = [chosen_split(path, splits, split) if splits or split else path]
    if not (images := [image for place in places for image in _images_of(place, bases)]):
        raise DataError(f"cannot open {path}: there are no images in {', '.join(places)}")
    labels = layout.partners_of(images, ".txt", ["labels"])
    # A list picks some of a folder's images, so the others' labels are not strays.
    spare = labels.spare if all(map(is_folder, places)) else []
    spare = [each for each in spare if not _NO_LABELS.fullmatch(os.path.basename(each))]
    if config.class_count is None and config.keypoints is None:
        config = _config_near(folder, labels)
    return Dataset(bases[0], images, labels._replace(spare=spare), config)
