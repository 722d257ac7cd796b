"""The .beton files that real FFCV wrote in ffcv_programs.py, and the samples that it was given."""

from pathlib import Path

import numpy as np

from photos import photo
from places import GOLDEN

GOLDEN_FILE = GOLDEN / "ffcv.npz"
COUNT = 6
WORD_CELL = np.dtype([("length", "<u2"), ("ptr", "<u8")])


def sample(i):
    """Of fields.beton."""
    return {
        "jpg": photo(24, 32, seed=i),
        "raw": photo(4, 6, seed=i),
        "blob": bytes(range(1, i + 2)),
        "label": i - 3,
        "meta": {"k": i, "é": ["ü"] * i},
        "a_name_longer_th": i / 4,
        "array": np.arange(6, dtype=np.float32).reshape(2, 3) + i,
        "tensor": np.arange(4, dtype=np.int16) - i,
    }


def photos():
    return [photo(*size) for size in [(19, 20), (37, 31), (18, 45), (39, 13), (28, 28), (30, 41)]]


def golden_file(name, folder):
    path = Path(folder, f"{name}.beton")
    with np.load(GOLDEN_FILE) as golden:
        golden[path.name].tofile(path)
    return path
