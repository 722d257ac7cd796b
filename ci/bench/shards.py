"""The photos as Parquet files and WebDataset shards, on a disk and in a bucket."""

import io
import math
import random
import tarfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pyfastio as fio

from .bucket import Bucket
from .data import Data, Samples, repeated
from .trials.recipes import CLASSES
from .trials.with_fastio import image_steps

Read = Callable[[Path], bytes]

SHARDS = 8
PHOTOS_IN_A_PASS = 10_000
EPOCH_SECONDS = 70  # So that it lasts a minute even if the machine then gets faster.
MANY_FILES = 1000


def _dataset(samples: Samples, read: Read) -> Any:
    import datasets

    datasets.disable_progress_bars()
    classes = datasets.ClassLabel(num_classes=CLASSES)
    images = [{"bytes": read(path), "path": path.name} for path, _ in samples]
    columns = {"image": images, "label": [label % CLASSES for _, label in samples]}
    features = datasets.Features({"image": datasets.Image(), "label": classes})
    return datasets.Dataset.from_dict(columns, features)


def _write_plain(samples: Samples, path: Path, read: Read) -> None:
    _dataset(samples, read).to_parquet(path)


def _write_snappy(samples: Samples, path: Path, read: Read) -> None:
    """As `datasets` did before version 4.6: pyarrow's defaults, in groups of 100 rows."""
    import pyarrow.parquet

    pyarrow.parquet.write_table(_dataset(samples, read).data.table, path, row_group_size=100)


def _write_tar(samples: Samples, path: Path, read: Read) -> None:
    with tarfile.open(path, "w") as tar:
        for number, (photo, label) in enumerate(samples):
            for extension, contents in ("cls", b"%d" % label), ("jpg", read(photo)):
                member = tarfile.TarInfo(f"{path.stem}-{number:05}.{extension}")
                member.size = len(contents)
                tar.addfile(member, io.BytesIO(contents))


LAYOUTS: dict[str, tuple[str, Callable[[Samples, Path, Read], None]]] = {
    "plain": (".parquet", _write_plain),
    "snappy": (".parquet", _write_snappy),
    "tars": (".tar", _write_tar),
}


def write_shards(folder: Path, layout: str, samples: Samples, read: Read) -> None:
    folder.mkdir()
    size, (suffix, write) = math.ceil(len(samples) / SHARDS), LAYOUTS[layout]
    for number, start in enumerate(range(0, len(samples), size)):
        write(samples[start : start + size], folder / f"train-{number:05}{suffix}", read)


class Shards:
    def __init__(self, data: Data) -> None:
        self._data = data

    def _samples(self, count: int) -> Samples:
        """The photos in turn. None repeats within a row group, where it would be stored once."""
        return repeated(self._data.labelled(), count)

    def folder(self, layout: str, count: int | None = None) -> Path:
        """Shards of `count` photos, or of each photo once."""
        count = count or len(self._data.files)
        if not (folder := self._data.scratch / f"{layout}-{count}").exists():
            write_shards(folder, layout, self._samples(count), Path.read_bytes)
        return folder

    def tars(self) -> Path:
        return self.folder("tars")

    @cache  # noqa: B019 (There is one of these in a run.)
    def passes(self) -> int:
        """How often an epoch has to name the shards, to last for a minute on this machine."""
        source, steps = self._data.originals(), image_steps("train")
        with fio.Loader(source, 64, pipeline=steps, shuffle=True, threads=1) as loader:

            def seconds_a_photo() -> float:
                began = time.process_time()
                photos = sum(len(batch["image"]) for batch in loader)
                return (time.process_time() - began) / photos

            least = min(seconds_a_photo() for _ in range(5))
        return math.ceil(EPOCH_SECONDS / (least * PHOTOS_IN_A_PASS))

    def photo_bytes(self) -> int:
        """What the photos in one pass take. Their labels are too small to count."""
        return sum(path.stat().st_size for path, _ in self._samples(PHOTOS_IN_A_PASS))

    def paths(self, layout: str) -> list[Path]:
        return sorted(self.folder(layout, PHOTOS_IN_A_PASS).glob("train-*"))

    @cache  # noqa: B019
    def urls(self, layout: str) -> list[str]:
        """Those files in the bucket. Tars have their indexes beside them."""
        folder = (paths := self.paths(layout))[0].parent
        if layout == "tars":
            fio.index(paths, folder)
        url = Bucket.of(self._data).upload(folder)
        return [f"{url}/{path.name}" for path in paths]

    @cache  # noqa: B019
    def many_files(self) -> str:
        (folder := self._data.scratch / "many-parquet-files").mkdir()
        samples = self._samples(1000)
        for number in range(MANY_FILES):
            four = random.Random(number).sample(samples, 4)
            _write_plain(four, folder / f"{number:04}.parquet", Path.read_bytes)
        return Bucket.of(self._data).upload(folder)
