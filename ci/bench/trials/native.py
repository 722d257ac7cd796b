"""Building and loading a trial's C file."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def load(name: str) -> ctypes.CDLL:
    source, compiler = Path(__file__).with_name(f"{name}.c"), os.environ.get("CC", "cc")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{sys.prefix}/include"]
        subprocess.run([compiler, *flags, source, "-o", f"{folder}/{name}.so"], check=True)
        return ctypes.CDLL(f"{folder}/{name}.so")
