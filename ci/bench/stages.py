"""Print the CPU time of each stage of a random resized crop, for a folder of JPEG photos.

Each batch of jobs runs up to one stage after another, and a stage costs the difference. The least
of several rounds counts, so that other programs disturb it little.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from pyfastio._data.draws import Draws
from pyfastio._data.moves import Crop, Sizes
from pyfastio._media.image.codecs import jpeg_index
from pyfastio._native import address, call, ffi, lib, pointer, simd_level, struct_dtype

SIDE = 224
CHUNK = 16
DECODING = {
    "entropy": lib.FASTIO_STAGE_ENTROPY,
    "IDCT": lib.FASTIO_STAGE_IDCT,
    "colour": lib.FASTIO_STAGE_COLOUR,
    "resize": lib.FASTIO_STAGE_RESIZE,
}


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start


def make_jobs(parts: list[tuple[bytes, bytes]], first: int, out: np.ndarray) -> np.ndarray:
    images = np.zeros(len(parts), struct_dtype("fastio_image"))
    for image, (file, index) in zip(images, parts, strict=True):
        image["data"], image["size"] = address(file), len(file)
        image["index"], image["index_size"] = address(index), len(index)
    call(lib.fastio_image_probe, pointer(images, "fastio_image"), len(images))
    turned = images["orientation"] > 4
    stored = np.array([images["height"], images["width"]], np.int64)
    draws = Draws(("stages",), np.arange(first, first + len(parts), dtype=np.uint64))
    crop = T.RandomResizedCrop(SIDE)._moves(Sizes(*np.where(turned, stored[::-1], stored)), draws)[
        0
    ]

    jobs = np.zeros(len(parts), struct_dtype("fastio_image_job"))
    jobs["image"] = images
    for name in Crop._fields:
        jobs[f"crop_{name}"] = getattr(crop, name)
    for name in ("resized_height", "resized_width", "window_height", "window_width"):
        jobs[name] = SIDE
    jobs["flip_x"] = np.arange(len(parts)) % 2
    jobs["dest"] = address(out) + np.arange(len(parts)) * out[0].nbytes
    jobs["dest_size"] = out[0].nbytes
    return jobs


def measure_chunk(
    parts: list[tuple[bytes, bytes]], first: int, options: Any, rounds: int, scratch: Path
) -> dict[str, float]:
    out = np.zeros((len(parts), SIDE, SIDE, 3), np.uint8)
    jobs = pointer(make_jobs(parts, first, out), "fastio_image_job")
    stored = bytearray(b"".join(file + index for file, index in parts))
    scratch.write_bytes(stored)
    with fio.File(scratch) as file:
        steps: dict[str, Callable[[], object]] = {
            "read": partial(file.pread_into, stored, 0),
            "checksum": partial(lib.fastio_checksum, pointer(stored), len(stored), 0),
        }
        for name, stage in DECODING.items():
            steps[name] = partial(call, lib.fastio_image_run_until, jobs, len(jobs), options, stage)
        times = np.min([list(map(cpu_seconds, steps.values())) for _ in range(rounds)], axis=0)
    times[-len(DECODING) :] = np.diff(times[-len(DECODING) :], prepend=0)
    return dict(zip(steps, times.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-index", action="store_true", help="as from a folder, not a pack")
    parser.add_argument("--approximate", action="store_true")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true", help="print milliseconds as JSON")
    given = parser.parse_args()
    paths = sorted(p for p in given.folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not paths or given.rounds < 1:
        parser.error("give a folder that holds JPEG files, and at least one round")
    settings = {"simd": simd_level(), "channels": 3, "approximate": given.approximate}
    options = ffi.new("fastio_image_options *", settings)

    costs: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, len(paths), CHUNK):
            files = [path.read_bytes() for path in paths[first : first + CHUNK]]
            parts = [(file, b"" if given.no_index else jpeg_index(file)) for file in files]
            chunk = measure_chunk(parts, first, options, given.rounds, Path(folder, "chunk"))
            for name, seconds in chunk.items():
                costs[name] = costs.get(name, 0) + 1000 * seconds / len(paths)
    costs["total"] = sum(costs.values())
    if given.json:
        print(json.dumps(costs))
    else:
        print("| Stage | CPU ms per image |\n|---|---|")
        print("\n".join(f"| {name} | {cost:.3f} |" for name, cost in costs.items()))


if __name__ == "__main__":
    main()
