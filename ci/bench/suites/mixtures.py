"""The same photos from one pack, and from a mixture of many."""

from functools import partial
from pathlib import Path

from ..data import Data
from ..rows import Contender, Metric, Row
from . import CROP, from_pack


def _dealt(data: Data, count: int) -> Path:
    """A folder of packs, among which the photos are dealt in turn."""
    import pyfastio as fio

    if not (folder := data.scratch / f"dealt-{count}").exists():
        folder.mkdir()
        with fio.open(data.many_photos()) as photos:
            for number in range(count):
                hand = fio.Subset(photos, range(number, len(photos), count))
                fio.pack(hand, folder / f"{number:03}.fio")
    return folder


def rows(data: Data) -> list[Row]:
    one = from_pack("one pack", data.packed(data.many_photos))

    def mixture(count: int, title: str, percent_dearer: float) -> Row:
        packs = partial(_dealt, data, count)
        return Row(
            name=f"{count}-packs",
            title=title,
            metric=Metric.CPU_TIME,
            subject=Contender(f"{count} packs", "fastio_mixtures.images", source=packs),
            against=[one],
            percent_dearer=percent_dearer,
            run="mixtures of packs",
            compared_with_release=False,
        )

    return [
        mixture(8, f"{CROP}, a mixture of 8 packs", 10),
        mixture(200, "The same from 200 packs", 25),
    ]
