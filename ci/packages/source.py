"""Installing from source with pip."""

from __future__ import annotations

import ctypes.util
import sys
from pathlib import Path

from environment import Environment, create_venv
from shell import ROOT, JobError, run, step

from .sysroot import without_headers
from .trial import Trial
from .wheels import sdist

PIP_INSTALL = ("python", "-m", "pip", "install", "--quiet", "--no-compile")
LAST_COMMIT = f"git+{ROOT.as_uri()}"


def check(trial: Trial) -> None:
    # pip asks for a partial clone, and from a shallow one git 2.39 starts fetches without end.
    if run(["git", "rev-parse", "--is-shallow-repository"], quiet=True).strip() == "true":
        raise JobError("pip cannot install from a shallow clone: run git fetch --unshallow")
    installed = create_venv(trial.scratch / "venv")
    if sys.platform == "linux":
        _install_without_headers(trial, installed)
    else:
        with step("Installing the last commit with pip"):
            installed.run(*PIP_INSTALL, LAST_COMMIT)
            trial.run_main_job(installed)
    _install_sdist(trial, installed)


def _install_without_headers(trial: Trial, installed: Environment) -> None:
    with step("Installing the last commit with pip, with no header but libjpeg's"):
        installed.run(*PIP_INSTALL, LAST_COMMIT, variables=without_headers(trial.scratch / "root"))
        has_libdeflate = ctypes.util.find_library("deflate")
        trial.run_main_job(installed, ["WebP"] if has_libdeflate else ["PNG", "WebP"])


def _install_sdist(trial: Trial, installed: Environment) -> None:
    """With the opposite choice of each optional library, so that both builds of it are tried."""
    sources, unwanted, left_to_pillow = sdist(), ["LIBDEFLATE", "LIBNUMA"], ["PNG"]
    if not Path("/usr/include/webp/decode.h").exists():
        unwanted.append("LIBWEBP")
        left_to_pillow.append("WebP")
    with step(f"Installing the sdist, without {', '.join(unwanted).lower()}"):
        options = ["--force-reinstall", "--no-deps", "--no-cache-dir"]
        options += [f"--config-settings=cmake.define.FASTIO_{name}=OFF" for name in unwanted]
        installed.run(*PIP_INSTALL, *options, sources)
        trial.run_main_job(installed, left_to_pillow)
