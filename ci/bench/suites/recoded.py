"""Packs that hold each JPEG's coefficients in place of its Huffman data."""

from typing import Any

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from . import CROP, CROP_RUN, against_the_release, ffcv, file_readers, from_pack, release


def rows(data: Data) -> list[Row]:
    def recoded(photos: Input) -> Contender:
        return from_pack("fastio (recoded)", data.packed(photos, recode=True))

    def old(photos: Input) -> Contender:
        return release(from_pack("", data.packed(photos)), "the release (packed)")

    def against_peers(name: str, title: str, photos: Input, **more: Any) -> Row:
        peers = file_readers(photos, job="train")
        more |= {"metric": Metric.CPU_TIME, "compared_with_release": False}
        return Row(name=name, title=title, subject=recoded(photos), against=peers, **more)

    def size(label: str, photos: Input, recode: bool = True) -> Contender:
        pack = data.packed(photos, recode=recode)
        return Contender(label, "fastio.size", source=pack, files=photos)

    photos, progressive = data.originals, data.progressive
    shown: dict[str, Any] = {"beside": [ffcv(data, photos, job="train")], "charted": True}
    return [
        against_peers(
            "train", f"{CROP}, a recoded pack", photos, times_faster=7, run=CROP_RUN, **shown
        ),
        against_the_release(recoded(photos), old(photos), 1.8),
        against_peers(
            "progressive",
            "The same on progressive JPEGs",
            progressive,
            times_faster=12,
            beside=[old(progressive)],
        ),
        Row(
            name="size",
            title="The size of a recoded pack",
            metric=Metric.SIZE,
            subject=size("recoded", photos),
            beside=[size("progressive, recoded", progressive), size("not recoded", photos, False)],
            at_most=1.3,
            most_rounds=1,
            compared_with_release=False,
        ),
    ]
