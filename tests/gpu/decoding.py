"""Loading the same images through the CUDA kernels and through the host."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from packs import Table, forge
from pyfastio._engine.device.jpeg import compiler, driver
from spec_reader import SpecFile, xxh3

torch = pytest.importorskip("torch")

# The budget for an index is a share of the file, so this gets one for a small image.
PADDING = bytes(20_000)
FALLBACK = "JPEGs will be decoded on the host"
# The first batches are decoded by the host too, so only later ones rely on the kernels.
CHECKED = 8


def format_variants(real_data):
    """The JPEGs of the format suites, but for those that fastio refuses."""
    paths = sorted((real_data / "formats").rglob("*.jpg"))
    refused = ("x12_", "orig12", "_dnl")
    return [path.read_bytes() for path in paths if not any(part in path.name for part in refused)]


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


def outcomes(loader):
    """Each batch, or the message of its error."""
    with loader:
        batches, results = iter(loader), []
        for _ in range(len(loader)):
            try:
                results.append(contents(next(batches)))
            except fio.DataError as error:
                results.append(str(error))
        return results


def assert_same_outcomes(source, steps, **options):
    options |= {"batch_size": 1, "ragged": "image", "threads": 1}
    results = outcomes(on_gpu(source, steps, **options))
    assert results == outcomes(on_host(source, steps, **options))
    return [result for result in results if isinstance(result, str)]


def with_spoiled_rows(pack, part, spoil):
    """A copy whose checksums hold, though `part` of each row after the checked ones is spoiled."""
    spec = SpecFile(pack)
    extra = b""
    for row in spec.rows[CHECKED:]:
        data = spoil(spec.part(row, part))
        row[part + "offset"], row[part + "size"] = spec.table_offset + len(extra), len(data)
        row[part + "checksum"] = xxh3(data)
        extra += data + bytes(-len(data) % 16)
    table = Table(spec.schema["columns"], spec.rows)
    return forge(pack.with_name("forged.fio"), spec, table=table, extra=extra)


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
