"""Slow storage on any Linux machine: a preloaded library makes a folder's opens and reads wait."""

import json
import os
import sys
from pathlib import Path

from shell import run

WAIT_MS = 2
UNAVAILABLE = "" if sys.platform == "linux" else "making reads wait needs Linux's LD_PRELOAD"


def variables(folder: Path) -> dict[str, str]:
    """The environment variables of a process that finds the files under `folder` slow."""
    library = folder.with_name(f"{folder.name}-waiting.so")
    if not library.exists():
        source = Path(__file__).with_name("trials") / "waiting.c"
        quoted = json.dumps(str(folder.resolve()), ensure_ascii=False)
        flags = [
            "-O2",
            "-shared",
            "-fPIC",
            f"-DFOLDER={quoted}",
            f"-DMICROSECONDS={1000 * WAIT_MS}",
        ]
        run([os.environ.get("CC", "cc"), *flags, source, "-o", library, "-ldl"], quiet=True)
    return {"LD_PRELOAD": str(library)}
