"""Generated images that compress and resize as photos do, and Pillow as the reference decoder."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = ("ant", "bee", "cat")


def photo(height, width, seed=0, channels=3):
    """A uint8 (H, W, C) image with smooth colours, sharp edges and grain."""
    rng = np.random.default_rng([seed, height, width])
    y, x = np.mgrid[:height, :width][..., None] / max(height, width)
    down, across, phase = rng.uniform(-9, 9, (3, channels))
    pixels = 128 + 100 * np.sin(down * y + across * x + phase)
    for _ in range(5):
        top, left = rng.integers(height), rng.integers(width)
        patch = pixels[top : top + 1 + height // 4, left : left + 1 + width // 4]
        patch[:] = rng.uniform(0, 255, channels)
    return (pixels + rng.normal(0, 6, pixels.shape)).clip(0, 255).astype(np.uint8)


def encode(pixels, format="JPEG", **options):
    """The bytes of an image file. `options` are those of Pillow's `save`."""
    grey = pixels.ndim == 3 and pixels.shape[2] == 1
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if grey else pixels).save(file, format, **options)
    return file.getvalue()


def spoiled_jpeg(data):
    """Of the same length and header, so that only decoding finds the damage, in the last rows."""
    return data[:-40] + b"\xff\x00" * 19 + data[-2:]


def pillow_rgb(file):
    """What Pillow decodes from a path or from bytes, as a uint8 (H, W, 3) array."""
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        return np.asarray(image.convert("RGB"))


def write_class_folder(root, per_class=8, size=None):
    """Write JPEGs to `root`/class/, and return their paths in the order of their sample ids.

    `size` is (height, width). Without it, each side is between 48 and 96 pixels.
    """
    rng = np.random.default_rng(0)
    paths = []
    for name in CLASSES:
        Path(root, name).mkdir(parents=True)
        for number in range(per_class):
            height, width = size or rng.integers(48, 97, 2)
            pixels = photo(height, width, seed=len(paths))
            path = Path(root, name, f"{number:03}.jpg")
            path.write_bytes(encode(pixels, quality=90, subsampling=len(paths) % 3))
            paths.append(path)
    return paths


def write_streets(root, count=4):
    """Photos in `images`, with a caption beside each, a table of those, and `masks`."""
    for folder in ("images", "masks"):
        Path(root, folder).mkdir(parents=True)
    for n in range(count):
        Path(root, "images", f"{n}.jpg").write_bytes(encode(photo(40, 48, seed=n)))
        Path(root, "images", f"{n}.txt").write_bytes(b"street %d\n" % n)
        Path(root, "masks", f"{n}_mask.png").write_bytes(encode(photo(40, 48, n, 1) // 64, "PNG"))
    rows = "".join(f"{n}.jpg,street {n}\n" for n in range(count))
    Path(root, "images", "metadata.csv").write_bytes(f"file_name,text\n{rows}".encode())
