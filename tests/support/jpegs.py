"""JPEG files on their two ways into a Loader, and what Pillow makes of them."""

import io

import numpy as np
from PIL import Image, ImageOps

import pyfastio as fio

ORIENTATION = 0x0112


def exif(orientation):
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags


def upright(file):
    """Pillow's RGB pixels of a file's bytes, turned as its EXIF data says."""
    with Image.open(io.BytesIO(file)) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def write_folder(root, files):
    folder = root / "photos"
    folder.mkdir()
    for number, file in enumerate(files):
        (folder / f"{number:04}.jpg").write_bytes(file)
    return folder


def folder_and_pack(root, files):
    folder = write_folder(root, files)
    fio.pack(folder, root / "photos.fio")
    return folder, root / "photos.fio"


def images(source, pipeline=(), **options):
    """One epoch's images, in order."""
    with fio.Loader(source, 16, pipeline=pipeline, ragged=["image"], **options) as loader:
        for batch in loader:
            yield from batch["image"]


def indexed_count(pack):
    """How many of a packed file's JPEGs have an index."""
    with fio.open(pack) as source:
        return int(np.count_nonzero(source._rows(np.arange(len(source)))["image/jpeg_index.size"]))
