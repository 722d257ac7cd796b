"""The benchmarks' inputs, each made from one folder of photos when a row first needs it."""

import csv
import hashlib
import itertools
import os
import random
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

import pyfastio as fio
from shell import BUILD, JobError

Input = Callable[[], Path]
Samples = Sequence[tuple[Path, int]]

JPEG = (".jpg", ".jpeg")
COCO_IMAGES, COCO_ANNOTATIONS = "val2017", "annotations/instances_val2017.json"
MANY_PHOTOS = 4000
MOSAICS = 32
MOSAIC_SIZE = (4000, 3000)
TILE_HEIGHT = 300


class Data:
    def __init__(
        self,
        photos: Path | None,
        scratch: Path,
        coco: Path | None = None,
        speech: Path | None = None,
    ) -> None:
        self._speech = speech
        self._coco = coco
        self._photos = photos
        self.scratch = scratch

    @property
    def unseen(self) -> Path:
        """Where sources go that no process has read. They are deleted after each run."""
        (folder := self.scratch / "unseen").mkdir(exist_ok=True)
        return folder

    def originals(self) -> Path:
        if self._photos is None or not self._photos.is_dir():
            raise JobError("give --photos: a folder of class folders that hold JPEG photos")
        return self._photos.resolve()

    def recordings(self) -> Path:
        if self._speech is None or not self._speech.is_dir():
            raise JobError("give --speech: a folder of audio files")
        return self._speech.resolve()

    def coco(self) -> Path:
        if self._coco is None or not (self._coco / COCO_ANNOTATIONS).is_file():
            raise JobError(f"give --coco: a folder that holds {COCO_IMAGES} and {COCO_ANNOTATIONS}")
        return self._coco.resolve()

    def packed_coco(self) -> Path:
        return self._packed_once("coco", self._objects)

    def packed_instance_masks(self) -> Path:
        return self._packed_once("instance-masks", lambda: self._objects(masks=True))

    def class_masks(self) -> Path:
        """A PNG of classes for each photo, in which 255 marks where objects overlap."""
        if not (folder := self.scratch / "class-masks").exists():
            folder.mkdir()
            coco = self._objects(masks=True)
            for index, name in enumerate(coco.column("__name__")):
                masks, labels = (sample := coco[index])["masks"], sample["labels"]
                classes = (masks * labels.astype(np.uint8)[:, None, None]).max(axis=0)
                classes[masks.sum(axis=0) > 1] = 255
                Image.fromarray(classes).save(folder / f"{Path(name).stem}.png")
        return folder

    def packed_class_masks(self) -> Path:
        def pairs() -> fio.Source:
            masks = sorted(self.class_masks().iterdir())
            images = [self.coco() / COCO_IMAGES / f"{mask.stem}.jpg" for mask in masks]
            return fio.Files({"image": images, "mask": masks})

        return self._packed_once("class-masks", pairs)

    def _objects(self, masks: bool = False) -> fio.Source:
        root = self.coco()
        return fio.Coco(root / COCO_IMAGES, root / COCO_ANNOTATIONS, masks=masks, skip_empty=True)

    def _packed_once(self, name: str, source: Callable[[], fio.Source]) -> Path:
        if not (path := self.scratch / f"{name}.fio").exists():
            fio.pack(source(), path)
        return path

    def many_photos(self) -> Path:
        """Class folders in which the photos repeat as hard links, so that an epoch is longer."""
        if not (root := self.scratch / "many-photos").exists():
            copies: dict[Path, Path] = {}
            for number, photo in zip(range(MANY_PHOTOS), itertools.cycle(self.files)):
                path = root / photo.parent.name / f"{number:04}.jpg"
                path.parent.mkdir(parents=True, exist_ok=True)
                if photo in copies:
                    os.link(copies[photo], path)
                else:
                    copies[photo] = shutil.copyfile(photo, path)
        return root

    def manifest(self) -> Path:
        """A CSV file that lists the photos."""
        if not (path := self.scratch / "photos.csv").exists():
            write_manifest(path, self.labelled())
        return path

    def quality_90(self) -> Path:
        """The photos as FFCV stores them."""
        return self._converted("quality-90", self.files, _save)

    def progressive(self) -> Path:
        """The photos as progressive JPEGs, each with its own quantisation and subsampling."""

        def save(photo: Image.Image, path: Path) -> None:
            photo.save(path, "JPEG", quality="keep", progressive=True)

        return self._converted("progressive", self.files, save)

    def png(self) -> Path:
        return self._every_other_photo("png")

    def webp(self) -> Path:
        return self._every_other_photo("webp", quality=90)

    def mosaics(self) -> Path:
        """12-megapixel photos with the detail of real ones: tiles are cut, never enlarged."""
        return self._derived("mosaics", self._write_mosaics)

    def packed(self, folder: Input, *, recode: bool = False) -> Input:
        # Not kept between runs: the file must be what today's fastio writes.
        def make() -> Path:
            path = self.scratch / f"{folder.__name__}{'-recoded' * recode}.fio"
            if not path.exists():
                fio.pack(folder(), path, recode=recode)
            return path

        return make

    def saved(self, name: str, make: Callable[[], np.ndarray]) -> Input:
        """Saves an array for a peer, whose interpreter has no fastio to compute it."""

        def save() -> Path:
            np.save(path := self.scratch / f"{name}.npy", make())
            return path

        return save

    def beton(self, folder: Input) -> Input:
        """Where FFCV keeps its copy of a folder."""
        return lambda: self._cache / f"{folder.__name__}.beton"

    @cached_property
    def files(self) -> list[Path]:
        if not (files := [path for path, _ in self.labelled()]):
            raise JobError(f"{self._photos} has no class folders with JPEG photos")
        return files

    def labelled(self) -> Samples:
        return labelled(self.originals(), JPEG)

    @cached_property
    def _cache(self) -> Path:
        listing = repr([(path, path.stat().st_size) for path in self.files])
        folder = BUILD / "bench" / hashlib.sha256(listing.encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _derived(self, name: str, write: Callable[[Path], None]) -> Path:
        folder, partial = self._cache / name, self._cache / f"{name}.tmp"
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            write(partial)
            partial.rename(folder)
        return folder

    def _converted(
        self, name: str, files: list[Path], save: Callable[[Image.Image, Path], None]
    ) -> Path:
        def write(folder: Path) -> None:
            for path in files:
                (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
                with Image.open(path) as photo:
                    save(photo, folder / path.parent.name / path.name)

        return self._derived(name, write)

    def _every_other_photo(self, extension: str, **options: int) -> Path:
        """Half of the photos, because these formats are slow to write and to read."""

        def save(photo: Image.Image, path: Path) -> None:
            pixels = Image.fromarray(np.asarray(photo.convert("RGB")))  # This drops the metadata.
            pixels.save(path.with_suffix(f".{extension}"), None, **options)

        return self._converted(extension, self.files[::2], save)

    def _write_mosaics(self, folder: Path) -> None:
        tiles = []
        for path in random.Random(0).sample(self.files, min(len(self.files), 500)):
            with Image.open(path) as photo:
                if photo.height >= TILE_HEIGHT:
                    top = (photo.height - TILE_HEIGHT) // 2
                    box = (0, top, min(photo.width, 1000), top + TILE_HEIGHT)
                    tiles.append(photo.crop(box).convert("RGB"))
        if not tiles:
            raise JobError(f"mosaics need photos at least {TILE_HEIGHT} pixels high")
        supply = itertools.cycle(tiles)
        for number in range(MOSAICS):
            mosaic = Image.new("RGB", MOSAIC_SIZE)
            for top in range(0, mosaic.height, TILE_HEIGHT):
                # Off the block grid: a tile that lay on it would compress unnaturally well.
                left = -3
                while left < mosaic.width:
                    tile = next(supply)
                    mosaic.paste(tile, (left, top))
                    left += tile.width
            _save(mosaic, folder / "mosaic" / f"{number:02}.jpg")


def labelled(folder: Path, suffixes: Sequence[str] = (*JPEG, ".png", ".webp")) -> Samples:
    """The photos in a folder of class folders, each with its label."""
    files = sorted(path for path in folder.glob("*/*") if path.suffix.lower() in suffixes)
    classes = sorted({path.parent.name for path in files})
    labels = {name: label for label, name in enumerate(classes)}
    return [(path, labels[path.parent.name]) for path in files]


def repeated(samples: Samples, count: int) -> Samples:
    return list(itertools.islice(itertools.cycle(samples), count))


def write_manifest(path: Path, samples: Samples) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("image", "label"), *samples])


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.convert("RGB").save(path, "JPEG", quality=90, subsampling="4:2:0")
