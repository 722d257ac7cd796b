"""What every way of installing is tried with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from environment import Environment

MAIN_JOB = Path(__file__).with_name("main_job.py")
DRAW_PHOTOS = Path(__file__).with_name("draw_photos.py")


@dataclass
class Trial:
    scratch: Path  # It lies outside the checkout.
    python: str  # The version to install the conda packages for.
    suite: bool  # Whether to run the whole suite on them.
    native: bool  # Whether to build no wheel but this platform's.

    def run_main_job(self, installed: Environment, left_to_pillow: Sequence[str] = ()) -> None:
        photos, packed = self.scratch / "photos", self.scratch / f"{installed.prefix.name}.fio"
        installed.run("python", DRAW_PHOTOS, photos, quiet=True)
        installed.run("fastio", "pack", photos, packed, "--overwrite", cwd=self.scratch)
        installed.run("python", MAIN_JOB, photos, packed, *left_to_pillow, cwd=self.scratch)
