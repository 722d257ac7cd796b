"""Local Parquet files in both of the Hub's layouts, against a folder and `datasets`."""

from functools import partial

from ..data import MANY_PHOTOS, Data
from ..rows import Contender, Metric, Row
from ..shards import Shards

# So that `datasets` asks no server about the files that it is given.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}.copy
TITLES = {
    "plain": "Random resized crop to 224 and flip, a first epoch from uncompressed Parquet",
    "snappy": "The same from Parquet in the older layout, with snappy",
}


def _rows(data: Data, shards: Shards, layout: str) -> list[Row]:
    trial, few = "fastio_in_place.images", partial(shards.folder, layout)
    many = partial(shards.folder, layout, MANY_PHOTOS)
    others = [
        Contender("webdataset", "webdataset.images", source=shards.tars),
        Contender(
            "fastio on a `Dataset`",
            "fastio_in_place.dataset_images",
            variables=OFFLINE,
            source=many,
        ),
    ]
    return [
        Row(
            name=layout,
            title=TITLES[layout],
            metric=Metric.CPU_TIME,
            subject=Contender("Parquet", trial, source=many),
            against=[Contender("a folder", trial, source=data.many_photos)],
            percent_dearer=15,
        ),
        Row(
            name=f"{layout}-datasets",
            title="The same beside `datasets`",
            metric=Metric.CPU_TIME,
            subject=Contender("fastio", trial, source=many),
            against=[
                Contender("datasets", "datasets.images", variables=OFFLINE, source=few),
                Contender("streaming", "datasets.streamed_images", variables=OFFLINE, source=few),
            ],
            beside=others if layout == "plain" else [],
            times_faster=4,
        ),
    ]


def rows(data: Data) -> list[Row]:
    shards = Shards(data)
    return [row for layout in TITLES for row in _rows(data, shards, layout)]
