"""Run by a newly installed fastio: pack photos, load them, and compare with Pillow.

Usage: python main_job.py FOLDER PACKED [PNG] [WebP]

The formats are those that this build must leave to Pillow.
"""

import importlib.util
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import fastio_transforms as T
import pyfastio as fio

RELEASED_PACK = Path(__file__).resolve().parents[2] / "tests" / "golden" / "v1.fio"


def check_png_and_webp(photo: Image.Image, left_to_pillow: list[str]) -> None:
    doctor = subprocess.check_output([sys.executable, "-m", "pyfastio", "doctor"], text=True)
    for format in ("PNG", "WebP"):
        assert (f"Pillow decodes {format}" in doctor) == (format in left_to_pillow), doctor
        photo.save(file := io.BytesIO(), format)
        source = fio.open([{"image": file.getvalue()}], fields={"image": fio.fields.Image})
        expected = np.asarray(Image.open(file))
        assert np.array_equal(source[0]["image"], expected), f"{format} is not Pillow's"


def main(folder: Path, packed: Path, left_to_pillow: list[str]) -> None:
    for module in (fio, T):
        location = Path(str(module.__file__)).resolve()
        assert location.is_relative_to(Path(sys.prefix).resolve()), f"{location} is not installed"
    assert importlib.util.find_spec("torch") is None, "installing fastio pulled in torch"
    assert importlib.util.find_spec("numba"), "installing fastio left out numba"
    # This build's checksums must be those of every other, wherever its xxHash came from.
    subprocess.run([sys.executable, "-m", "pyfastio", "verify", RELEASED_PACK], check=True)

    photos = sorted(folder.glob("*/*.jpg"))
    training = [
        T.RandomResizedCrop(224),
        T.RandomHorizontalFlip(),
        T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
    with fio.Loader(packed, batch_size=64, shuffle=True, pipeline=training) as loader:
        images = np.concatenate([batch["image"] for batch in loader])
    assert images.shape == (len(photos), 3, 224, 224)
    assert images.dtype == np.float32

    with fio.Loader(packed, batch_size=1, pipeline=[T.Resize((224, 224))]) as loader:
        first = next(iter(loader))["image"][0]
    with Image.open(photos[0]) as photo:
        expected = np.asarray(photo.resize((224, 224), Image.Resampling.BILINEAR))
        check_png_and_webp(photo, left_to_pillow)
    assert np.abs(first.astype(int) - expected).max() <= 1, "the pixels differ from Pillow's"
    print(f"fastio {fio.__version__} loaded {len(images)} photos on Python {sys.version}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
