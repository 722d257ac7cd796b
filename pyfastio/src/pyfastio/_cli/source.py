"""From the command's arguments to a source. Each flag is the source's option of the same name."""

import argparse
from collections.abc import Callable

from .._base.errors import UsageError
from .._sources import open as _open
from .._sources.coco.source import Coco
from .._sources.files.source import Files
from .._sources.options import Options, UnknownOptionError, Unopened
from .._sources.source import Source
from .._sources.voc.source import Voc
from .._sources.yolo.source import Yolo

_FOR_BOXES = ("split", "masks", "keypoints")
_PASSED_ON = ("root", "rename", "classes", "exif", "metadata", "unpaired", *_FOR_BOXES)
_FORMATS = {"yolo": Yolo, "voc": Voc}
_READERS_OF_BOXES = ("fio.Coco", "fio.Yolo", "fio.Voc")


def _assignment(form: str) -> Callable[[str], tuple[str, str]]:
    def name_and_value(text: str) -> tuple[str, str]:
        name, _, value = text.partition("=")
        if not (name and value):
            raise argparse.ArgumentTypeError(f"must be {form}, not {text!r}")
        return name, value

    return name_and_value


def _by_name(flag: str, pairs: list[tuple[str, str]]) -> dict[str, str]:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{flag} makes two fields called {twice[0]!r}")
    return dict(pairs)


def _class_names(text: str) -> list[str] | str:
    return text if text == "sorted" else [name.strip() for name in text.split(",")]


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SRC",
        help="the path, URL or quoted pattern of packed data, a folder, images, sounds, tars, "
        "Parquet, a manifest, a data.yaml, or a .npy or .beton file",
    )
    common = parser.add_argument_group("options of the source")
    common.add_argument(
        "--root", metavar="DIR", help="where a manifest's paths start, or a folder inside tars"
    )
    common.add_argument(
        "--rename",
        action="append",
        type=_assignment("NEW=OLD, as in image=jpg"),
        metavar="NEW=OLD",
        help="a field's name, and the column or extension that fills it; it can be repeated",
    )
    common.add_argument(
        "--classes", type=_class_names, metavar="A,B,...", help="the class names, in order"
    )
    common.add_argument(
        "--exif",
        action=argparse.BooleanOptionalAction,
        help="whether photos are turned upright by their EXIF orientation",
    )
    common.add_argument(
        "--metadata",
        action="store_const",
        const=True,
        help="read a folder's metadata.csv or metadata.jsonl",
    )
    common.add_argument(
        "--unpaired",
        choices=("raise", "skip"),
        help="stop at a file with no partner or row (the default), or leave it out",
    )
    which = parser.add_argument_group("to say what SRC is").add_mutually_exclusive_group()
    which.add_argument(
        "--pair",
        action="append",
        type=_assignment("FIELD=PATTERN, as in mask=masks"),
        metavar="FIELD=PATTERN",
        help="the files that go with those of SRC, by stem; it can be repeated",
    )
    which.add_argument("--annotations", metavar="FILE", help="a COCO file for the images in SRC")
    which.add_argument("--format", choices=_FORMATS, help="SRC is a dataset in this format")
    boxes = parser.add_argument_group("for a dataset with boxes")
    boxes.add_argument("--split", metavar="NAME", help="such as val (default: train)")
    boxes.add_argument("--masks", action="store_const", const=True, help="with its masks")
    boxes.add_argument("--keypoints", action="store_const", const=True, help="with its keypoints")


def source_of(options: argparse.Namespace) -> Source | Unopened:
    """What to give `fio.open` or `fio.pack`."""
    extra = {name: value for name in _PASSED_ON if (value := getattr(options, name)) is not None}
    if pairs := extra.get("rename"):
        extra["rename"] = _by_name("--rename", pairs)
    if options.pair:
        patterns = _by_name("--pair", [("image", options.source), *options.pair])
        return Options(extra=extra).open(Files, patterns)
    if options.annotations is not None:
        return Options(extra=extra).open(Coco, options.source, options.annotations)
    if options.format is not None:
        return Options(extra=extra).open(_FORMATS[options.format], options.source)
    return Unopened(options.source, extra)


def open_source(options: argparse.Namespace) -> Source:
    return _open.open(source_of(options))


def refusal(error: UnknownOptionError) -> str:
    """The error in terms of flags."""
    message = f"SRC is read as {error.reader}, which takes no --{error.option}"
    if error.option in _FOR_BOXES and error.reader not in _READERS_OF_BOXES:
        message += "; boxes and their masks need --annotations or --format"
    return message
