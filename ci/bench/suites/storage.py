"""The training recipe on slow storage, and with each of the loader's ways of reading."""

from typing import Any

from .. import waiting
from ..data import Data, Input
from ..rows import Contender, Metric, Row

# The release reads a slow folder at a few hundred photos a second, so its epochs are cut short.
RELEASE_BATCHES = 6


def rows(data: Data) -> list[Row]:
    def slow(label: str, trial: str, source: Input, **options: Any) -> Contender:
        return Contender(
            label,
            trial,
            variables=lambda: waiting.variables(source()),
            source=source,
            job="train",
            threads=2,
            **options,
        )

    folder = data.many_photos
    return [
        Row(
            name="slow-folder",
            title=f"The training recipe, two threads, from a folder whose every open and read "
            f"waits {waiting.WAIT_MS} ms",
            metric=Metric.THROUGHPUT,
            subject=slow("waiting", "fastio.waiting_images", folder),
            against=[Contender("local", "fastio.images", source=folder, job="train", threads=2)],
            beside=[
                slow(
                    "the release, waiting",
                    "fastio_release.waiting_images",
                    folder,
                    batches=RELEASE_BATCHES,
                )
            ],
            times_faster=0.8,
            most_rounds=3,
            unavailable=waiting.UNAVAILABLE,
        ),
    ]
