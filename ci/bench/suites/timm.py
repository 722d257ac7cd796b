"""timm's full recipe from a packed file, against timm's own loader."""

from ..data import Data
from ..rows import Contender, Metric, Row


def rows(data: Data) -> list[Row]:
    def timm(label: str, prefetcher: bool) -> Contender:
        return Contender(label, "timm.recipe", source=data.originals, prefetcher=prefetcher)

    return [
        Row(
            name="recipe",
            title="timm's recipe: bicubic crop, flip, rand-m9-mstd0.5-inc1, normalise, erase, "
            "MixUp or CutMix, and smoothed labels",
            metric=Metric.CPU_TIME,
            subject=Contender("fastio", "fastio_timm.recipe", source=data.packed(data.originals)),
            against=[timm("timm", False), timm("timm with its prefetcher", True)],
            times_faster=6,
            compared_with_release=False,
        )
    ]
