"""The share of CPU time that holds the GIL, and what the loader takes from a training loop.

That share bounds the cores that one process can use. For tuning, this measures one recipe in a
few seconds, without the release:

    python ci/run.py bench gil/imagenet --alone --rounds 1
"""

from typing import Any

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from ..trials.gil import UNAVAILABLE
from . import release


def _share(name: str, title: str, source: Input, batch_size: int, **arguments: Any) -> Row:
    fastio = Contender(
        "fastio", "fastio.sampled", source=source, batch_size=batch_size, threads=2, **arguments
    )
    # The lowest target takes the most samples to judge.
    at_most, most_rounds = (2, None) if name == "imagenet" else (5, 3)
    return Row(
        name=name,
        title=f"Holding the GIL, in batches of {batch_size}: {title}",
        metric=Metric.GIL_SHARE,
        subject=fastio,
        beside=[release(fastio)],
        at_most=at_most,
        most_rounds=most_rounds,
        compared_with_release=False,
        unavailable=UNAVAILABLE,
    )


def rows(data: Data) -> list[Row]:
    photos, clips = data.packed(data.originals), data.packed(data.recordings)
    loop = Contender("fastio", "fastio.training_loop", source=photos)
    return [
        _share("imagenet", "ImageNet, packed", photos, 64, recipe="images", job="train"),
        _share("imagenet-8", "the same", photos, 8, recipe="images", job="train"),
        _share(
            "randaugment",
            "RandAugment and MixUp",
            photos,
            64,
            recipe="augmented",
            job="randaugment",
        ),
        _share("simclr", "SimCLR", photos, 64, recipe="augmented", job="simclr"),
        _share("ssd", "SSD", data.packed_coco, 32, recipe="ssd"),
        _share("speech", "RNN-T features of short clips, packed", clips, 32, recipe="rnnt"),
        _share(
            "speech-folder",
            "the same from a folder; later epochs",
            data.recordings,
            32,
            recipe="rnnt",
        ),
        Row(
            name="training-loop",
            title="A training loop that runs Python, fed by one thread from a pack",
            metric=Metric.THROUGHPUT,
            subject=loop,
            against=[Contender("no loader", "fastio.training_loop", source=None)],
            beside=[release(loop)],
            compared_with_release=False,
        ),
    ]
