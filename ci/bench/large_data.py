"""Large packed files, written without Python per sample where that would take minutes."""

import itertools
import os
from functools import cached_property
from pathlib import Path

import numpy as np

import pyfastio as fio
from pyfastio._native import lib, pointer
from pyfastio._packing.encoder import Encoder
from pyfastio._packing.writer import FileBuilder
from pyfastio._sources.packed import layout
from pyfastio._system.checksum import checksum

from .bucket import Bucket
from .data import Data

PHOTOS = 30_000  # three times the default read-ahead budget
_ROWS_AT_ONCE = 1 << 13


def write_rows(path: Path, count: int, width: int) -> None:
    """A .fio file of float32 rows. One run of them repeats, so checksums are taken only once."""
    schema, size = layout.Schema.plan({"x": fio.fields.Array("float32", (width,))}, None), 4 * width
    header = layout.HEADER.pack(layout.MAGIC, layout.VERSION, 0)
    values = np.random.default_rng(0).random((_ROWS_AT_ONCE, width), np.float32)
    checksums = np.resize(np.array([checksum(row) for row in values], np.uint64), count)
    table = np.zeros(count, schema.row)
    with path.open("wb") as file:
        file.write(header)
        for start in range(0, count, len(values)):
            file.write(values[: count - start].data)
        table["x/offset"] = np.arange(count) * size + len(header)
        table["x/size"], table["x/checksum"] = size, checksums
        text, digest = schema.to_json(), checksum(checksums)
        ending = text + layout.SUMMARY.pack(file.tell(), count, len(text), digest)
        lib.fastio_seal_rows(pointer(table), table.itemsize, digest, count)
        file.write(table.view(np.uint8).data)
        file.write(ending + layout.SEAL.pack(checksum(header + ending), layout.MAGIC))
        os.fsync(file.fileno())  # Otherwise the system would be writing it during the rounds.


class LargeData:
    def __init__(self, data: Data) -> None:
        self._data = data

    def rows(self, count: int, width: int) -> Path:
        path = self._data.scratch / f"rows-{count}-{width}.fio"
        if not path.exists():
            write_rows(path, count, width)
        return path

    def table(self, count: int, width: int) -> Path:
        """A .npy file of each row's offset, size and checksum in `rows()`, for the bare loops."""
        path = self._data.scratch / "table.npy"
        with fio.open(self.rows(count, width)) as source:
            rows = source._rows(np.arange(count))  # type: ignore[attr-defined]
        columns = [rows[f"x/{name}"].view(np.int64) for name in ("offset", "size", "checksum")]
        np.save(path, np.stack(columns, axis=1))
        return path

    @cached_property
    def _photos(self) -> Path:
        encoder = Encoder(fio.ImageFolder(self._data.originals()))
        samples = encoder.encoded(range(min(len(self._data.files), PHOTOS)))
        builder = FileBuilder(self._data.scratch / "many-photos.fio", overwrite=False)
        builder.begin(encoder.schema)
        intact = (cells for _, cells in samples if isinstance(cells, list))
        for cells in itertools.islice(itertools.cycle(intact), PHOTOS):
            builder.append(cells)
        builder.finish()
        return Path(builder.dest)

    def photos(self) -> Path:
        """A packed file of the photos, repeated if there are too few."""
        return self._photos

    @cached_property
    def _photos_url(self) -> str:
        return Bucket.of(self._data).upload(self._photos)

    def photos_url(self) -> str:
        return self._photos_url
