"""Fetching another platform's packages, and building libfastio against them."""

import os
import shutil
import sys
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from environment import require_conda_tool
from lock import locked
from shell import ROOT

from .job import CACHE, Job

SOURCES = [ROOT / "pyfastio" / "src", ROOT / "transforms" / "src"]
LIBRARIES = ["libjpeg-turbo", "libdeflate", "libwebp-base"]
# What the solver cannot find out from the machine that it runs on.
SYSTEMS = {
    "win-64": {"CONDA_OVERRIDE_WIN": "10"},
    "osx-arm64": {"CONDA_OVERRIDE_OSX": "13.0"},
    "linux-aarch64": {"CONDA_OVERRIDE_GLIBC": "2.36"},
}


def cached(folder: Path, contents: object, fill: Callable[[], object]) -> None:
    """Fill `folder`, unless it was filled to the end with the same contents before."""
    record = folder.with_name(folder.name + ".txt")
    with locked(folder.with_name(folder.name + ".lock")):  # Other jobs may want it too.
        if folder.is_dir() and record.exists() and record.read_text() == repr(contents):
            return
        record.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        fill()
        record.write_text(repr(contents))


def conda_packages(job: Job, prefix: Path, platform: str, packages: Sequence[str]) -> None:
    def create() -> None:
        job.say(f"downloading {' '.join(packages)} for {platform}")
        tool = require_conda_tool("cross")
        options = ["--yes", "--platform", platform, "--override-channels", "-c", "conda-forge"]
        # A cache of its own, since another job may be installing.
        variables = {**SYSTEMS[platform], "CONDA_PKGS_DIRS": str(CACHE / "conda")}
        with locked(CACHE / "conda.lock"):
            job.run(tool, "create", "--prefix", prefix, *options, *packages, variables=variables)

    cached(prefix, (platform, packages), create)


def wheels(job: Job, folder: Path, packages: Sequence[str], platform: str, python: str) -> None:
    """With uv, because pip takes dependencies for this machine: CUDA for Windows' torch."""

    def install() -> None:
        job.say(f"downloading {' '.join(packages)}")
        command = [_uv(job), "pip", "install", "--python", sys.executable, "--no-cache"]
        target = ["--python-platform", platform, "--python-version", python]
        job.run(*command, *target, "--only-binary=:all:", "--target", folder, *packages)

    cached(folder, (packages, platform, python), install)


def program(job: Job, folder: Path, package: str) -> None:
    """Fetch a tool for this machine that comes as a wheel."""
    pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile"]
    cached(folder, package, lambda: job.run(*pip, "--target", folder, package))


def _uv(job: Job) -> str:
    program(job, CACHE / "uv", "uv")
    return str(CACHE / "uv" / "bin" / "uv")


def requirements(*groups: str) -> list[str]:
    """What pyproject.toml asks for, to run and for these dependency groups."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    extra = [package for group in groups for package in settings["dependency-groups"][group]]
    return [*settings["project"]["dependencies"], *extra]


def build(job: Job, libraries: Path, **settings: str | Path) -> Path:
    """Build libfastio and its tests with warnings as errors, and return the build folder."""
    folder = job.folder / "build"
    shutil.rmtree(folder, ignore_errors=True)  # the cache may serve several checkouts
    # Only the header is needed, and the host's other headers must stay out of sight.
    (folder / "xxhash").mkdir(parents=True)
    shutil.copy(Path(sys.prefix, "include", "xxhash.h"), folder / "xxhash")
    settings = {
        "FASTIO_TESTS": "ON",
        "FASTIO_WERROR": "ON",
        "XXHASH_INCLUDE_DIR": folder / "xxhash",
        "CMAKE_PREFIX_PATH": libraries,
        "CMAKE_FIND_ROOT_PATH": libraries,
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CMAKE_INSTALL_PREFIX": libraries,
        "CMAKE_INSTALL_LIBDIR": "lib",
        **settings,
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    job.run("cmake", "-S", ROOT / "libfastio", "-B", folder, "-G", "Ninja", *definitions)
    job.run("cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1))
    return folder


def run_c_tests(job: Job, folder: Path, variables: dict[str, str]) -> None:
    options = ["--output-on-failure", "--no-tests=error", "--timeout", "300"]
    output = job.run("ctest", "--test-dir", folder, *options, variables=variables)
    job.say("C: " + next(line for line in output.splitlines() if "tests passed" in line))


def windows_path(path: Path) -> str:
    """As a program under Wine sees it."""
    return "Z:" + str(path).replace("/", "\\")


def summary(pytest_output: str) -> str:
    """The reasons for skips, and the counts."""
    lines = pytest_output.strip().splitlines()
    counts = next(line for line in reversed(lines) if " passed" in line)
    return "\n".join([*(line for line in lines if line.startswith("SKIPPED")), counts.strip("= ")])
