"""Writing a folder that runs hardware.py on a machine with a GPU, but no network or compiler."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from environment import Environment
from native import LIBRARY_NAME
from shell import BUILD, ROOT, JobError, step

FOLDER = BUILD / "gpu-bundle"
MOST_BYTES = 40_000_000
PHOTOS = 160
COCO_IMAGES = 12  # The tests read no more.
SOURCES = ["ci", "pyfastio/src", "transforms/src", "tests"]
FILES = ["pyproject.toml", "LICENSE", "THIRD_PARTY_NOTICES.md"]
PYTHON = "3.12"  # There is room for the wheels of one version only.
# With what they need. numba brings numpy, and torchvision brings Pillow.
WHEELS = [
    *("cffi", "cloudpickle", "soundfile", "soxr", "tqdm", "psutil", "xxhash", "pycocotools"),
    *("charset-normalizer", "pytest", "pytest-timeout", "pytest-xdist", "hypothesis"),
]
# pip takes only the exact tags that it is given.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def real_data() -> Path | None:
    """The folder of the tests' data, if it has the photos that a bundle needs."""
    data = os.environ.get("FASTIO_TEST_DATA")
    return Path(data) if data and any(Path(data).glob("imagenet/*/*")) else None


def write(environment: Environment, python: str, dest: Path) -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise JobError("the bundle carries this machine's libfastio, so write it on x86-64 Linux")
    if not (data := real_data()):
        raise JobError("the bundle needs photos: set FASTIO_TEST_DATA to a folder with imagenet/")
    shutil.rmtree(dest, ignore_errors=True)
    with step(f"Writing {dest}"):
        _add_code(environment, dest)
        _add_wheels(environment, python, dest / "wheels" / python)
        _add_data(data, dest / "data")
    require_small(dest)
    print(f"The bundle has {_size(dest) / 1e6:.1f} MB.")


def require_small(folder: Path) -> None:
    if (size := _size(folder)) >= MOST_BYTES:
        parts = [f"{part.name} {_size(part) / 1e6:.1f}" for part in sorted(folder.glob("*/"))]
        raise JobError(
            f"{folder} has {size / 1e6:.1f} MB ({', '.join(parts)}), "
            f"but must stay under {MOST_BYTES / 1e6:g} MB"
        )


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _copy(files: Iterable[Path], source: Path, dest: Path) -> None:
    for file in files:
        target = dest / file.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def _add_code(environment: Environment, dest: Path) -> None:
    caches = shutil.ignore_patterns("__pycache__", ".*")
    for name in SOURCES:
        shutil.copytree(ROOT / name, dest / name, ignore=caches)
    _copy((ROOT / name for name in FILES), ROOT, dest)
    shutil.copyfile(Path(__file__).with_name("bundle_main.py"), dest / "run.py")
    (dest / "lib").mkdir()
    needs = environment.run("ldd", ROOT / "pyfastio/src/pyfastio" / LIBRARY_NAME, quiet=True)
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", needs):
        if not GLIBC.match(name):
            shutil.copyfile(path, dest / "lib" / name)


def _add_wheels(environment: Environment, python: str, folder: Path) -> None:
    options = ["--only-binary=:all:", f"--python-version={python}", f"--dest={folder}"]
    options += [f"--platform={tag}" for tag in PLATFORMS]
    environment.run("python", "-m", "pip", "download", *options, *WHEELS, quiet=True)
    for wheel in folder.glob("numpy-*"):  # The machine's own is the one that suits its numba.
        wheel.unlink()


def spread(files: Iterable[Path], count: int) -> list[Path]:
    """Evenly from the smallest to the largest, so that they cost what the whole set does."""
    ranked = sorted(files, key=lambda path: (path.stat().st_size, path))
    count = min(count, len(ranked))
    return [ranked[(2 * number + 1) * len(ranked) // (2 * count)] for number in range(count)]


def _add_data(data: Path, dest: Path) -> None:
    files = spread(data.glob("imagenet/*/*"), PHOTOS)
    for pattern in ("formats/**/*.jpg", "formats/*/LICENSE", "digits/**/*.*"):
        files += data.glob(pattern)
    _copy(files, data, dest)
    if (data / "coco").is_dir():
        _add_coco(data / "coco", dest / "coco")


def _add_coco(source: Path, dest: Path) -> None:
    name = "annotations/instances_val2017.json"
    coco = json.loads((source / name).read_text(encoding="utf-8"))
    files = {source / "val2017" / image["file_name"]: image for image in coco["images"]}
    chosen = sorted(files, key=lambda path: path.stat().st_size)[:COCO_IMAGES]
    coco["images"] = [files[path] for path in chosen]
    ids = {image["id"] for image in coco["images"]}
    coco["annotations"] = [each for each in coco["annotations"] if each["image_id"] in ids]
    _copy(chosen, source, dest)
    (dest / name).parent.mkdir()
    (dest / name).write_text(json.dumps(coco), encoding="utf-8")
