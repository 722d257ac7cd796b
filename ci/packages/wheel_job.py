"""Run by a newly installed self-contained wheel: the main job, on the libraries in the wheel.

It makes its photos in the working folder, and needs the package dllist.
"""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from dllist import dllist

import pyfastio as fio

HERE = Path(__file__).parent
# What is in each library's file name, and the folder of its licence.
BUNDLED = {
    "jpeg": "libjpeg-turbo",
    "deflate": "libdeflate",
    "webpdecoder": "libwebp-base",
    **({"numa": "libnuma"} if sys.platform == "linux" else {}),
}


def check_bundled() -> None:
    wheel = metadata.distribution("fastio")
    files = {Path(str(file.locate())).resolve() for file in wheel.files or ()}
    loaded = files & {Path(name).resolve() for name in dllist()}
    licences = wheel.metadata.get_all("License-File") or []
    for name in licences:
        assert wheel.read_text(f"licenses/{name}"), f"{name} is listed but is not in the wheel"
    for library, package in BUNDLED.items():
        assert any(library in path.name for path in loaded), f"no {library} among {loaded}"
        texts = [name for name in licences if name.startswith(f"{package}/")]
        assert len(texts) > 1, f"{package} has no licence beside its ABOUT.txt"
    assert len(loaded) == len(BUNDLED) + 1, f"one of {loaded} has no licence listed"
    print(f"fastio {fio.__version__} loaded from its wheel:", *sorted(path.name for path in loaded))
    print("under", wheel.metadata["License-Expression"])


def run_python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True)


if __name__ == "__main__":
    photos, packed = "wheel-photos", "wheel-photos.fio"
    run_python(HERE / "draw_photos.py", photos)
    run_python("-m", "pyfastio", "pack", photos, packed)
    run_python(HERE / "main_job.py", photos, packed)
    check_bundled()
