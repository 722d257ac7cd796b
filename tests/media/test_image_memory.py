"""Running out of memory on one image names it, and never passes for damage."""

import json
import os
import platform
import sys
import sysconfig

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from image_files import saved
from loading import run_python
from packs import put

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64") or "LD_PRELOAD" in os.environ,
    reason="needs Linux's RLIMIT_AS, which emulators ignore and sanitizers exceed",
)

SIDE = 4000  # Its pixels take 48 MB.
FORMATS = {
    "baseline.jpg": ("JPEG", {}),
    "progressive.jpg": ("JPEG", {"progressive": True, "subsampling": 0}),
    "large.png": ("PNG", {"compress_level": 1}),
    "large.webp": ("WEBP", {"lossless": True, "method": 0, "quality": 0}),
    "large.tif": ("TIFF", {"compression": "tiff_lzw", "strip_size": 1 << 30}),
}
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    del FORMATS["large.tif"]  # There Pillow 12.3 waits for its own lock when its pixels do not fit.
PROGRAM = """
    import gc, json, os, resource, sys, threading
    import fastio_transforms as T, pyfastio as fio

    def limit_memory():
        gc.collect()  # or earlier failures would give memory back later
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (36 << 20), usual[1]))

    def limit_worker(image, rng):
        if os.getpid() != parent and resource.getrlimit(resource.RLIMIT_AS) == usual:
            limit_memory()
        return image

    limiting = T.Map(limit_worker)

    def outcome(work, *arguments, **options):
        if "processes" not in options:
            limit_memory()
        try:
            work(*arguments, **options)
        except fio.FastioError as error:
            return isinstance(error, MemoryError), str(error)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, usual)

    def load(source, size, **options):
        options.update(indices=[0, 0, 0, 1], on_error="replace")
        with fio.Loader(source, size, **options) as loader:
            list(loader)

    # Each thread's stack counts against the limit.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    threading.stack_size(1 << 20)
    parent, usual, results = os.getpid(), resource.getrlimit(resource.RLIMIT_AS), {}
    for root in sys.argv[1:]:
        source = fio.open(root)
        source[1], fio.Loader(source, 1, threads=0).peek()  # Imports need memory too.
        ways = results[root] = {
            "sample": outcome(source.__getitem__, 1),
            "dense": outcome(load, source, 1, threads=0),
            "ragged": outcome(load, source, 2, threads=1, ragged="image"),
        }
        if not root.endswith("baseline.jpg"):  # Packing one of those makes no pixels.
            ways["pack"] = outcome(fio.pack, source, root + ".fio", on_error="skip")
        if root.endswith(".png"):
            ways["process"] = outcome(load, source, 2, processes=1, pipeline=[limiting])
    print(json.dumps(results))
"""


def test_the_image_that_does_not_fit_is_named_and_not_skipped(tmp_path):
    small, large = (PIL.Image.new("RGB", (side, side), "teal") for side in (8, SIDE))
    roots = {}
    for name, (format, options) in FORMATS.items():
        files = {"a.png": saved(small, "PNG"), name: saved(large, format, **options)}
        roots[str(put(tmp_path / name, files))] = name
    # With these, glibc keeps no address space in reserve.
    settings = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "131072"}
    # The suite's usual budget would take nearly all of the room, by an amount that varies.
    settings["FASTIO_CHECKPOINT_MEMORY"] = "65536"
    results = json.loads(run_python(PROGRAM, *roots, **settings))
    for root, name in roots.items():
        for way, outcome in results[root].items():
            assert outcome, (name, way)
            is_memory_error, message = outcome
            assert is_memory_error and message.startswith(f"sample 1 ({name})"), (way, message)


@pytest.mark.parametrize(
    "steps", [[T.Pad(10**8), T.RandomCrop(4, padding=1)], [T.GaussianBlur(10**17 + 1)]]
)
def test_an_operation_that_needs_more_memory_than_exists_names_its_sample(steps):
    samples = [{"image": np.zeros((4, 4, 3), np.uint8)}] * 3
    options = {"indices": [2], "threads": 1, "on_error": "replace"}
    with fio.Loader(samples, 1, pipeline=steps, **options) as loader:
        with pytest.raises(MemoryError, match=r"sample 2\b.*too little memory"):
            loader.peek()
