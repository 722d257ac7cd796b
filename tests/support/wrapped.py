"""torch's wrappers of our sources, in code that the release f51f40a runs too.

Run as a script under that release, it prints `tests/golden/torch-wrappers-f51f40a.json`.
"""

import hashlib
import json
import tempfile
import wave
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, Subset, random_split

import fastio_transforms as T
import pyfastio as fio

SHUFFLES = [True, "blocks"]


def _pictures(root, classes, each):
    """PNGs, whose pixels do not depend on the library that wrote them."""
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        for number in range(each):
            ramp = np.arange(12 * 16 * 3).reshape(12, 16, 3) * (number + 3) + label + each
            Image.fromarray((ramp % 251).astype(np.uint8)).save(root / name / f"{number}.png")
    return fio.ImageFolder(root)


def _sounds(root):
    for number in range(8):
        (root / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        with wave.open(str(root / "ab"[number % 2] / f"{number}.wav"), "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes((np.arange(400, dtype="<i2") * number).tobytes())
    return fio.AudioFolder(root)


def cases(root):
    """Each wrapper and its pipeline, by name."""
    folder, other = _pictures(root / "one", "abc", 4), _pictures(root / "two", "cd", 5)
    fio.pack(other, root / "two.fio")
    pack, crop = fio.open(root / "two.fio"), [T.RandomCrop(8), T.RandomHorizontalFlip()]
    fio.pack([{"x": np.arange(3) + n, "note": str(n)} for n in range(5000)], root / "rows.fio")
    rows = fio.open(root / "rows.fio")
    both = ConcatDataset([folder, Subset(pack, [9, -2, 0, 0]), pack])
    return {
        "subset": (Subset(folder, [7, 1, 10, 3, 4]), crop),
        "concat": (both, crop),
        "nested": (Subset(Subset(both, torch.arange(25, 0, -1)), range(1, 24, 2)), crop),
        "long": (Subset(ConcatDataset([rows, rows]), np.arange(9000) * 7 % 10_000), []),
        "split": (random_split(pack, [10, 0], torch.Generator().manual_seed(0))[0], []),
        "sounds": (Subset(_sounds(root / "sounds"), [5, 0, 6, 3]), []),
    }


def loader(dataset, pipeline, shuffle):
    size = max(len(dataset) // 8, 2)
    return fio.Loader(dataset, size, pipeline=pipeline, shuffle=shuffle, seed=3)


def digest(batches):
    found = hashlib.sha256()
    for name, value in (item for batch in batches for item in batch.items()):
        listed = value if isinstance(value, list) else [value.dtype.name, value.tolist()]
        found.update(json.dumps([name, listed]).encode())
    return found.hexdigest()[:16]


def _record(dataset, pipeline, shuffle):
    with loader(dataset, pipeline, shuffle) as batches:
        first_epoch, rest = digest(batches), iter(batches)
        next(rest)
        return {"epoch": first_epoch, "state": batches.state_dict(), "rest": digest(rest)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        records = {
            f"{name}, {shuffle}": _record(*case, shuffle)
            for name, case in cases(Path(scratch)).items()
            for shuffle in SHUFFLES
        }
    print("{\n" + ",\n".join(json.dumps({k: v})[1:-1] for k, v in records.items()) + "\n}")
