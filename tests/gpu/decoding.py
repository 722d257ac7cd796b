"""Loading the same images through the CUDA kernels and through the host."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from pyfastio._engine.device.jpeg import compiler, driver

torch = pytest.importorskip("torch")

# The budget for an index is a share of the file, so this gets one for a small image.
PADDING = bytes(20_000)
FALLBACK = "JPEGs will be decoded on the host"


def contents(value):
    """A batch, or a part of one, in a form that `==` compares byte for byte."""
    if isinstance(value, dict):
        return {name: contents(item) for name, item in value.items()}
    if isinstance(value, list | fio.Ragged):
        return [contents(item) for item in value]
    if not isinstance(value, torch.Tensor):
        return value
    data = value.cpu().reshape(-1).view(torch.uint8).numpy().tobytes()
    return value.dtype, tuple(value.shape), hash(data)


def on_gpu(source, steps=(), batch_size=4, **options):
    pipeline = [T.ToDevice(), *steps]
    return fio.Loader(source, batch_size, pipeline=pipeline, device="cuda", **options)


def on_host(source, steps=(), batch_size=4, **options):
    return fio.Loader(source, batch_size, pipeline=steps, device="cpu", **options)


def epoch(loader):
    """A fallback would hide a fault of the kernels, so here it is an error."""
    with warnings.catch_warnings(), loader:
        warnings.filterwarnings("error", FALLBACK)
        return [contents(batch) for batch in loader]


def assert_same_bytes(source, steps=(), **options):
    """Gives how many images the kernels decoded, and how many the host."""
    loader = on_gpu(source, steps, **options)
    assert epoch(loader) == epoch(on_host(source, steps, **options))
    counts = loader.stats()["gpu_decoding"]
    return counts["decoded_on_gpu"], counts["decoded_on_host"]


def assert_decodes_to(source, expected, steps=(), batch_size=16):
    """`expected` has an array for each sample. Gives how many the kernels decoded."""
    with warnings.catch_warnings(), on_gpu(source, steps, batch_size, ragged="image") as loader:
        warnings.filterwarnings("error", FALLBACK)
        images = (image.cpu().numpy() for batch in loader for image in batch["image"])
        for number, (image, wanted) in enumerate(zip(images, expected, strict=True)):
            assert np.array_equal(image, wanted), number
        return loader.stats()["gpu_decoding"]["decoded_on_gpu"]


@contextmanager
def compiled_with(module, name, function):
    """Kernels are compiled afresh with this function replaced, and forgotten afterwards."""
    driver.load_kernels.cache_clear()
    try:
        with mock.patch.object(module, name, function):
            yield
    finally:
        driver.load_kernels.cache_clear()


def planted(file, right, wrong):
    """Loaders get kernels with this fault in them."""
    sources = compiler.kernel_sources()
    assert sources[file].count(right) == 1
    sources[file] = sources[file].replace(right, wrong)
    return compiled_with(compiler, "kernel_sources", lambda: sources)
