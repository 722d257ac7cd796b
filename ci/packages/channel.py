"""The conda packages."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from environment import Environment, install_conda, require_conda_tool
from native import LIBRARY_NAME
from shell import BUILD, ROOT, JobError, step
from suite import run_python_tests

from .trial import Trial

CHANNEL = BUILD / "channel"
RECIPES = ("libfastio", "pyfastio", "fastio-transforms")
# The testing part of environment.yml. The whole file would bring its own Python and the compilers.
SUITE_NEEDS = (
    "pytest pytest-xdist pytest-timeout hypothesis pytorch>=2.8 pytorch-cpu torchvision fsspec "
    "aiohttp psutil python-xxhash pycocotools lightning kornia tifffile accelerate pyarrow "
    "datasets>=4.6 webdataset pyyaml"
).split()
NEWEST_PYTHON = json.loads((ROOT / "ci" / "matrix.json").read_text(encoding="utf-8"))["python"][-1]


def render(trial: Trial) -> None:
    require_conda_tool("rendering the recipes")
    with step("Rendering the recipes"):
        trial.development.run("python", Path(__file__).with_name("render_recipes.py"))


def check(trial: Trial) -> None:
    tool = require_conda_tool("building the conda packages")
    with step(f"Building the conda packages into {CHANNEL}"):
        _build_channel(trial.development, trial.scratch)
    with step(f"Installing the conda packages on Python {trial.python}"):
        wanted, channels = [f"python={trial.python}", RECIPES[-1]], [CHANNEL.as_uri()]
        installed = install_conda(tool, trial.scratch / "conda", wanted, channels)
        trial.run_main_job(installed)
    if trial.suite:
        run_python_tests(install_conda(tool, installed.prefix, wanted + SUITE_NEEDS, channels))


def _copy_sources(copy: Path) -> Path:
    """Without what is built in the tree, which a test run beside this may be changing."""
    built = shutil.ignore_patterns("__pycache__", "_ffi.py", LIBRARY_NAME)
    for name in ("recipes", "libfastio", "pyfastio", "transforms"):
        shutil.copytree(ROOT / name, copy / name, ignore=built)
    for name in ("LICENSE", "THIRD_PARTY_NOTICES.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def _build_channel(development: Environment, scratch: Path) -> None:
    recipes = _copy_sources(scratch / "sources") / "recipes"
    shutil.rmtree(CHANNEL, ignore_errors=True)
    CHANNEL.mkdir(parents=True)
    log = development.run(
        "conda-build",
        *(recipes / name for name in RECIPES),
        *("--variant-config-files", recipes / "conda_build_config.yaml"),
        *("--override-channels", "--channel", "conda-forge"),
        *("--output-folder", CHANNEL, "--croot", scratch / "build"),
        *("--no-anaconda-upload", "--zstd-compression-level", "3"),
        quiet=True,
    )
    for name in RECIPES:
        if not re.search(rf"TEST END: .*{name}-\d", log):
            raise JobError(f"{log}\nconda-build did not test {name}")
        print(f"{name} was built and passed its recipe's test", flush=True)
