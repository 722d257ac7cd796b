"""Packs that hold each JPEG's coefficients in place of its Huffman data."""

from ..data import Data, Input
from ..rows import Contender, Metric, Row
from . import CROP, CROP_RUN, ffcv, file_readers, from_pack, release


def rows(data: Data) -> list[Row]:
    def recoded(photos: Input) -> Contender:
        return from_pack("fastio (recoded)", data.packed(photos, recode=True))

    def release_on_its_pack(photos: Input) -> Contender:
        return release(from_pack("", data.packed(photos)), "the release (packed)")

    def size(label: str, photos: Input, recode: bool = True) -> Contender:
        pack = data.packed(photos, recode=recode)
        return Contender(label, "fastio.size", source=pack, files=photos)

    photos, progressive = data.originals, data.progressive
    return [
        Row(
            name="train",
            title=f"{CROP}, a recoded pack",
            metric=Metric.CPU_TIME,
            subject=recoded(photos),
            against=file_readers(photos, job="train"),
            beside=[ffcv(data, photos, job="train")],
            times_faster=7,
            charted=True,
            run=CROP_RUN,
            compared_with_release=False,
        ),
        Row(
            name="release",
            title="The same against the release",
            metric=Metric.CPU_TIME,
            subject=recoded(photos),
            against=[release_on_its_pack(photos)],
            times_faster=1.8,
            run=CROP_RUN,
            compared_with_release=False,
        ),
        Row(
            name="progressive",
            title="The same on progressive JPEGs",
            metric=Metric.CPU_TIME,
            subject=recoded(progressive),
            against=file_readers(progressive, job="train"),
            beside=[release_on_its_pack(progressive)],
            times_faster=12,
            compared_with_release=False,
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
