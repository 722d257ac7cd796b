"""The host's share of decoding on CUDA, which the stand-in for CUDA shows without a GPU."""

from ..data import Data
from ..rows import Contender, Metric, Row
from ..trials import SIDE


def rows(data: Data) -> list[Row]:
    def contender(label: str, trial: str) -> Contender:
        pack = data.packed(data.originals)
        return Contender(
            label, trial, source=pack, job="train", batch_size=256, threads=1, batches=20
        )

    idle = contender("decoding on the GPU", "fastio_standin.images")
    return [
        Row(
            name="host-cpu",
            title="The host's work for a random resized crop and flip, with idle launches",
            metric=Metric.CPU_TIME,
            subject=idle,
            against=[contender("the release on the host", "fastio_release.images")],
            beside=[contender("decoding on the host", "fastio.images")],
            times_faster=5,
        ),
        Row(
            name="bytes",
            title=f"What is sent to the GPU, for a crop of {3 * SIDE * SIDE // 1000} KB",
            metric=Metric.BYTES_SENT,
            subject=idle,
            at_most=75,
            most_rounds=2,
        ),
    ]
