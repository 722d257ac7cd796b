"""The machine's NVIDIA GPUs, found without torch."""

from __future__ import annotations

import shutil
import subprocess


def names() -> list[str]:
    if not (program := shutil.which("nvidia-smi")):
        return []
    query = [program, "--query-gpu=name", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True)
    # It fails if the driver is installed, but finds no card.
    return [] if result.returncode else result.stdout.strip().splitlines()
