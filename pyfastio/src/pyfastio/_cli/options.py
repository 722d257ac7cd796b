"""Arguments that several subcommands take."""

import argparse
import sys
from collections.abc import Callable

from .._base.errors import UsageError
from .._sources.coco.source import Coco


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SRC",
        help="a packed file or set, its URL, a folder, tars, a manifest, or a .npy or .beton file",
    )
    coco = parser.add_argument_group("for a COCO dataset")
    coco.add_argument("--annotations", metavar="FILE", help="a COCO file for the images in SRC")
    coco.add_argument("--masks", action="store_true", help="with its instance masks")
    coco.add_argument("--keypoints", action="store_true", help="with its keypoints")
    coco.add_argument(
        "--exif",
        action=argparse.BooleanOptionalAction,
        help="whether its photos were labelled upright, as EXIF turns them",
    )


def source_or_coco(options: argparse.Namespace) -> str | Coco:
    if options.annotations is not None:
        extras = {"masks": options.masks, "keypoints": options.keypoints, "exif": options.exif}
        return Coco(options.source, options.annotations, **extras)
    if options.masks or options.keypoints or options.exif is not None:
        raise UsageError("--exif, --masks and --keypoints need --annotations")
    return str(options.source)


def add_progress(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        default=sys.stderr is not None and sys.stderr.isatty(),
        help="show a progress bar (default: on a terminal)",
    )


def at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return integer
