"""What `ci/run.py gpu` does, which depends on whether the machine has a GPU."""

from __future__ import annotations

import argparse

import native
from environment import development
from shell import ROOT

from . import bundle, cards, rehearsal, standin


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
    parser.add_argument("--python", metavar="X.Y", help=f"the bundle's; default: {bundle.PYTHON}")
    options, arguments = parser.parse_known_args(words)
    if options.bundle and arguments:
        parser.error(f"--bundle takes no other arguments, but got {' '.join(arguments)}")
    if options.python and not options.bundle:
        parser.error("--python goes with --bundle")

    on_hardware = not (options.bundle or options.standin) and cards.names()
    # environment.yml has torch for the CPU only. PyPI's torch has CUDA, and brings NVRTC.
    environment = development("test", "bench", conda=False) if on_hardware else development("test")
    native.build(environment)
    if options.bundle:
        bundle.write(environment, options.python or bundle.PYTHON, bundle.FOLDER)
        print("Copy it to the GPU's machine, and there: python3 run.py")
    elif on_hardware:
        search = {"PYTHONPATH": str(ROOT / "ci")}
        environment.run("python", "-m", "gpu.hardware", *arguments, variables=search)
    else:
        standin.test(environment, arguments)
        if not bundle.real_data():
            print(
                "The bundle is not rehearsed, as FASTIO_TEST_DATA names no folder with imagenet/."
            )
        elif not arguments:
            rehearsal.rehearse(environment)
