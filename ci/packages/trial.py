"""What every way of installing is tried with."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from environment import Environment

MAIN_JOB = Path(__file__).with_name("main_job.py")


@dataclass
class Trial:
    development: Environment
    scratch: Path  # It lies outside the checkout.
    photos: Path
    python: str  # The version to install the conda packages for.
    suite: bool  # Whether to run the whole suite on them.

    def run_main_job(self, installed: Environment, decoder: str = "C") -> None:
        packed = self.scratch / f"{installed.prefix.name}-{decoder}.fio"
        installed.run("fastio", "pack", self.photos, packed, cwd=self.scratch)
        installed.run("python", MAIN_JOB, self.photos, packed, decoder, cwd=self.scratch)
