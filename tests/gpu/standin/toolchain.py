"""Compiling C into libraries, which are kept under build/ because tests load the same ones."""

import ctypes
import hashlib
import os
import subprocess
from pathlib import Path

from .errors import Fault

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[2] / "build" / "gpu" / "standin"
FLAGS = ["-std=gnu11", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]


def load(name, source, flags):
    headers = [path.read_text(encoding="utf-8") for path in sorted(HERE.glob("*.h"))]
    digest = hashlib.sha256(repr([source, headers, FLAGS, flags]).encode()).hexdigest()
    library = CACHE / f"{name}-{digest[:16]}.so"
    if not library.exists():
        _compile(source, flags, library)
    return ctypes.CDLL(str(library))


def _compile(source, flags, library):
    CACHE.mkdir(parents=True, exist_ok=True)
    # Another process may be compiling the same library.
    draft = library.with_suffix(f".{os.getpid()}")
    command = ["gcc", *FLAGS, *flags, f"-I{HERE}", "-o", draft, "-xc", "-", "-lm"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    if result.returncode:
        raise Fault(f"gcc could not compile {library.name}:\n{result.stderr[:4000]}")
    draft.replace(library)
