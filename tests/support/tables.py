"""Parquet files in the layouts that people have, and what pyarrow itself reads of them."""

import io

import numpy as np
import PIL.Image
import pytest

import pyfastio as fio

pa = pytest.importorskip("pyarrow", exc_type=ImportError)
pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)

PLAIN = {"compression": "none", "use_dictionary": False}
SMALL_PAGES = {"data_page_size": 200_000, "write_batch_size": 3, "data_page_version": "1.0"}
LAYOUTS = {
    "hub": {**PLAIN, **SMALL_PAGES, "write_page_index": True, "data_page_version": "2.0"},
    "old hub": {"row_group_size": 50, "data_page_version": "1.0"},
    "no index": {**PLAIN, **SMALL_PAGES},
    "dictionary, then plain": SMALL_PAGES,
    "indexed dictionary": {**SMALL_PAGES, "write_page_index": True},
    "snappy v2": {**SMALL_PAGES, "use_dictionary": False, "data_page_version": "2.0"},
    "checksums": {**SMALL_PAGES, "write_page_checksum": True},
    "zstd": {**SMALL_PAGES, "compression": "zstd"},
    "gzip": {"compression": "gzip", "row_group_size": 7},
    "delta": {**PLAIN, **SMALL_PAGES, "column_encoding": {"file.bytes": "DELTA_LENGTH_BYTE_ARRAY"}},
}


def blobs(count, seed=0, longest=150_000):
    """Strings of bytes that are random, repetitive, short, empty, or seen before."""
    random, made = np.random.default_rng(seed), []
    for kind in random.integers(8, size=count):
        size = int(random.integers(longest if kind < 5 else 300))
        pattern = random.bytes(int(random.integers(1, 40)) if kind % 2 else size)
        blob = (pattern * (size // max(len(pattern), 1) + 1))[:size]
        made.append(made[0] if kind == 4 and made else b"" if kind == 7 else blob)
    return made


def photos(count, side=48):
    random, made = np.random.default_rng(count), []
    for _ in range(count):
        pixels = random.integers(256, size=(side, side + 8, 3), dtype=np.uint8)
        PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95)
        made.append(file.getvalue())
    return made


def file_table(files, first=0, name="file"):
    cells = [{"bytes": data, "path": f"{first + n}.bin"} for n, data in enumerate(files)]
    return pa.table({name: cells, "label": np.arange(first, first + len(files))})


def write(path, table, layout="old hub", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **{**LAYOUTS[layout], **options})
    return path


def epoch(source, name, batch_size=16, **options):
    """A field's values in one shuffled epoch, by their samples' ids."""
    options = {"shuffle": True, "seed": 1, **options}
    with fio.Loader(source, batch_size, fields=["__index__", name], **options) as loader:
        found = {}
        for batch in loader:
            found.update(zip(batch["__index__"].tolist(), batch[name], strict=True))
    return [found.get(index) for index in range(len(source))]
