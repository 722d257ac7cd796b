"""Our own trials. The release runs them too, so they use only public names."""

import ctypes
import itertools
import math
from collections.abc import Iterator, Sized
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fastio_transforms as T
import pyfastio as fio

from . import (
    MEAN,
    RESIZED_SIDE,
    SIDE,
    SSD_BATCHES,
    SSD_SIDE,
    STD,
    Epoch,
    ffcv_imagenet,
    gil,
    recipes,
    run_python,
)
from .cores import keep_to_one_core
from .python_dataset import PythonDataset
from .speech_settings import HOP, MELS, NFFT, WINDOW

VERSION = fio.__version__
LONG_EPOCH = 100_000
STEP_SUMS = 1000  # A training step of these takes longer than one thread needs for its batch.

_counts = dict.fromkeys(["frames", "padded_frames", "packed_bytes", "file_bytes"], 0)
_samplers: list[gil.Sampler] = []


def counters() -> dict[str, int]:
    return _counts | (_samplers[0].counters() if _samplers else {})


def _repeated(source: str, samples: int) -> np.ndarray:
    """Indices that go through the source again and again."""
    with fio.open(source) as opened:
        return np.arange(samples) % len(opened)


def _in_stretches(epoch: Epoch, batches: int) -> Epoch:
    """Each epoch of the result is that many batches, and the next one continues from it."""
    endless = (batch for _ in itertools.count() for batch in epoch())
    return lambda: itertools.islice(endless, batches)


def sampled(recipe: str, source: str, **arguments: Any) -> Epoch:
    """Another trial under the GIL's sampler, in epochs so long that their starts do not count."""
    _samplers.append(gil.Sampler())
    indices = _repeated(source, LONG_EPOCH)
    return _in_stretches(globals()[recipe](source, indices=indices, **arguments), 8)


def first_sight(recipe: str, stretch: int, **arguments: Any) -> Epoch:
    """The first epoch of another trial, in stretches of that many batches. It must not run out."""
    batches = iter(globals()[recipe](**arguments)())

    def epoch() -> Iterator[Sized]:
        for _ in range(stretch):
            if (batch := next(batches, None)) is None:
                raise RuntimeError("the first epoch is over, so every file has been seen")
            yield batch

    return epoch


def image_steps(job: str) -> list[Any]:
    pipelines: dict[str, list[Any]] = {
        "train": [T.RandomResizedCrop(SIDE), T.RandomHorizontalFlip()],
        "evaluate": [T.Resize(RESIZED_SIDE), T.CenterCrop(SIDE)],
    }
    pipelines["normalise"] = [*pipelines["train"], T.Normalize(MEAN, STD)]
    return pipelines[job]


def image_loader(
    source: str, batch_size: int, steps: list[Any], batches: int | None, **options: Any
) -> fio.Loader:
    """With `batches`, the photos are repeated until an epoch has that many."""
    if batches:
        options["indices"] = _repeated(source, batches * batch_size)
    return fio.Loader(source, batch_size, pipeline=steps, shuffle=True, **options)


def images(
    source: str,
    job: str,
    batch_size: int = 64,
    threads: int = 1,
    field: str = "image",
    batches: int | None = None,
    **options: Any,
) -> Epoch:
    loader = image_loader(source, batch_size, image_steps(job), batches, threads=threads, **options)
    return lambda: (batch[field] for batch in loader)


def waiting_images(**arguments: Any) -> Epoch:
    """`images` under `waiting.c`. It fails if the loader reads by a call that does not wait."""
    waits_so_far, plain, delivered = ctypes.CDLL(None).waits_so_far, images(**arguments), 0

    def epoch() -> Iterator[Sized]:
        nonlocal delivered
        for batch in plain():
            delivered += len(batch)
            yield batch
        if (waits := waits_so_far()) < 2 * delivered:
            raise RuntimeError(f"{delivered} files were opened and read with only {waits} waits")

    return epoch


def training_loop(source: str | None) -> Epoch:
    """Runs the same Python for each batch. Without a source, the batches cost nothing."""
    batches = images(source, "train", batches=1000) if source else lambda: [range(64)]
    stretch = _in_stretches(batches, 8)

    def epoch() -> Iterator[Sized]:
        for batch in stretch():
            for _ in range(STEP_SUMS):
                run_python()
            yield batch

    return epoch


def augmented(
    source: str, job: str, batch_size: int = 64, threads: int = 1, **options: Any
) -> Epoch:
    normalise = [T.Normalize(MEAN, STD)]
    view = recipes.simclr_view(T, normalise)
    pipelines: dict[str, list[Any]] = {
        "small": [T.RandomHorizontalFlip(), T.RandomTranslate(2), T.Cutout(8)],
        "randaugment": [*recipes.rand_augment(T, normalise), T.MixUp(num_classes=recipes.CLASSES)],
        "simclr": [T.Views({"a": view, "b": view})],
    }
    loader = fio.Loader(
        source,
        batch_size,
        pipeline=pipelines[job],
        shuffle=True,
        threads=threads,
        as_tuple=True,
        **options,
    )
    return lambda: (batch[0] for batch in loader)


