"""Run fastio's CUDA tests and its benchmark: python3 run.py [--help]

This needs x86-64 Linux, and a Python that has torch with CUDA, torchvision, numba and NVIDIA's
bindings. It installs nothing, and needs no network and no compiler.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# The bundle has this file at its top, as run.py.
HERE = Path(__file__).resolve().parent
SOURCES = ["ci", "pyfastio/src", "transforms/src"]


def unpack_wheels(site: Path) -> None:
    [wheels] = (HERE / "wheels").iterdir()
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if version != wheels.name:
        cure = f"write it with `ci/run.py gpu --bundle --python {version}`"
        sys.exit(f"error: this bundle is for Python {wheels.name}, not {version}: {cure}")
    for path in wheels.glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(site)


def variables(site: Path) -> dict[str, str]:
    def ahead_of(name: str, *folders: Path) -> str:
        return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))

    settings = {
        "FASTIO_TEST_DATA": str(HERE / "data"),
        **os.environ,
        "PYTHONPATH": ahead_of("PYTHONPATH", *(HERE / name for name in SOURCES), site),
        "LD_LIBRARY_PATH": ahead_of("LD_LIBRARY_PATH", HERE / "lib"),
        "PYTHONUNBUFFERED": "1",
    }
    settings.pop("FASTIO_LIBRARY", None)
    return settings


def main(words: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="fastio-bundle-") as site:
        unpack_wheels(Path(site))
        command = [sys.executable, "-m", "gpu.hardware", *words]
        return subprocess.run(command, env=variables(Path(site))).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
