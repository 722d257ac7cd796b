"""Running the CUDA tests on the stand-in for CUDA, which is in tests/gpu/standin."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from environment import Environment
from shell import ROOT, JobError, step
from suite import WORKERS

from . import CUDA_TESTS

# The stand-in knows the instructions that this NVRTC writes.
PACKAGES = ["cuda-bindings==13.0.*", "nvidia-cuda-nvrtc==13.0.*"]
FOLDER = ROOT / ".env" / "cuda"
TESTS = ROOT / "tests" / "gpu"
# Only kernels are checked. Python leaks by design, and the rest would slow NVRTC and torch down.
ASAN_OPTIONS = "detect_leaks=0:replace_intrin=0:malloc_context_size=0:quarantine_size_mb=1"


def variables(environment: Environment) -> dict[str, str]:
    """What a process needs to `import standin` and use it, ASan apart. Installs what is missing."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise JobError("the stand-in for CUDA runs on Linux, on x86-64")
    _install(environment)
    libraries = [str(FOLDER / "nvidia" / "cu13" / "lib"), os.environ.get("LD_LIBRARY_PATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(map(str, [FOLDER, TESTS, ROOT / "ci"])),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
    }


def test(environment: Environment, arguments: Sequence[str]) -> None:
    settings = {
        **variables(environment),
        "ASAN_OPTIONS": ASAN_OPTIONS,
        # ASan can pass C++ exceptions on only if their library is there when it starts.
        "LD_PRELOAD": " ".join(_of_gcc(environment, n) for n in ("libasan.so", "libstdc++.so.6")),
    }
    with step("Testing on the stand-in for CUDA"):
        options = [*CUDA_TESTS, "-p", "standin.plugin", *WORKERS, *arguments]
        environment.run("python", "-m", "pytest", *options, variables=settings)


def _install(environment: Environment) -> None:
    record = FOLDER / "fastio-installed.txt"
    wanted = "\n".join([str(environment.prefix), *PACKAGES])
    if record.exists() and record.read_text(encoding="utf-8") == wanted:
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    with step(f"Installing NVIDIA's bindings and NVRTC into {FOLDER}"):
        environment.run("python", "-m", "pip", "install", "--target", FOLDER, *PACKAGES, quiet=True)
    record.write_text(wanted, encoding="utf-8")


def _of_gcc(environment: Environment, library: str) -> str:
    path = environment.run("gcc", f"-print-file-name={library}", quiet=True).strip()
    if not Path(path).is_absolute():
        raise JobError(f"the stand-in for CUDA needs gcc 12 or later, with its {library}")
    return path
