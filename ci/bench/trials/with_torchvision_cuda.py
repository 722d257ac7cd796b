"""torchvision decoding with nvJPEG, and transforming on the GPU."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
import torchvision
from PIL import Image
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.transforms import v2

from . import MEAN, SIDE, STD, Epoch
from .cores import pin

VERSION = torchvision.__version__


def _nvjpeg_takes(path: str) -> bool:
    with Image.open(path) as image:
        return image.format == "JPEG" and image.mode in ("RGB", "L")


def _ahead(thread: ThreadPoolExecutor, work: Callable[[Any], Any], items: Iterable[Any]) -> Any:
    """Like `map`, but a thread works on the next item while this one's result is used."""
    pending: deque[Future[Any]] = deque()
    for item in items:
        pending.append(thread.submit(work, item))
        if len(pending) > 1:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def images(source: str, batch_size: int, batches: int, cores: int, device: str = "cuda") -> Epoch:
    """Reading, decoding and transforming overlap, each in a thread of its own."""
    pin(cores)
    torch.set_num_threads(1)
    paths = [p for p, _ in torchvision.datasets.ImageFolder(source).samples if _nvjpeg_takes(p)]
    paths = list(itertools.islice(itertools.cycle(paths), batches * batch_size))
    reader, decoder = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    crop = v2.RandomResizedCrop(SIDE, antialias=True)
    normalise = v2.Compose(
        [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    )

    def read(start: int) -> list[torch.Tensor]:
        return [read_file(path) for path in paths[start : start + batch_size]]

    def decode(files: list[torch.Tensor]) -> Any:
        return decode_jpeg(files, mode=ImageReadMode.RGB, device=device)

    def transform(decoded: list[torch.Tensor]) -> Any:
        # Only the crop needs a call for each image, as their sizes differ.
        batch = torch.stack([crop(image) for image in decoded])
        flipped = torch.rand((len(batch), 1, 1, 1), device=device) < 0.5
        return normalise(torch.where(flipped, v2.functional.horizontal_flip(batch), batch))

    def epoch() -> Iterator[torch.Tensor]:
        random.shuffle(paths)
        files = _ahead(reader, read, range(0, len(paths), batch_size))
        yield from map(transform, _ahead(decoder, decode, files))
        torch.get_device_module(device).synchronize()

    return epoch
