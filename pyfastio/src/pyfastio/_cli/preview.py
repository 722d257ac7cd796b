"""Draw a contact sheet of random samples, with their labels, boxes, masks and keypoints."""

import argparse
import os

import numpy as np

from .._base.errors import FastioError, UsageError
from .._data.fields import INDEX, Boxes, Int, Keypoints, Mask, Text
from .._loader.loader import Loader
from .._sources.source import Source
from .options import at_least
from .pipelines import MISSING, image_fields, training_pipeline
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


def _label_field(source: Source) -> str | None:
    names = [name for name, field in source.fields.items() if field in (Int(), Text())]
    names = [name for name in names if name != "image_id"]  # whose number is not a class
    return "label" if "label" in names else next(iter(names), None)


def _targets(source: Source) -> list[str]:
    fields = source.fields.items()
    return [name for name, field in fields if isinstance(field, Mask | Boxes | Keypoints)]


def _box_label_field(source: Source) -> str | None:
    """What names the first field of boxes."""
    boxes = [name for name, field in source.fields.items() if isinstance(field, Boxes)]
    names = [name for name, field in source.fields.items() if boxes and field == Int(per=boxes[0])]
    return "labels" if "labels" in names else next(iter(names), None)


def _box_name(source: Source, label: int) -> str:
    classes = source.classes or []
    return (classes[label] if 0 <= label < len(classes) else "") or str(label)


def _label_text(source: Source, label: object) -> str:
    classes = source.classes or []
    if isinstance(label, np.integer) and 0 <= int(label) < len(classes):
        return f"{label}: {classes[int(label)]}"
    return str(label)


def run(options: argparse.Namespace) -> int:
    from . import overlay, sheet  # only this command needs Pillow's drawing

    if os.path.splitext(options.output)[1].lower() not in _EXTENSIONS:
        raise UsageError(f"{options.output} must end in one of {', '.join(_EXTENSIONS)}")
    with open_source(options) as source:
        if not image_fields(source):
            raise UsageError(f"{source._title} has no Image field to draw")
        image, label = image_fields(source)[0], _label_field(source)
        targets, box_labels = _targets(source), _box_label_field(source)
        pipeline = training_pipeline([[image, *targets]]) if options.augment else []
        if pipeline is None:
            raise FastioError(f"--augment cannot work: {MISSING}")
        count = min(options.count, len(source))
        ids = np.sort(np.random.default_rng(options.seed).choice(len(source), count, replace=False))
        fields = [image, INDEX, *targets, *filter(None, [label, box_labels])]
        cells = []
        # One at a time: sizes differ, and a photo may be large.
        with Loader(
            source, 1, pipeline=pipeline, fields=fields, indices=ids, seed=options.seed, threads=0
        ) as loader:
            for batch in loader:
                index = int(batch[INDEX][0])
                name = (source._name(index) or "").rpartition("/")[2]
                captions = [_label_text(source, batch[label][0])] if label else []
                numbers = batch[box_labels][0].tolist() if box_labels else []
                drawn = overlay.Overlay(
                    {target: batch[target][0] for target in targets},
                    source.fields,
                    [_box_name(source, number) for number in numbers],
                )
                cells.append(sheet.cell(batch[image][0], [*captions, f"#{index} {name}"], drawn))
    try:
        sheet.grid(cells).save(options.output)
    except OSError as error:
        raise FastioError(f"cannot write {options.output}: {error.strerror or error}") from None
    say(f"drew {count_of(count, 'sample')} in {options.output}")
    return 0
