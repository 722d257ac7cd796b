"""What `ci/run.py gpu` does, which depends on whether the machine has a GPU."""

from __future__ import annotations

import argparse
import shutil

import native
from environment import development
from shell import JobError, run

from . import standin


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="ci/run.py gpu",
        description="Test the GPU stage, on the stand-in for CUDA if nvidia-smi finds no GPU. "
        "Other arguments go to pytest, or with a GPU to ci/gpu/hardware.py.",
        allow_abbrev=False,
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--bundle", action="store_true", help="write a folder for a GPU machine")
    choice.add_argument("--standin", action="store_true", help="use it even if there is a GPU")
    options, arguments = parser.parse_known_args(words)
    if options.bundle and arguments:
        parser.error(f"--bundle takes no other arguments, but got {' '.join(arguments)}")

    on_hardware = not (options.bundle or options.standin) and _has_gpu()
    # environment.yml has torch for the CPU only. PyPI's torch has CUDA, and brings NVRTC.
    environment = development("test", "bench", conda=False) if on_hardware else development("test")
    native.build(environment)
    if options.bundle:
        from . import bundle

        bundle.write(environment)
    elif on_hardware:
        environment.run("python", "ci/gpu/hardware.py", *arguments)
    else:
        standin.test(environment, arguments)


def _has_gpu() -> bool:
    if not (program := shutil.which("nvidia-smi")):
        return False
    try:
        return "GPU 0" in run([program, "--list-gpus"], quiet=True)
    except JobError:  # The driver is installed, but finds no card.
        return False
