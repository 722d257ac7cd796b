"""Describe a source: its samples, fields and sizes."""

import argparse
import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from .._data.fields import NAME, Field
from .._native import lib
from .._sources.packed.audit import packed_files, part_sizes, table_blocks
from .._sources.packed.file import PackedFile
from .._sources.source import Source
from .pipelines import image_fields
from .source import add_source, open_source
from .terminal import count_of, say_table, size_of

_CLASSES_SHOWN = 8
_RECODED = "JPEG, recoded"
_ROUTES = (
    _RECODED,
    "JPEG, indexed fast path",
    "JPEG, libjpeg-turbo",
    "other formats",
    "raw pixels",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)


class _ImageCensus:
    def __init__(self, name: str) -> None:
        self._name = name
        self._routes = np.zeros(len(_ROUTES), np.int64)
        self._heights: set[int] = set()
        self._widths: set[int] = set()

    def add(self, rows: np.ndarray) -> None:
        encoding, index = rows[f"{self._name}/encoding"], f"{self._name}/jpeg_index.size"
        jpeg, raw = encoding == lib.FASTIO_ENCODING_JPEG, encoding == lib.FASTIO_ENCODING_RAW
        indexed = jpeg & (rows[index] > 0 if index in (rows.dtype.names or ()) else False)
        recoded = encoding == lib.FASTIO_ENCODING_RECODED
        others = ~(jpeg | recoded | raw)
        self._routes += np.sum([recoded, indexed, jpeg & ~indexed, others, raw], axis=1)
        self._heights.update(np.unique(rows[f"{self._name}/axis0"]).tolist())
        self._widths.update(np.unique(rows[f"{self._name}/axis1"]).tolist())

    def rows(self) -> Iterator[tuple[str, str]]:
        if not self._routes.any():
            return
        yield "", ""
        yield self._name, f"{_span(self._widths)} wide, {_span(self._heights)} high"
        for route, count in zip(_ROUTES, self._routes.tolist(), strict=True):
            if count or route != _RECODED:
                yield "", f"{route}: {count:,} ({count / self._routes.sum():.1%})"


def _span(values: set[int]) -> str:
    return f"{min(values)} to {max(values)}" if len(values) > 1 else str(min(values))


def _declaration(field: Field) -> str:
    """The kind, with the settings that differ from its defaults."""
    defaults = dataclasses.asdict(type(field)())
    settings = dataclasses.asdict(field).items()
    changed = ", ".join(f"{key}={value!r}" for key, value in settings if value != defaults[key])
    return f"{type(field).__name__}({changed})"


def _overview(source: Source) -> Iterator[tuple[str, str]]:
    yield "source", source._title
    yield "samples", f"{len(source):,}"
    for place, (name, field) in enumerate(source.fields.items()):
        yield "" if place else "fields", f"{name}: {_declaration(field)}"
    if classes := source.classes:
        more = ", ..." if len(classes) > _CLASSES_SHOWN else ""
        yield "classes", f"{len(classes):,}: {', '.join(classes[:_CLASSES_SHOWN])}{more}"


def _storage(source: Source, files: Sequence[PackedFile]) -> Iterator[tuple[str, str]]:
    sizes: Counter[str] = Counter()
    censuses = [_ImageCensus(name) for name in image_fields(source)]
    lengths = []
    for file in files:
        lengths.append(file._store.size)
        for prefix, some in part_sizes(file):
            sizes[prefix] += int(some.sum())
        for rows in table_blocks(file) if censuses else ():
            for census in censuses:
                census.add(rows)
    total = sum(lengths)
    shares = {f"field {name}": sizes[f"{name}/"] for name in source.fields if sizes[f"{name}/"]}
    if censuses:
        shares["JPEG index"] = sum(n for part, n in sizes.items() if part.endswith("/jpeg_index."))
    if sizes[f"{NAME}/"]:
        shares["names"] = sizes[f"{NAME}/"]
    shares["table, checksums and padding"] = total - sum(shares.values())
    yield "size", size_of(total) + (f" in {count_of(len(files), 'file')}" if len(files) > 1 else "")
    for name, size in shares.items():
        yield "", f"{name}: {size_of(size)} ({size / total:.1%})"
    for census in censuses:
        yield from census.rows()


def run(options: argparse.Namespace) -> int:
    with open_source(options) as source:
        rows = list(_overview(source))
        if files := packed_files(source):
            rows += _storage(source, files)
        elif image_fields(source):
            rows.append(("JPEG index", "built while loading; `fastio pack` or `index` keeps one"))
    say_table(rows)
    return 0
