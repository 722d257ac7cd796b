"""Training batches on a real CUDA GPU, from four of the host's cores."""

from typing import Any

from ..data import Data
from ..rows import Contender, Metric, Row


def rows(data: Data) -> list[Row]:
    shared: dict[str, Any] = {"batch_size": 256, "cores": 4}

    def fastio(label: str, recode: bool = False, **arguments: Any) -> Contender:
        pack = data.packed(data.originals, recode=recode)
        return Contender(label, "fastio_cuda.images", source=pack, **shared, **arguments)

    # The slower a contender, the fewer batches its epoch needs to last half a second.
    on_gpu = fastio("fastio", decode_on_gpu=True, batches=120)
    recoded = fastio("fastio (recoded)", recode=True, decode_on_gpu=True, batches=120)
    on_host = fastio("fastio decoding on the host", decode_on_gpu=False, batches=30)
    torchvision = Contender(
        "torchvision", "torchvision_cuda.images", source=data.originals, batches=20, **shared
    )
    return [
        Row(
            name="throughput",
            title="Random resized crop to 224, flip and normalise, from four cores",
            metric=Metric.THROUGHPUT,
            subject=on_gpu,
            beside=[recoded, on_host],
            at_least=50_000,
        ),
        Row(
            name="host-cpu",
            title="The same, in the host's CPU time",
            metric=Metric.CPU_TIME,
            subject=on_gpu,
            against=[on_host],
        ),
        Row(
            name="torchvision",
            title="The same beside torchvision, decoding on the GPU",
            metric=Metric.THROUGHPUT,
            subject=on_gpu,
            against=[torchvision],
            times_faster=5,
        ),
    ]
