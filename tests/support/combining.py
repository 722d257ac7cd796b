"""Members of every sort for sources that are made of sources."""

import numpy as np

import pyfastio as fio
from hub_files import write_photo_table
from packs import put
from photos import encode, photo
from stored import Rows
from tars import write_tar


def class_files(classes, each=3, seed=0):
    """JPEGs that differ from those of any other seed, by their paths in class folders."""
    return {
        f"{name}/{seed}-{n}.jpg": encode(photo(32 + 8 * n, 48, seed=100 * seed + 10 * label + n))
        for label, name in enumerate(classes)
        for n in range(each)
    }


def class_source(sort, root, classes, each=3, seed=0):
    """The same photos and labels from any of `SORTS`, as something that `fio.open` takes."""
    files = class_files(classes, each, seed)
    folder = root / f"photos-{seed}"
    put(folder, files)
    if sort == "tar":
        return fio.TarShards(write_tar(root / f"{seed}.tar", files), layout="folders")
    if sort == "parquet":
        return write_photo_table(folder, root / f"{seed}.parquet")
    if sort == "python":
        return Classified(fio.open(folder))
    if sort == "folder":
        return folder
    options = {"pack": {}, "recoded": {"recode": True}, "set": {"shard_size": 4}}[sort]
    fio.pack(folder, path := root / f"{seed}.fio", **options)
    return path


SORTS = ["folder", "pack", "recoded", "set", "tar", "parquet", "python"]


class Classified:
    """A Python dataset of a source's decoded samples."""

    def __init__(self, source):
        self.classes = source.classes
        self.samples = [source[index] for index in range(len(source))]

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return self.samples[index]


def row_packs(root, counts, width=64, salt=0):
    """Packs whose samples have the `id` that they would have if the packs lay end to end."""
    paths = [root / f"rows-{number}.fio" for number in range(len(counts))]
    for path, count, end in zip(paths, counts, np.cumsum(counts).tolist(), strict=True):
        fio.pack(Rows(count, width, first=end - count, salt=salt), path)
    return paths
