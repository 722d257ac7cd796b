"""Time the loader on a source, with the standard training pipeline."""

import argparse
import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from .._data.fields import Image, Numeric
from .._loader.loader import Loader
from .._pipeline.chunk_op import ChunkOp
from .._sources.source import Source
from .._system.cpus import default_threads
from .options import at_least
from .pipelines import MISSING, image_fields, training_pipeline
from .source import add_source, open_source
from .terminal import complain, count_of, say_table

_WARM_UP_SHARE = 0.2


def _duration(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of seconds, not {text!r}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--batch-size", type=at_least(1), default=64, metavar="N", help="default: 64"
    )
    parser.add_argument("--threads", type=at_least(0), metavar="N", help="default: usable CPUs")
    parser.add_argument(
        "--seconds",
        type=_duration,
        default=3.0,
        metavar="S",
        help="how long to measure (default: 3)",
    )


def _pipeline(source: Source) -> list[ChunkOp]:
    images = image_fields(source)
    pipeline = training_pipeline(images) if images else []
    if pipeline is None:
        complain(f"warning: {MISSING}, so whole images are decoded, without crops")
    return pipeline or []


def _ragged(source: Source, resized: bool) -> list[str]:
    return [
        name
        for name, field in source.fields.items()
        if isinstance(field, Numeric)
        and None in (field._shape or ())
        and not (resized and isinstance(field, Image))
    ]


def _endless(loader: Loader) -> Iterator[Any]:
    while True:
        yield from loader


def _consume(batches: Iterator[Any], seconds: float) -> None:
    end = time.perf_counter() + seconds
    next(batches)
    while time.perf_counter() < end:
        next(batches)


def run(options: argparse.Namespace) -> int:
    threads = default_threads() if options.threads is None else options.threads
    with open_source(options) as source:
        pipeline = _pipeline(source)
        with Loader(
            source,
            options.batch_size,
            pipeline=pipeline,
            shuffle=True,
            threads=threads,
            ragged=_ragged(source, resized=bool(pipeline)),
        ) as loader:
            # Both ends of the measurement fall in mid-flow, so work done ahead cancels out.
            batches = _endless(loader)
            _consume(batches, options.seconds * _WARM_UP_SHARE)
            before, wall, cpu = loader.stats(), time.perf_counter(), time.process_time()
            _consume(batches, options.seconds)
            wall, cpu, after = time.perf_counter() - wall, time.process_time() - cpu, loader.stats()
    samples = after["samples"] - before["samples"]
    noun = "image" if image_fields(source) else "sample"
    rows = [
        ("source", f"{source._title} ({count_of(len(source), 'sample')})"),
        ("pipeline", ", ".join(type(op).__name__ for op in pipeline) or "decoding only"),
        ("measured", f"{count_of(samples, noun)} in {wall:.1f} s"),
        ("settings", f"batches of {options.batch_size}, {count_of(threads, 'thread')}, shuffled"),
        ("speed", f"{samples / wall:,.0f} {noun}s a second"),
        ("CPU", f"{1e3 * cpu / samples:.3f} ms per {noun}"),
    ]
    for stage, seconds in after["stage_seconds"].items():
        spent = seconds - before["stage_seconds"].get(stage, 0.0)
        rows.append((f"  {stage}", f"{1e3 * spent / samples:.3f} ms of a worker's time"))
    say_table(rows)
    return 0
