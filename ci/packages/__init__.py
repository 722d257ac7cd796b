"""Build what users install, install it outside the checkout, and run the main job there."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo import sample_photos
from environment import Environment

from . import channel, source
from .trial import Trial

PARTS = {"render": channel.render, "conda": channel.check, "pip": source.check}


def check(development: Environment, parts: Sequence[str], python: str, suite: bool) -> None:
    photos = sample_photos(development)
    with tempfile.TemporaryDirectory(prefix="fastio-") as name:
        trial = Trial(development, Path(name).resolve(), photos, python, suite)
        for part in parts:
            PARTS[part](trial)
