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


def _scenes(path):
    """Images with targets of every kind, which have one shape throughout."""
    F, ramp = fio.fields, np.arange(12 * 16 * 3).reshape(12, 16, 3)
    kinds = {
        "image": F.Image(),
        "depth": F.Image(dtype="uint16"),
        "mask": F.Mask(),
        "boxes": F.Boxes(),
        "labels": F.Int(per="boxes"),
        "scores": F.Array("float32", (None,), per="boxes"),
    }
    samples = [
        {
            "image": (ramp * n % 251).astype(np.uint8),
            "depth": (ramp * n).astype(np.uint16),
            "mask": (ramp[..., 0] * n % 5).astype(np.uint8),
            "boxes": [[0, 0, 2, 2], [1, 2, 8 + n, 11]],
            "labels": [n, 9],
            "scores": np.full(2, n, np.float32),
        }
        for n in range(8)
    ]
    fio.pack(fio.open(samples, fields=kinds), path)
    return fio.open(path)


def _halved_by_hand(boxes, rng):
    return boxes / 2


def cases(root):
    """Each wrapper and its pipeline, by name."""
    folder, other = _pictures(root / "one", "abc", 4), _pictures(root / "two", "cd", 5)
    fio.pack(other, root / "two.fio")
    pack, crop = fio.open(root / "two.fio"), [T.RandomCrop(8), T.RandomHorizontalFlip()]
    fio.pack([{"x": np.arange(3) + n, "note": str(n)} for n in range(5000)], root / "rows.fio")
    rows = fio.open(root / "rows.fio")
    both = ConcatDataset([folder, Subset(pack, [9, -2, 0, 0]), pack])
    scenes = Subset(_scenes(root / "scenes.fio"), [5, 0, 6, 3, 1, 7])
    halve = T.Resize((6, 8), interpolation="nearest")
    return {
        "subset": (Subset(folder, [7, 1, 10, 3, 4]), crop),
        "concat": (both, crop),
        "nested": (Subset(Subset(both, torch.arange(25, 0, -1)), range(1, 24, 2)), crop),
        "long": (Subset(ConcatDataset([rows, rows]), np.arange(9000) * 7 % 10_000), []),
        "split": (random_split(pack, [10, 0], torch.Generator().manual_seed(0))[0], []),
        "sounds": (Subset(_sounds(root / "sounds"), [5, 0, 6, 3]), []),
        "targets": (scenes, []),
        "targets left out": (scenes, [T.RandomCrop(8, on="image")]),
        "targets as arrays": (scenes, [T.Slice(start=1, shape=4, axes=0, on=["depth", "mask"])]),
        "targets moved by hand": (scenes, [halve, T.Map(_halved_by_hand, on="boxes")]),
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
