"""The suite on the oldest Python, with every dependency and every extra at its lower bound."""

from __future__ import annotations

import json
from collections.abc import Sequence

from environment import Environment, install_editable, require_conda_tool, tool_environment
from shell import ROOT, JobError, step
from suite import run_python_tests

# The names on conda-forge of those that come from there, since PyPI's torch brings all of CUDA.
FROM_CONDA = {"torch": "pytorch-cpu", "torchvision": "torchvision"}
TEST_TOOLS = "hatchling editables pytest pytest-xdist pytest-timeout hypothesis psutil xxhash"
SERVERS = ["seaweedfs", "nginx"]


def lower_bounds() -> dict[str, str]:
    import tomllib  # Late: an older Python may run the other jobs.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = {}
    for requirement in (each for group in groups for each in group):
        name, _, bounds[name] = requirement.partition(">=")
        if not bounds[name]:
            raise JobError(f"{requirement} has no lower bound in pyproject.toml")
    return bounds


def oldest_environment() -> Environment:
    python = json.loads((ROOT / "ci" / "matrix.json").read_text(encoding="utf-8"))["python"][0]
    bounds = lower_bounds()
    # To conda, as to pip, ==2.3 means 2.3.0 and no later patch.
    torch = [f"{there}=={bounds.pop(name)}" for name, there in FROM_CONDA.items()]
    wanted = [f"python={python}", "pip", *torch, *SERVERS]
    environment = tool_environment(require_conda_tool("oldest"), "oldest", wanted)
    with step("Installing the lower bounds"):
        pins = [f"{name}=={version}" for name, version in bounds.items()]
        environment.run("python", "-m", "pip", "install", *pins, *TEST_TOOLS.split(), quiet=True)
        install_editable(environment)
    return environment


def check(arguments: Sequence[str]) -> None:
    run_python_tests(oldest_environment(), arguments)
