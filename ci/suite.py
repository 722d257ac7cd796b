"""The tests: libfastio's own under ctest, then tests/ under pytest."""

from __future__ import annotations

from collections.abc import Sequence

from environment import Environment
from native import build_folder
from shell import step

# Each worker imports torch and starts threads of its own, so more would gain nothing.
WORKERS = ["--numprocesses=logical", "--maxprocesses=8"]


def run_c_tests(environment: Environment) -> None:
    options = ["--build-config", "Release", "--output-on-failure", "--no-tests=error"]
    with step("C tests"):
        environment.run("ctest", "--test-dir", build_folder(environment), *options)


def run_python_tests(environment: Environment, arguments: Sequence[str] = ()) -> None:
    with step("Python tests"):
        environment.run("python", "-m", "pytest", *WORKERS, *arguments)
