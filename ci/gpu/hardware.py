"""Run all the CUDA tests on a real GPU, and then the benchmark's rows that need one."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from shell import BUILD, JobError, run, step

from . import CUDA_TESTS

# Each worker has a CUDA context, which takes about half a gigabyte of the GPU's memory.
MOST_WORKERS = 12
# It has a process of its own, so that this one holds no context while the benchmark runs.
PROBE = """
import sys, torch
if not torch.cuda.is_available():
    sys.exit(f"torch {torch.__version__} finds no CUDA GPU")
import pyfastio
from cuda.bindings import nvrtc
print(torch.cuda.get_device_name(), end="; ")
print(f"Python {sys.version.split()[0]}, torch {torch.__version__}", end=", ")
print("NVRTC", ".".join(map(str, nvrtc.nvrtcVersion()[1:])))
"""


def parse(words: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="gpu", description=__doc__, epilog="Other arguments go to pytest.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--only", choices=["tests", "bench"], help="leave the other part out")
    add("--rounds", type=int, default=5, help="of the benchmark; fewer than 5 cannot be published")
    add("--json", type=Path, default=BUILD / "bench" / "cuda.json", help="where its results go")
    options, arguments = parser.parse_known_args(words)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.only == "bench" and arguments:
        parser.error(f"--only bench runs no tests, but got {' '.join(arguments)}")
    return options, arguments


def require_gpu() -> None:
    try:
        print(run([sys.executable, "-c", PROBE], quiet=True), end="", flush=True)
    except JobError:
        raise JobError("this needs a CUDA GPU, with torch and NVIDIA's bindings for it") from None


def test(arguments: Sequence[str]) -> None:
    options = [*CUDA_TESTS, "-p", "timeout", "--durations=5"]
    if importlib.util.find_spec("xdist"):
        workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
        options += ["-p", "xdist", f"--numprocesses={workers}", "--dist=worksteal"]
    variables = {
        **os.environ,
        # The machine's own plugins may not suit this pytest, and would slow each worker's start.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "1",
    }
    run([sys.executable, "-m", "pytest", *options, *arguments], variables=variables)


def bench(rounds: int, results: Path) -> None:
    run([sys.executable, "-m", "bench", "cuda", f"--rounds={rounds}", "--json", results.resolve()])


def main(words: Sequence[str]) -> None:
    """Both parts run even if the first fails, as the GPU may be at hand only once."""
    options, arguments = parse(words)
    require_gpu()
    parts = {"tests": lambda: test(arguments), "bench": lambda: bench(options.rounds, options.json)}
    failed = []
    for name in [options.only] if options.only else parts:
        with step(f"The {name} on the GPU"):
            try:
                parts[name]()
            except JobError:
                failed.append(name)
    if failed:
        raise JobError(f"the {' and the '.join(failed)} failed")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except JobError as error:
        sys.exit(f"error: {error}")
