"""The photos as PNG and WebP files."""

import dataclasses

from ..data import Data, Input
from ..epochs import ROUNDS, First, Later
from ..rows import Contender, Metric, Row
from . import CROP, file_readers, from_pack, release


def _rows(data: Data, format: str, photos: Input, times_faster: float) -> list[Row]:
    first, later = First(data, photos, stretch=2), Later(data, photos)
    pillow = Contender("torchvision on Pillow", "torchvision.pillow_images", source=photos)

    def row(name: str, place: str, subject: Contender) -> Row:
        return Row(
            name=name,
            title=f"{CROP}, {format} photos {place}",
            metric=Metric.CPU_TIME,
            subject=subject,
            against=[*file_readers(photos, job="train"), pillow],
            beside=[release(later.reader(""), "the release (folder)")],
            times_faster=times_faster,
            compared_with_release=False,
        )

    name = format.lower()
    three = [
        first.named(row(name, "in a folder", first.reader("fastio"))),
        later.named(row(name, "in a folder", later.reader("fastio"))),
        row(f"{name}-packed", "in a pack", from_pack("fastio", data.packed(photos))),
    ]
    return [dataclasses.replace(each, run=format, most_rounds=ROUNDS) for each in three]


def rows(data: Data) -> list[Row]:
    return [*_rows(data, "PNG", data.png, 2.2), *_rows(data, "WebP", data.webp, 1.3)]
