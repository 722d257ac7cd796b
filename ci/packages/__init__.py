"""Build what users install, install it outside the checkout, and run the main job there."""

from __future__ import annotations

from collections.abc import Sequence

from shell import scratch_folder

from . import channel, source, wheels
from .trial import Trial

PARTS = {
    "render": channel.render,
    "conda": channel.check,
    "pip": source.check,
    "wheel": wheels.check,
}


def check(parts: Sequence[str], python: str, suite: bool, native: bool) -> None:
    with scratch_folder() as scratch:
        trial = Trial(scratch, python, suite, native)
        for part in parts:
            PARTS[part](trial)
