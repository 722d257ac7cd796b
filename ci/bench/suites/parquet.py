"""Local Parquet files in both of the Hub's layouts, against a folder and `datasets`."""

from functools import partial
from pathlib import Path
from typing import Any

from .. import unseen
from ..data import MANY_PHOTOS, Data
from ..epochs import Later
from ..rows import Contender, Metric, Row
from ..shards import Shards
from . import CROP

# So that `datasets` asks no server about the files that it is given.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}.copy
TITLES = {
    "plain": f"{CROP}, from uncompressed Parquet",
    "snappy": "The same from Parquet in the older layout, with snappy",
}
ROUNDS = 3
WARM_UP = [256, 256]  # The photos in each of the sources that come before the rounds.


def _first_epochs(data: Data, label: str, layout: str) -> Contender:
    """Each round opens a source of its own, so that finding its cells is paid for."""

    def sources() -> list[Path]:
        return [
            unseen.source(data, f"{layout}-{number}", layout, data.originals, count)
            for number, count in enumerate([*WARM_UP, *[MANY_PHOTOS] * ROUNDS])
        ]

    return Contender(label, "fastio_in_place.first_epochs", epochs=1, sources=sources)


def _rows(data: Data, layout: str, first: bool) -> list[Row]:
    shards, suffix = Shards(data), "" if first else "-later"
    when = "first epoch" if first else "later epochs"
    fastio = partial(_first_epochs, data) if first else Later(data).reader
    few, many = partial(shards.folder, layout), partial(shards.folder, layout, MANY_PHOTOS)
    others = [
        Contender("webdataset", "webdataset.images", source=shards.tars),
        Contender(
            "fastio on a `Dataset`",
            "fastio_in_place.dataset_images",
            variables=OFFLINE,
            source=many,
        ),
    ]
    common: dict[str, Any] = {
        "metric": Metric.CPU_TIME,
        "run": "Parquet",
        "most_rounds": ROUNDS,
        "compared_with_release": False,
    }
    return [
        Row(
            name=f"{layout}{suffix}",
            title=f"{TITLES[layout]}; {when}",
            subject=fastio("Parquet", layout),
            against=[fastio("a folder", "folder")],
            percent_dearer=15,
            **common,
        ),
        Row(
            name=f"{layout}-datasets{suffix}",
            title=f"The same beside `datasets`; {when}",
            subject=fastio("fastio", layout),
            against=[
                Contender("datasets", "datasets.images", variables=OFFLINE, source=few),
                Contender("streaming", "datasets.streamed_images", variables=OFFLINE, source=few),
            ],
            beside=others if layout == "plain" and not first else [],
            times_faster=4,
            **common,
        ),
    ]


def rows(data: Data) -> list[Row]:
    return [row for first in (True, False) for each in TITLES for row in _rows(data, each, first)]
