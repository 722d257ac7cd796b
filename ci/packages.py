"""Build what users install, install it outside the checkout, and run the main job there."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo import sample_photos
from environment import Environment, create_venv, install_conda, require_conda_tool
from native import LIBRARY_NAME
from shell import BUILD, ROOT, JobError, step
from suite import run_python_tests

PARTS = ("render", "conda", "pip")
CHANNEL = BUILD / "channel"
RECIPES = ("libfastio", "pyfastio", "fastio-transforms")
OPTIONAL_LIBRARIES = ("LIBDEFLATE", "LIBWEBP")
# The testing part of environment.yml. The whole file would bring its own Python and the compilers.
SUITE_NEEDS = (
    "pytest pytest-xdist pytest-timeout hypothesis pytorch>=2.8 pytorch-cpu torchvision fsspec "
    "aiohttp psutil python-xxhash pycocotools lightning kornia tifffile accelerate pyarrow "
    "datasets>=4.6 webdataset pyyaml"
).split()
NEWEST_PYTHON = json.loads((ROOT / "ci" / "matrix.json").read_text(encoding="utf-8"))["python"][-1]


def check(development: Environment, parts: Sequence[str], python: str, suite: bool) -> None:
    photos = sample_photos(development)
    with tempfile.TemporaryDirectory(prefix="fastio-") as name:
        scratch = Path(name).resolve()
        if "render" in parts:
            require_conda_tool("rendering the recipes")
            with step("Rendering the recipes"):
                development.run("python", "ci/render_recipes.py")
        if "conda" in parts:
            tool = require_conda_tool("building the conda packages")
            with step(f"Building the conda packages into {CHANNEL}"):
                _build_channel(development, scratch)
            with step(f"Installing the conda packages on Python {python}"):
                wanted, channels = [f"python={python}", RECIPES[-1]], [CHANNEL.as_uri()]
                installed = install_conda(tool, scratch / "conda", wanted, channels)
                _run_main_job(installed, photos, scratch)
            if suite:
                wanted += SUITE_NEEDS
                run_python_tests(install_conda(tool, installed.prefix, wanted, channels))
        if "pip" in parts:
            with step("Installing the last commit with pip"):
                installed = create_venv(scratch / "venv")
                options = ["--quiet", "--no-compile"]
                installed.run("python", "-m", "pip", "install", *options, f"git+{ROOT.as_uri()}")
                _run_main_job(installed, photos, scratch)
            with step("Installing it again, without libdeflate and libwebp"):
                options += ["--force-reinstall", "--no-deps", "--no-cache-dir"]
                options += [
                    f"--config-settings=cmake.define.FASTIO_{name}=OFF"
                    for name in OPTIONAL_LIBRARIES
                ]
                installed.run("python", "-m", "pip", "install", *options, f"git+{ROOT.as_uri()}")
                _run_main_job(installed, photos, scratch, decoder="Pillow")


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


def _run_main_job(installed: Environment, photos: Path, scratch: Path, decoder: str = "C") -> None:
    packed = scratch / f"{installed.prefix.name}-{decoder}.fio"
    installed.run("fastio", "pack", photos, packed, cwd=scratch)
    installed.run("python", ROOT / "ci" / "main_job.py", photos, packed, decoder, cwd=scratch)
