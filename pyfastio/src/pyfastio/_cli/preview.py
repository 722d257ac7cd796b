"""Draw a contact sheet of random samples, with their labels, boxes, masks and keypoints."""

import argparse
import os

from .._base.errors import FastioError, UsageError
from .options import at_least
from .pipelines import MISSING, training_pipeline
from .source import add_source, open_source
from .terminal import count_of, say

_EXTENSIONS = (".png", ".jpg", ".jpeg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "-o", "--output", default="sheet.png", metavar="FILE", help="default: sheet.png"
    )
    parser.add_argument(
        "--augment", action="store_true", help="apply a random resized crop and flip"
    )
    parser.add_argument("--count", type=at_least(1), default=24, metavar="N", help="default: 24")
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="default: 0")


def run(options: argparse.Namespace) -> int:
    from .._keyboard.drawing import Drawing  # Only this command needs Pillow's drawing.
    from .._keyboard.looking import sheet_of_source

    if os.path.splitext(options.output)[1].lower() not in _EXTENSIONS:
        raise UsageError(f"{options.output} must end in one of {', '.join(_EXTENSIONS)}")
    with open_source(options) as source:
        drawing = Drawing(source.fields, source, source._title)
        together = [[picture, *drawing.targets_of(picture)] for picture in drawing.pictures]
        pipeline = training_pipeline(together) if options.augment else []
        if pipeline is None:
            raise FastioError(f"--augment cannot work: {MISSING}")
        count = min(options.count, len(source))
        sheet = sheet_of_source(source, count, options.seed, pipeline)
    try:
        sheet.save(options.output)
    except OSError as error:
        raise FastioError(f"cannot write {options.output}: {error.strerror or error}") from None
    say(f"drew {count_of(count, 'sample')} in {options.output}")
    return 0
