"""The host's share of decoding on CUDA, which the stand-in for CUDA shows without a GPU."""

from typing import Any

from ..data import Data
from ..rows import Contender, Metric, Row
from ..trials import SIDE


def rows(data: Data) -> list[Row]:
    def contender(label: str, trial: str, recode: bool = False) -> Contender:
        pack = data.packed(data.originals, recode=recode)
        return Contender(
            label, trial, source=pack, job="train", batch_size=256, threads=1, batches=20
        )

    idle = contender("decoding on the GPU", "fastio_standin.images")
    recoded = contender("decoding a recoded pack on the GPU", "fastio_standin.images", recode=True)
    release = contender("the release on the host", "fastio_release.images")
    time: dict[str, Any] = {"metric": Metric.CPU_TIME, "times_faster": 5, "run": "idle launches"}
    sent: dict[str, Any] = {"metric": Metric.BYTES_SENT, "at_most": 75, "most_rounds": 2}
    return [
        Row(
            name="host-cpu",
            title="The host's work for a random resized crop and flip, with idle launches",
            subject=idle,
            against=[release],
            beside=[contender("decoding on the host", "fastio.images")],
            **time,
        ),
        Row(
            name="host-cpu-recoded",
            title="The same from a recoded pack",
            subject=recoded,
            against=[release],
            beside=[contender("decoding a recoded pack on the host", "fastio.images", recode=True)],
            **time,
        ),
        Row(
            name="bytes",
            title=f"What is sent to the GPU, for a crop of {3 * SIDE * SIDE // 1000} KB",
            subject=idle,
            **sent,
        ),
        Row(name="bytes-recoded", title="The same from a recoded pack", subject=recoded, **sent),
    ]
