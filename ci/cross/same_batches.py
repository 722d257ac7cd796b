"""One seeded pipeline must give another platform the same uint8 batches as it gives this one."""

import json
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shell import JobError

from . import tools
from .job import CACHE, Job

SCRIPT = Path(__file__).with_name("digest_batches.py")
FOLDER = CACHE / "batches"
PHOTO_COUNT = 24

_expected: dict[str, str] = {}
_expected_lock = threading.Lock()


def check(
    job: Job,
    python: Sequence[str],
    variables: Mapping[str, str],
    to_path: Callable[[Path], str] = str,
) -> str:
    """Compare what `python` loads with what this machine does. Returns its SIMD level."""
    expected = _expected_digests(job)
    paths = [SCRIPT, FOLDER / "photos", job.folder / "packed.fio", FOLDER / "packed.fio"]
    result = _result(job.run(*python, *map(to_path, paths), variables=variables))
    for source, digests in result["digests"].items():
        if digests != expected:
            different = [name for name in expected if digests.get(name) != expected[name]]
            raise JobError(f"from {source}, {' and '.join(different)} differ from Linux's batches")
    job.say(f"{result['simd']}: the same batches as Linux, from {', '.join(result['digests'])}")
    return str(result["simd"])


def _expected_digests(job: Job) -> dict[str, str]:
    with _expected_lock:
        if not _expected:
            shutil.rmtree(FOLDER, ignore_errors=True)
            _write_photos(FOLDER / "photos")
            packed = FOLDER / "packed.fio"
            search = {"PYTHONPATH": ":".join(map(str, tools.SOURCES))}
            output = job.run(
                sys.executable, SCRIPT, FOLDER / "photos", packed, packed, variables=search
            )
            _expected.update(_result(output)["digests"]["the folder"])
    return _expected


def _result(output: str) -> Any:
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def _write_photos(root: Path) -> None:
    """Smooth shapes under noise, in many sizes and every common kind of JPEG, PNG and WebP."""
    random = np.random.default_rng(0)
    for number in range(PHOTO_COUNT):
        width, height = map(int, random.integers(90, 520, 2))
        coarse = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8))
        pixels = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
        noisy = pixels + random.normal(0, 12, pixels.shape)
        photo = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        # Windows would sort these folders in another order, if it were asked.
        folder = root / ("ant", "Bee", "émeu")[number % 3]
        folder.mkdir(parents=True, exist_ok=True)
        (photo.convert("L") if number % 11 == 10 else photo).save(
            folder / f"{number}.jpg",
            quality=int(random.integers(60, 98)),
            subsampling=number // 3 % 3,
            progressive=number % 7 == 6,
        )
        if number < 4:
            photo.convert(("RGB", "RGBA", "L", "P")[number]).save(folder / f"{number}.png")
        elif number < 6:
            photo.save(folder / f"{number}.webp", lossless=number == 5, method=0)
