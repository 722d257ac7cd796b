"""Print digests of seeded pipelines' batches. This runs on the platform that is being checked.

Usage: python digest_batches.py PHOTOS PACK_TO PACKED_ON_LINUX
"""

import hashlib
import json
import sys
from typing import Any

import fastio_transforms as T
import pyfastio as fio
from pyfastio import _native

PIPELINES: dict[str, list[Any]] = {
    "training": [T.RandomResizedCrop(112), T.RandomHorizontalFlip()],
    "validation": [T.Resize(128, interpolation="bicubic"), T.CenterCrop(111)],
}


def digest(source: str, pipeline: list[Any]) -> str:
    total = hashlib.sha256()
    with fio.Loader(source, 5, pipeline=pipeline, shuffle=True, seed=7, threads=2) as loader:
        for _epoch in range(2):
            for batch in loader:
                assert batch["image"].dtype == "uint8" and batch["image"].any()
                total.update(batch["image"].tobytes() + batch["label"].tobytes())
    return total.hexdigest()


def main(photos: str, pack_to: str, packed_on_linux: str) -> None:
    assert _native.lib.fastio_png_library_version() and _native.lib.fastio_webp_library_version()
    fio.pack(photos, pack_to, overwrite=True)
    sources = {"the folder": photos, "its own pack": pack_to, "Linux's pack": packed_on_linux}
    digests = {
        label: {name: digest(source, pipeline) for name, pipeline in PIPELINES.items()}
        for label, source in sources.items()
    }
    print("\n" + json.dumps({"simd": _native.SIMD_NAMES[_native.simd_level()], "digests": digests}))


if __name__ == "__main__":
    main(*sys.argv[1:])
