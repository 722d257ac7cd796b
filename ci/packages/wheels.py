"""The sdist, and self-contained wheels that are built from it."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from environment import Environment, conda_tool, create_venv
from shell import BUILD, ROOT, JobError, run, step

from .trial import Trial

DIST = ROOT / "dist"
FOLDER = BUILD / "wheel"
BUNDLE = Path(__file__).with_name("bundle.py")
WHEEL_JOB = Path(__file__).with_name("wheel_job.py")
# An active conda environment sets these, for a compiler and libraries that are not the wheel's.
FOREIGN = ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS", "CMAKE_PREFIX_PATH")


@cache
def tools() -> Environment:
    environment = create_venv(FOLDER / "tools")
    listing = Path(__file__).with_name("wheel_tools.txt")
    environment.run("python", "-m", "pip", "install", "--requirement", listing, quiet=True)
    for name in FOREIGN:
        environment.variables.pop(name, None)
    environment.variables.setdefault("MACOSX_DEPLOYMENT_TARGET", "11.0")
    return environment


@cache
def sdist() -> Path:
    """Of the working tree, in dist/."""
    with step("Building the sdist"), tempfile.TemporaryDirectory() as scratch:
        tools().run("python", "-m", "build", "--sdist", "--outdir", scratch, ROOT, quiet=True)
        return _keep(Path(scratch))


def fetch_libraries(subdir: str | None = None) -> Path:
    """For a conda platform, by default this one."""
    folder = FOLDER / (subdir or "native")
    options = ["--subdir", subdir] if subdir else []
    tools().run("python", BUNDLE, "fetch", folder, *options, quiet=True)
    return folder


def build(sources: Path, libraries: Path, settings: Mapping[str, str | Path]) -> Path:
    """A wheel in dist/, from the sdist `sources`. The `settings` are scikit-build-core's."""
    settings = {"cmake.define.FASTIO_BUNDLE": libraries.as_posix(), **settings}
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as scratch:
        bare, bundled = Path(scratch, "bare"), Path(scratch, "bundled")
        options += ["--no-deps", "--no-cache-dir", f"--wheel-dir={bare}"]
        tools().run("python", "-m", "pip", "wheel", *options, sources, quiet=True)
        tools().run("python", BUNDLE, "repair", libraries, *bare.iterdir(), bundled, quiet=True)
        return _keep(bundled)


def _keep(folder: Path) -> Path:
    [file] = folder.iterdir()
    DIST.mkdir(exist_ok=True)
    return Path(shutil.copy(file, DIST))


def build_native() -> Path:
    sources = sdist()
    with step("Building this platform's wheel"):
        return build(sources, fetch_libraries(), {})


def install() -> None:
    """Put this platform's wheel in the Python that is running."""
    if any(Path(sys.prefix).glob("conda-meta/pyfastio-*.json")):
        raise JobError(
            f"{sys.prefix} has fastio's conda packages, whose files the wheel would overwrite: "
            "renew them with `install NAME`, or remove libfastio with conda first"
        )
    print(f"The wheel will go into {sys.prefix}", flush=True)
    wheel = build_native()
    with step(f"Installing {wheel} into {sys.prefix}"):
        # The tools' pip does it, because a venv that uv made has none.
        pip = ["-m", "pip", "--python", sys.executable, "install", str(wheel)]
        tools().run("python", *pip, quiet=True)
        # That has kept any earlier build, which has the same version.
        tools().run("python", *pip, "--force-reinstall", "--no-deps", quiet=True)
        run([sys.executable, "-m", "pyfastio", "doctor"])


def check(trial: Trial) -> None:
    wheel = build_native()
    _try_without_compiler(wheel, trial.scratch)
    if platform.system() == "Linux" and not trial.native:
        if platform.machine() == "x86_64" and _is_debian() and conda_tool():
            search = {"PYTHONPATH": str(ROOT / "ci")}
            tools().run("python", "-m", "packages.windows_wheel", sdist(), variables=search)
        else:
            print("No wheel for Windows was built: that needs x86-64 Debian and a conda installer.")
    print(f"To install the wheel for this machine: pip install {wheel}")


def _is_debian() -> bool:
    return platform.freedesktop_os_release()["ID"] == "debian"


def _try_without_compiler(wheel: Path, scratch: Path) -> None:
    with step(f"Installing {wheel.name}, with no compiler"):
        installed = create_venv(scratch / "wheel-venv")
        installed.variables["PATH"] = installed.variables["PATH"].split(os.pathsep)[0]
        for name in (*FOREIGN, "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"):
            installed.variables.pop(name, None)
        options = ["--only-binary=:all:", "--no-compile"]
        installed.run("python", "-m", "pip", "install", *options, wheel, "dllist", quiet=True)
        installed.run("fastio", "--version")
        installed.run("python", WHEEL_JOB, cwd=scratch)
