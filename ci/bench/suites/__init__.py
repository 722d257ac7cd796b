"""Each module here is a suite: its `rows(data)` gives the rows to measure."""

from typing import Any

from ..data import Data, Input
from ..rows import Contender, Metric, Row

CROP = "Random resized crop to 224 and flip"
# The rows that time one recipe on the original photos share a run, and so their peers' rounds.
CROP_RUN, CENTRE_RUN = "the random crop", "the centre crop"


def file_readers(folder: Input, **arguments: Any) -> list[Contender]:
    """The peers that read a folder's own files."""
    return [
        Contender("torchvision", "torchvision.images", source=folder, **arguments),
        Contender("DALI", "dali.images", source=folder, **arguments),
    ]


def against_the_release(subject: Contender, rival: Contender, times_faster: float) -> Row:
    """Follows the row that has `subject` against the peers."""
    return Row(
        name="release",
        title="The same against the release",
        metric=Metric.CPU_TIME,
        subject=subject,
        against=[rival],
        times_faster=times_faster,
        run=CROP_RUN,
        compared_with_release=False,
    )


def from_pack(label: str, pack: Input, job: str = "train", **arguments: Any) -> Contender:
    return Contender(label, "fastio.images", source=pack, job=job, **arguments)


def release(ours: Contender, label: str = "the release") -> Contender:
    return ours.run_by(label, "fastio_release")


def ffcv(data: Data, folder: Input, label: str = "FFCV (re-encoded)", **more: Any) -> Contender:
    return Contender(label, "ffcv.images", source=folder, beton=data.beton(folder), **more)
