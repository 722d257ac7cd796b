"""Fill a folder with two classes of JPEG files. It needs only what fastio itself brings."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image


def draw_photos(folder: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(8):
        path = folder / f"class-{number % 2}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (30, 40, 3), dtype=np.uint8))
        # libjpeg-turbo decodes the progressive ones, and libfastio's own code the others.
        coarse.resize((400, 300)).save(path, progressive=number % 2 == 0)


if __name__ == "__main__":
    draw_photos(Path(sys.argv[1]))
