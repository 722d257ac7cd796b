"""The share of CPU time that holds the GIL, which bounds the cores that one process can use.

For tuning, this measures one recipe in a few seconds, without the release:

    python ci/run.py bench gil/imagenet --alone --rounds 3
"""

from typing import Any

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from ..trials.gil import UNAVAILABLE
from . import release


def _row(name: str, recipe: str, trial: str, source: Input, at_most: float, **more: Any) -> Row:
    fastio = Contender("fastio", "fastio.sampled", recipe=trial, source=source, threads=2, **more)
    return Row(
        name=name,
        title=f"Holding the GIL: {recipe}, batches of {more['batch_size']}",
        metric=Metric.GIL_SHARE,
        subject=fastio,
        beside=[release(fastio)],
        at_most=at_most,
        compared_with_release=False,
        unavailable=UNAVAILABLE,
    )


def rows(data: Data) -> list[Row]:
    photos, clips = data.packed(data.originals), data.packed(data.recordings)
    return [
        _row("imagenet", "ImageNet", "images", photos, 2, job="train", batch_size=64),
        _row("imagenet-8", "ImageNet", "images", photos, 5, job="train", batch_size=8),
        _row(
            "randaugment",
            "RandAugment and MixUp",
            "augmented",
            photos,
            5,
            job="randaugment",
            batch_size=64,
        ),
        _row("simclr", "SimCLR", "augmented", photos, 5, job="simclr", batch_size=64),
        _row("ssd", "SSD", "ssd", data.packed_coco, 5, batch_size=32),
        _row("speech", "RNN-T features of short clips", "rnnt", clips, 5, batch_size=32),
        _row("speech-folder", "the same from a folder", "rnnt", data.recordings, 5, batch_size=32),
    ]
