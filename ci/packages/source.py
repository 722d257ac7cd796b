"""Installing from source with pip."""

from __future__ import annotations

from environment import create_venv
from shell import ROOT, step

from .trial import Trial

OPTIONAL_LIBRARIES = ("LIBDEFLATE", "LIBWEBP")


def check(trial: Trial) -> None:
    with step("Installing the last commit with pip"):
        installed = create_venv(trial.scratch / "venv")
        options = ["--quiet", "--no-compile"]
        installed.run("python", "-m", "pip", "install", *options, f"git+{ROOT.as_uri()}")
        trial.run_main_job(installed)
    with step("Installing it again, without libdeflate and libwebp"):
        options += ["--force-reinstall", "--no-deps", "--no-cache-dir"]
        options += [
            f"--config-settings=cmake.define.FASTIO_{name}=OFF" for name in OPTIONAL_LIBRARIES
        ]
        installed.run("python", "-m", "pip", "install", *options, f"git+{ROOT.as_uri()}")
        trial.run_main_job(installed, decoder="Pillow")
