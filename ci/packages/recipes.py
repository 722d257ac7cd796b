"""Building the recipes into a local channel, with conda-build."""

from __future__ import annotations

import os
import re
import shutil
import time
from pathlib import Path

from environment import Environment, tool_environment
from native import LIBRARY_NAME
from shell import BUILD, ROOT, WINDOWS, JobError, scratch_folder, step

CHANNEL = BUILD / "channel"
NAMES = ("libfastio", "pyfastio", "fastio-transforms")
# Pinned, because each release of conda removes something that an older conda-build calls.
BUILDER = ["python=3.12", "conda=26.7", "conda-build=26.3"]


def builder(tool: str) -> Environment:
    """conda-build's own environment, which must have no compiler.

    On Windows a recipe's compiler runs vcvars, which fails once PATH has 8,191 characters. So that
    must not have run before, and PATH keeps only the folders that a build needs.
    """
    environment = tool_environment(tool, "conda-build", BUILDER)
    if WINDOWS:
        environment.keep_on_path(environment.prefix, Path(os.environ["SYSTEMROOT"]))
    return environment


def build_channel(tool: str) -> None:
    environment = builder(tool)
    with step(f"Building the conda packages into {CHANNEL}"), scratch_folder() as scratch:
        for folder in (ROOT, scratch):
            if WINDOWS and " " in str(folder):  # Its batch files do not quote these paths.
                raise JobError(f"conda-build cannot work in {folder}, which has a space in it")
        recipes = _copy_sources(scratch / "sources") / "recipes"
        shutil.rmtree(CHANNEL, ignore_errors=True)
        CHANNEL.mkdir(parents=True)
        log = environment.run(
            "conda-build",
            *(recipes / name for name in NAMES),
            *("--variant-config-files", recipes / "conda_build_config.yaml"),
            *("--override-channels", "--channel", "conda-forge"),
            *("--output-folder", CHANNEL, "--croot", scratch / "build"),
            *("--no-anaconda-upload", "--zstd-compression-level", "3"),
            # An installer would take a build of the same name for the one that it already has.
            variables={"FASTIO_BUILD_NUMBER": str(int(time.time()))},
            quiet=True,
        )
        for name in NAMES:
            if not re.search(rf"TEST END: .*{name}-\d", log):
                raise JobError(f"{log}\nconda-build did not test {name}")
            print(f"{name} was built and passed its recipe's test", flush=True)


def built_packages() -> list[str]:
    """Each package of the channel, as name=version=build."""
    return sorted("=".join(file.stem.rsplit("-", 2)) for file in CHANNEL.glob("*/*.conda"))


def _copy_sources(copy: Path) -> Path:
    """Without what is built in the tree, which a test run beside this may be changing."""
    built = shutil.ignore_patterns("__pycache__", "_ffi.py", LIBRARY_NAME)
    for name in ("recipes", "libfastio", "pyfastio", "transforms"):
        shutil.copytree(ROOT / name, copy / name, ignore=built)
    for name in ("LICENSE", "THIRD_PARTY_NOTICES.md"):
        shutil.copy(ROOT / name, copy)
    return copy