def arrays(source: str, batch_size: int, side: int | None = None) -> Epoch:
    pipeline = [T.RandomSlice([side] * 3)] if side else []
    loader = fio.Loader(source, batch_size, pipeline=pipeline, shuffle=True, threads=1)
    return lambda: (batch["data"] for batch in loader)


def pack(source: str) -> Epoch:
    def epoch() -> list[range]:
        with TemporaryDirectory() as scratch:
            folder = fio.ImageFolder(source)
            fio.pack(folder, Path(scratch, "photos.fio"))
        return [range(len(folder))]

    return epoch


def size(source: str, files: str) -> Epoch:
    def epoch() -> list[range]:
        _counts["packed_bytes"] += Path(source).stat().st_size
        _counts["file_bytes"] += sum(path.stat().st_size for path in Path(files).glob("*/*"))
        return [range(1)]

    return epoch


def python_dataset(processes: int) -> Epoch:
    # Tensors, as torch's DataLoader gives, so that both pay for importing torch.
    loader = fio.Loader(PythonDataset(), 64, shuffle=True, processes=processes, output="torch")
    return lambda: (batch["tokens"] for batch in loader)


def ssd(source: str, batch_size: int = 32, threads: int = 1, **options: Any) -> Epoch:
    pipeline = [
        T.RandomBoxCrop(),
        T.Resize((SSD_SIDE, SSD_SIDE)),
        T.Hsv(hue=(-0.5, 0.5), saturation=(0.5, 1.5), dtype="float32"),
        T.BrightnessContrast(
            brightness=(0.875, 1.125), contrast=(0.5, 1.5), contrast_center=128, dtype="uint8"
        ),
        T.RandomHorizontalFlip(),
        T.Normalize(MEAN, STD),
        T.BoxEncoder(T.ssd300_anchors()),
    ]
    packed = fio.open(source)
    # Every image equally often, as DALI's endless reader gives them.
    indices = [*range(len(packed))] * -(-SSD_BATCHES * batch_size // len(packed))
    options.setdefault("indices", indices)
    loader = fio.Loader(
        packed, batch_size, pipeline=pipeline, shuffle=True, threads=threads, **options
    )
    return lambda: (batch["image"] for batch in loader)


def rows(source: str, batch_size: int, batches: int | None = None, **options: Any) -> Epoch:
    """With `batches`, a trial's epoch is that many batches, and the next one continues from it."""
    loader = fio.Loader(source, batch_size, shuffle=True, threads=1, **options)
    return _in_stretches(lambda: (batch["x"] for batch in loader), batches or len(loader))


def first_epoch(source: str, shuffle: bool | str, options: dict[str, Any] | None = None) -> Epoch:
    """Each epoch opens the source anew."""
    keep_to_one_core()
    pipeline = [T.RandomResizedCrop(SIDE), T.RandomHorizontalFlip()]

    def epoch() -> Iterator[Sized]:
        with fio.open(source, storage_options=options) as opened:
            with fio.Loader(opened, 256, pipeline=pipeline, shuffle=shuffle, threads=1) as loader:
                yield from (batch["image"] for batch in loader)

    return epoch


def rnnt(
    source: str, perturb: bool = False, batch_size: int = 32, threads: int = 1, **options: Any
) -> Epoch:
    pipeline = [
        *([T.SpeedPerturb((0.85, 1.15)), T.TrimSilence(-80)] if perturb else []),
        T.Preemphasis(border="zero"),
        T.Spectrogram(WINDOW, HOP, nfft=NFFT, window_fn=np.hanning(WINDOW)),
        T.MelFilterBank(MELS),
        T.ToDecibels(multiplier=math.log(10), reference=1, cutoff_db=-80, epsilon=1e-20),
        T.NormalizeFeatures(ddof=1, epsilon=4e-5),
    ]
    loader = fio.Loader(
        source, batch_size, pipeline=pipeline, shuffle=True, threads=threads, **options
    )
    return lambda: (batch["audio"] for batch in loader)


def whisper(source: str, batch_size: int = 16) -> Epoch:
    loader = fio.Loader(source, batch_size, pipeline=[T.WhisperFeatures()], shuffle=True, threads=1)
    return lambda: (batch["audio"] for batch in loader)


def stretches(source: str, batch_size: int = 32) -> Epoch:
    loader = fio.Loader(source, batch_size, shuffle=True, threads=1)
    return lambda: (batch["audio_filepath"] for batch in loader)


def padding(**arguments: Any) -> Epoch:
    """Runs `rnnt`, and counts each batch's frames with and without padding to its longest."""
    ragged_batches: Any = rnnt(**arguments)

    def epoch() -> Iterator[Sized]:
        for batch in ragged_batches():
            lengths = batch.shapes[:, 0]
            _counts["frames"] += int(lengths.sum())
            _counts["padded_frames"] += len(lengths) * int(lengths.max())
            yield batch

    return epoch


def open_manifest(source: str) -> Epoch:
    return _first_sample(fio.Manifest(source))


def open_coco(source: str) -> Epoch:
    return _first_sample(fio.Coco(Path(source).parent, source))


def _first_sample(opened: Any) -> Epoch:
    return lambda: [[opened[0]]]


def ffcv_program(beton: str, normalise: bool) -> Epoch:
    loader = ffcv_imagenet.loader("fastio_ffcv", beton, normalise)
    return lambda: (images for images, _ in loader)
