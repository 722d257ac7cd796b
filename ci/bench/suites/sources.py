"""The same photos from tar shards and from a manifest, against their folder."""

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from ..shards import Shards


def rows(data: Data) -> list[Row]:
    def fastio(label: str, source: Input, field: str = "image") -> Contender:
        return Contender(label, "fastio.images", source=source, job="train", field=field)

    return [
        Row(
            name="tar",
            title="Random resized crop to 224 and flip, from WebDataset shards",
            metric=Metric.CPU_TIME,
            subject=fastio("tar shards", Shards(data).tars, field="jpg"),
            against=[fastio("a folder", data.originals)],
            percent_dearer=10,
        ),
        Row(
            name="manifest",
            title="The same, from a CSV manifest",
            metric=Metric.CPU_TIME,
            subject=fastio("a manifest", data.manifest),
            against=[fastio("a folder", data.originals)],
        ),
    ]
