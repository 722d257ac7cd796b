"""Installing the conda packages: for a user, and to try them."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from environment import conda_request, install_conda, named_prefix, require_conda_tool
from shell import ROOT, JobError, run, step
from suite import run_python_tests

from .recipes import CHANNEL, NAMES, build_channel, builder, built_packages
from .trial import Trial

# The testing part of environment.yml. The whole file would bring its own Python and the compilers.
SUITE_NEEDS = (
    "pip pytest pytest-xdist pytest-timeout hypothesis pytorch>=2.8 pytorch-cpu torchvision fsspec "
    "aiohttp psutil python-xxhash lightning kornia tifffile accelerate pyarrow datasets>=4.6 "
    "webdataset pyyaml transformers>=5 timm"
).split()
# These always come as wheels. That of pycocotools serves every Python from 3.12 on.
SUITE_WHEELS = ["pycocotools", "kaldi-native-fbank", "jax"]
# From PyPI, which has free-threaded builds of more than conda-forge has. That includes torch,
# but its wheel would load a second OpenMP beside that of conda's numpy, so its tests skip.
# So do those of the references for speech features, which have no such builds.
FREE_THREADED_NEEDS = (
    "pytest pytest-xdist pytest-timeout hypothesis fsspec aiohttp psutil xxhash pycocotools "
    "tifffile pyarrow datasets>=4.6 webdataset pyyaml"
).split()
PYTHONS = json.loads((ROOT / "ci" / "matrix.json").read_text(encoding="utf-8"))["python"]
NEWEST_PYTHON = [version for version in PYTHONS if not version.endswith("t")][-1]


def python_packages(version: str) -> list[str]:
    """What to ask conda for, to get a Python such as 3.14, or the free-threaded 3.14t."""
    if version.endswith("t"):
        return [f"python={version[:-1]}", "python-freethreading"]
    return [f"python={version}", "python-gil"]


def render(trial: Trial) -> None:
    environment = builder(require_conda_tool("rendering the recipes"))
    with step("Rendering the recipes"):
        environment.run("python", Path(__file__).with_name("render_recipes.py"))


def check(trial: Trial) -> None:
    tool = require_conda_tool("building the conda packages")
    build_channel(tool)
    check_built(tool, trial)


def check_built(tool: str, trial: Trial) -> None:
    wanted, channels = [*python_packages(trial.python), NAMES[-1]], [CHANNEL.as_uri()]
    with step(f"Installing the conda packages on Python {trial.python}"):
        installed = install_conda(tool, trial.scratch / "conda", wanted, channels)
        trial.run_main_job(installed)
    if not trial.suite:
        return
    free_threaded = trial.python.endswith("t")
    with step("Installing what the suite needs"):
        wanted += ["pip"] if free_threaded else SUITE_NEEDS
        installed = install_conda(tool, installed.prefix, wanted, channels)
        wheels = FREE_THREADED_NEEDS if free_threaded else SUITE_WHEELS
        installed.run("python", "-m", "pip", "install", "--only-binary=:all:", *wheels, quiet=True)
    if free_threaded:
        installed.variables["PYTHON_GIL"] = "0"  # Importing pycocotools would turn it on.
    run_python_tests(installed)


def install(name: str, python: str | None) -> None:
    """Build the packages and put them in the environment `name`, which keeps what else it has."""
    tool = require_conda_tool("install")
    if prefix := named_prefix(tool, name):
        refuse_copy_from_pip(prefix)
        # At a terminal, the installer asks before it changes somebody's environment.
        action = ["install"] if sys.stdin.isatty() else ["install", "--yes"]
    else:
        action, python = ["create", "--yes"], python or NEWEST_PYTHON
    build_channel(tool)
    wanted = [*(python_packages(python) if python else []), *built_packages()]
    with step(f"Installing into {name}"), conda_request(wanted, [CHANNEL.as_uri()]) as request:
        run([tool, *action, "--name", name, *request])
        run([tool, "run", "--name", name, "fastio", "doctor"])
    print(f"To use it: {Path(tool).stem} activate {name}")


def refuse_copy_from_pip(prefix: Path) -> None:
    """Its library would stay, and be loaded in place of the conda package's."""
    for folder in ("lib/python*/site-packages", "Lib/site-packages"):
        if any(prefix.glob(f"{folder}/fastio-*.dist-info")):
            raise JobError(f"{prefix} has fastio from pip: run `pip uninstall fastio` there first")
