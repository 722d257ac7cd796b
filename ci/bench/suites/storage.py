"""The training recipe on slow storage, and with each of the loader's ways of reading."""

from typing import Any

from .. import waiting
from ..data import Data, Input
from ..epochs import REMEMBER_NOTHING, named
from ..rows import Contender, Metric, Row
from ..shards import Shards

RECIPE: dict[str, Any] = {"job": "train", "threads": 2}
READ_AHEAD_MIB = 32  # This is less than the photos take, so the reading never rests for an epoch.
# The release reads a slow folder at a few hundred photos a second, so its epochs are cut short.
RELEASE_BATCHES = 6


def _slow_folder(folder: Input, first: bool) -> Row:
    remembering = REMEMBER_NOTHING if first else dict

    def slow(label: str, library: str, **options: Any) -> Contender:
        return Contender(
            label,
            f"{library}.waiting_images",
            variables=lambda: waiting.variables(folder()) | remembering(),
            source=folder,
            **RECIPE,
            **options,
        )

    local = Contender(
        "a local folder", "fastio.images", variables=remembering, source=folder, **RECIPE
    )
    return Row(
        name="slow-folder",
        title="The training recipe, two threads, from a folder whose every open and read "
        f"waits {waiting.WAIT_MS} ms",
        metric=Metric.THROUGHPUT,
        subject=slow("waiting", "fastio"),
        against=[local],
        beside=[slow("the release waiting", "fastio_release", batches=RELEASE_BATCHES)],
        times_faster=0.8,
        most_rounds=3,
        compared_with_release=False,
        unavailable=waiting.UNAVAILABLE,
    )


def _options(name: str, place: str, **source: Any) -> list[Row]:
    def row(suffix: str, shown: str, first: bool, **option: Any) -> Row:
        arguments = {"variables": REMEMBER_NOTHING if first else dict, **source, **RECIPE}
        plain = Row(
            name=f"{name}-{suffix}",
            title=f"The training recipe, two threads, from {place} with {shown}",
            metric=Metric.THROUGHPUT,
            subject=Contender("with it", "fastio.images", **arguments, **option),
            against=[Contender("without", "fastio.images", **arguments)],
            # The release reads ahead in packed files only.
            compared_with_release="read_ahead" not in option,
        )
        return named(plain, first)

    ahead = f"a `read_ahead` of {READ_AHEAD_MIB} MiB"
    return [
        *(
            row("read-ahead", ahead, each, read_ahead=READ_AHEAD_MIB << 20)
            for each in (True, False)
        ),
        row("cached", '`cache="memory"`', False, cache="memory"),
    ]


def rows(data: Data) -> list[Row]:
    return [
        *(named(_slow_folder(data.many_photos, first), first) for first in (True, False)),
        *_options("folder", "a local folder", source=data.originals),
        *_options("tar", "local tar shards", source=Shards(data).tars, field="jpg"),
    ]
