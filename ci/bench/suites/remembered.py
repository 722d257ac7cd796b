"""Remembered checkpoints: a first epoch against the release, and later ones against a pack."""

from ..data import Data
from ..epochs import First, Later
from ..rows import Metric, Row
from . import CROP, CROP_RUN, file_readers, from_pack, release


def _rows(data: Data, name: str, layout: str, place: str) -> list[Row]:
    first, later = First(data), Later(data)
    unseen, seen = (epochs.reader("fastio", layout) for epochs in (first, later))
    peers, title = file_readers(data.originals, job="train"), f"{CROP}, from {place}"
    against_release = Row(
        name=name,
        title=title,
        metric=Metric.CPU_TIME,
        subject=unseen,
        against=[release(unseen)],
        beside=peers,
        times_faster=1.3,
        run=CROP_RUN,
        compared_with_release=False,
    )
    against_pack = Row(
        name=name,
        title=title,
        metric=Metric.CPU_TIME,
        subject=seen,
        against=[from_pack("packed", data.packed(data.originals))],
        beside=[release(seen), *peers],
        percent_dearer=15,
        run=CROP_RUN,
        compared_with_release=False,
    )
    return [first.named(against_release), later.named(against_pack)]


def rows(data: Data) -> list[Row]:
    return [*_rows(data, "folder", "folder", "a folder"), *_rows(data, "tar", "tars", "tar shards")]
