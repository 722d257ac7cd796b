"""fastio delivering to a CUDA GPU."""

import warnings
from collections.abc import Iterator, Sized

import torch

import fastio_transforms as T
import pyfastio as fio

from . import Epoch
from .cores import pin
from .with_fastio import image_loader, image_steps

VERSION = fio.__version__

# A few real photos are progressive or CMYK, and the host always decodes those.
LEAST_SHARE_ON_GPU = 0.9


def images(source: str, batch_size: int, batches: int, cores: int, decode_on_gpu: bool) -> Epoch:
    pin(cores)
    torch.set_num_threads(1)
    steps = image_steps("normalise")
    steps.insert(0 if decode_on_gpu else -1, T.ToDevice())
    loader = image_loader(source, batch_size, steps, batches, threads=cores, device="cuda")
    return lambda: (decoded_on_gpu if decode_on_gpu else finished)(loader)


def finished(loader: fio.Loader) -> Iterator[Sized]:
    """An epoch that ends only when the GPU has done its work."""
    yield from (batch["image"] for batch in loader)
    torch.cuda.synchronize()


def decoded_on_gpu(loader: fio.Loader) -> Iterator[Sized]:
    """An epoch as `finished` gives, which fails if the host did the GPU's decoding."""
    warnings.filterwarnings("error", "JPEGs will be decoded on the host")
    yield from finished(loader)
    counts = loader.stats()["gpu_decoding"]
    on_gpu, on_host = counts["decoded_on_gpu"], counts["decoded_on_host"]
    if on_gpu < LEAST_SHARE_ON_GPU * (on_gpu + on_host):
        raise RuntimeError(f"the host decoded {on_host} images, and the GPU only {on_gpu}")
